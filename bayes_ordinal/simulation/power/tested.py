"""The one number that a planned trial tests: a coefficient, or a row of a contrast."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import match_levels
from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.estimands.averaging.curves import finite
from bayes_ordinal.estimands.contrast import contrast
from bayes_ordinal.results.result import Result, coefficient_meaning
from bayes_ordinal.simulation.power.tested_term import tested_term, where_it_holds
from bayes_ordinal.simulation.truth import Truth

_ARGUMENTS = [name for name in inspect.signature(contrast).parameters if name not in ("result", "margin", "prob")]
_EXAMPLE = "{'variable': 'treatment', 'target': 'population', 'scale': 'superiority', 'at': {'visit': 'week 4'}}"
MISSING = (np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Coefficient:
    name: str

    def measure(self, result: Result, prob: float) -> tuple[float, ...]:
        """The estimate and its interval. A per-cut effect is missing where an empty level took its cut away."""
        layout = result.spec.layout
        if self.name not in layout.names:
            return MISSING
        found = result.summarise(layout.flatten(result.parameters)[:, layout.names.index(self.name)], prob=prob)
        return float(found.estimate), float(found.lower), float(found.upper)


@dataclass(frozen=True)
class ContrastRow:
    arguments: Mapping[str, Any]
    labels: Mapping[str, Any]

    def measure(self, result: Result, prob: float) -> tuple[float, ...]:
        """The estimate and its interval. They are missing where an empty level took the row away."""
        table = contrast(result, **self.arguments, prob=prob)
        rows = np.flatnonzero(_matching(table, self.labels))
        return (
            tuple(float(table[key].array[rows[0]]) for key in ("estimate", "lower", "upper")) if len(rows) else MISSING
        )


class Hypothesis(NamedTuple):
    """`varies` if the true value depends on the effects that a trial's own groups happen to have."""

    reader: Coefficient | ContrastRow
    words: str
    target: str
    null: float
    is_ratio: bool
    varies: bool = False


def _matching(table: pd.DataFrame, labels: Mapping[str, Any]) -> np.ndarray:
    rows = np.ones(len(table), bool)
    for name, label in labels.items():
        codes, values = pd.factorize(table[name])
        rows &= codes == match_levels([label], values)[0]
    return rows


def _coefficient(truth: Truth, term: Any, kind: type[Result], margin: float | None) -> Hypothesis:
    spec = truth.spec
    name = tested_term(spec, term)
    null = finite(0 if margin is None else margin, "margin=")
    if null.ndim:
        raise InputError(f"margin= is one number on the coefficient's scale; got {margin!r}.")
    averaged = kind.is_marginal and bool(spec.groupings)
    meaning = "GEE's coefficients are population-averaged." if averaged else coefficient_meaning(spec)
    words = f"{name}{where_it_holds(spec, name)}. {meaning}"
    return Hypothesis(Coefficient(name), words, "population" if averaged else "conditional", float(null), False)


def _contrast_row(truth: Truth, request: Any, margin: float | None) -> Hypothesis:
    if not isinstance(request, Mapping) or "variable" not in request:
        raise InputError(f"contrast= takes the arguments of bo.contrast as a dict, such as {_EXAMPLE}.")
    arguments = {key: value for key, value in request.items() if key in _ARGUMENTS}
    labels = {key: value for key, value in request.items() if key not in (*_ARGUMENTS, "margin")}
    table = contrast(truth, **arguments, margin=request.get("margin", margin))
    keys = list(table.columns[: list(table.columns).index("estimate")])
    for key, label in labels.items():
        if key not in keys:
            raise unknown("key of contrast= named", key, [*_ARGUMENTS, *keys])
        if not _matching(table, {key: label}).any():
            raise unknown(f"{key} in the contrast named", label, table[key].unique())
    rows = table[_matching(table, labels)]
    if len(rows) != 1:
        choices = [f"{key!r}, one of {listing(rows[key].unique())}" for key in keys if rows[key].nunique() > 1]
        raise InputError(
            f"A trial tests one number, but this contrast has {len(rows)} rows. "
            f"Add to contrast= the key {'; and '.join(choices) or 'of a row that bo.contrast gives'}."
        )
    row, facts = rows.iloc[0][keys].to_dict(), table.attrs
    which = ", ".join(f"{key}: {label}" for key, label in row.items())
    words = f"{facts['quantity']}, {facts['target_words']}; {which}."
    target = facts["target"]
    return Hypothesis(
        ContrastRow(arguments, row), words, target, facts["margin"], facts["null"] == 1, target == "group"
    )


def hypothesis_of(truth: Truth, term: Any, request: Any, kind: type[Result], margin: float | None) -> Hypothesis:
    """With neither a term nor a contrast, the formula must have one effect beside time."""
    if term is not None and request is not None:
        raise InputError("A trial tests one number. Give term= or contrast=, not both.")
    return _coefficient(truth, term, kind, margin) if request is None else _contrast_row(truth, request, margin)
