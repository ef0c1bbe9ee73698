"""A Spec's predictors as a data frame and a formula that Bambi reads, whatever their names and functions."""

import keyword
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.weighted_groups import repeat_groups

# Names that Bambi, or the priors that we hand it, use for variables and functions.
_TAKEN = ("p", "mu", "sigma", "threshold", "Intercept", "standard_beta", "offset")


class Translation(NamedTuple):
    frame: pd.DataFrame  # a row for each rating, with weights written out
    outcome: str
    terms: list[str]
    fixed: np.ndarray  # the design's columns for those rows, nominal ones among them
    bars: dict[str, tuple[int, int]]  # by Bambi's name of a group term: the places of the grouping and the effect

    @property
    def formula(self) -> str:
        bars = [f"({name})" if name.startswith("1|") else f"(0 + {name})" for name in self.bars]
        return f"{self.outcome} ~ {' + '.join([*self.terms, *bars]) or '1'}"


def _free_name(text: str, taken: Iterable[str]) -> str:
    """An identifier: Bambi evaluates its formula as Python, and drops variables that end in "_offset"."""
    name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
    name = name if name[:1].isalpha() else f"x{name}"
    while name in (*taken, *_TAKEN) or keyword.iskeyword(name) or name.endswith("_offset"):
        name += "_"
    return name


def labelled(codes: np.ndarray, labels: Iterable) -> pd.Categorical:
    """Bambi sorts the levels of any column but an ordered Categorical."""
    return pd.Categorical.from_codes(codes, [str(label) for label in labels], ordered=True)


def _plain_terms(spec: Spec) -> set[str]:
    """The terms that Bambi codes as we do: columns under their own names, with all their margins in the model."""
    columns, plain = spec.encoder.fixed, {}
    for term, names in sorted(zip(columns.terms, columns.variables, strict=True), key=lambda pair: len(pair[1])):
        as_typed = set(term.split(":")) == names and all(name == _free_name(name, ()) for name in names)
        if as_typed and (len(names) == 1 or all(names - {name} in plain for name in names)):
            plain[names] = term
    recoded = {*spec.encoder.used.as_factor, *(name for group in spec.groupings for name in group.columns)}
    return {term for names, term in plain.items() if not names & recoded}


def translate(spec: Spec) -> Translation:
    """Plain terms keep their names. Any other becomes ready-made columns, such as `log_dose` for `log(dose)`."""
    limits.at_most(int(spec.frequency.sum()), limits.ROWS, "ratings to write out for Bambi", "Use model.fit().")
    spec = repeat_groups(spec)
    rows = np.repeat(np.arange(len(spec.y)), spec.weights.astype(int))
    codes, labels = [code[rows] for code in spec.codes], [group.labels for group in spec.groupings]
    cells = len(rows) * sum(len(names) * len(g.effects) for names, g in zip(labels, spec.groupings, strict=True))
    limits.at_most(cells, 4 * limits.MATRIX_CELLS, "values in Bambi's table of rows by groups", "Use model.fit().")

    encoder, design, plain = spec.encoder, spec.design.take(rows), _plain_terms(spec)
    fixed = np.empty((len(rows), len(encoder.is_nominal)))
    fixed[:, ~encoder.is_nominal] = design.x
    if design.nominal is not None:
        fixed[:, encoder.is_nominal] = design.nominal
    frame = pd.DataFrame(index=range(len(rows)))
    for name in (term for term in dict.fromkeys(encoder.fixed.terms) if term in plain and ":" not in term):
        values = fixed[:, np.array(encoder.fixed.terms) == name]
        levels = encoder.factors.get(name)
        frame[name] = (
            values[:, 0] if levels is None else labelled((values @ np.arange(1, len(levels))).astype(int), levels)
        )

    def add(text: str, values: np.ndarray | pd.Categorical) -> str:
        if text in frame and np.array_equal(frame[text], values):
            return text
        name = _free_name(text, frame.columns)
        frame[name] = values
        return name

    outcome = add(spec.outcome, labelled(spec.y[rows], spec.levels))
    columns = zip(encoder.fixed.terms, encoder.fixed.names, fixed.T, strict=True)
    terms = list(dict.fromkeys(term if term in plain else add(name, values) for term, name, values in columns))
    if design.offset is not None:
        terms.append(f"offset({add('offsets', design.offset)})")
    bars = {}
    for place, (group, z) in enumerate(zip(spec.groupings, design.z, strict=True)):
        ids = add(group.name, labelled(codes[place], labels[place]))
        for effect, name in enumerate(group.effects):
            bars[f"{'1' if name == 'Intercept' else add(name, z[:, effect])}|{ids}"] = place, effect
    return Translation(frame, outcome, terms, fixed, bars)
