"""An effect in sentences."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.effects.contrast import contrast
from bayes_ordinal.effects.tidy import BLANK, warnings_of
from bayes_ordinal.errors import InputError
from bayes_ordinal.present.background import targets_of
from bayes_ordinal.present.report_tables import decimals
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.result import Result
from bayes_ordinal.spec.spec import Spec
from bayes_ordinal.spec.statement import level_order

_MOST_CUTS = 6


class Prose(str):
    """Paragraphs that wrap when they are shown. The text itself has no breaks within them, so it can be pasted."""

    __slots__ = ()

    def __str__(self) -> str:
        return "\n".join(textwrap.fill(line, 110, break_on_hyphens=False) for line in self.split("\n"))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        body = "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in self.split("\n\n"))
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def usual_scale(spec: Spec) -> str:
    return "odds_ratio" if spec.link.name == "logit" else "link"


def quoted(level: Any) -> str:
    return f"“{level}”" if isinstance(level, str) else str(level)


def _number(value: float, digits: int) -> str:
    if 0.1 <= abs(value) < 100:
        return f"{value:.{digits}f}"
    return f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.2g}"


def _figure(row: pd.Series, prob: float) -> str:
    """An estimate with its interval and its test."""
    if np.isnan(row["estimate"]):
        return "not estimable"
    digits = decimals(row["upper"] - row["lower"], 2)
    estimate, lower, upper = (_number(row[name], digits) for name in ("estimate", "lower", "upper"))
    if np.isnan(row["lower"]):
        return f"{estimate} (no reliable interval)"
    if row["std_error"] == 0:
        return f"{estimate} (fixed by the formula)"
    interval = f"interval {lower} to {upper}"
    if "p" in row:
        p = "p < 0.001" if row["p"] < 0.001 else f"p = {row['p']:.3f}"
        return f"{estimate} ({prob * 100:g}% confidence {interval}; {p})"
    return f"{estimate} ({prob * 100:g}% credible {interval})"


def _direction(rows: pd.DataFrame, null: float, outcome: str) -> str:
    known = rows.dropna(subset="lower")
    if known.empty:
        return "The data do not settle the size of this effect."
    higher, lower = known["estimate"] > null, known["estimate"] < null
    if not (higher.all() or lower.all()):
        return "The direction differs between cuts." if higher.any() or lower.any() else "That is no effect."
    words = f"That points to {'higher' if higher.all() else 'lower'} levels of {outcome}"
    if "prob_above" in known:
        least = (known["prob_above"] if higher.all() else 1 - known["prob_above"]).min()
        chance = (
            "above 0.99" if least > 0.99 else f"of {'at least ' * (len(rows) > 1)}{np.floor(least * 100) / 100:.2f}"
        )
        words += f", with a posterior probability {chance}"
    unsure = (known["lower"] <= null) & (null <= known["upper"])
    if unsure.any():
        which = "the interval includes" if len(rows) == 1 else f"{'the' if unsure.all() else 'some'} intervals include"
        words += f", but {which} no effect"
    return f"{words}."


def _effect(spec: Spec, rows: pd.DataFrame, facts: Mapping[str, Any]) -> str:
    """The figures of one comparison, and what they mean."""
    kind = "conditional" if facts["target"] == "conditional" else "population-averaged"
    what = "odds ratio" if facts["scale"] == "odds_ratio" else f"shift on the {spec.link.name} scale"
    numbers = rows[["estimate", "lower", "upper"]].to_numpy()
    if np.allclose(numbers, numbers[0], rtol=1e-4, atol=1e-9, equal_nan=True):
        rows = rows[:1]
        same = ", the same at every cut" * bool(len(numbers) > 1 and np.isfinite(numbers[0, 0]))
        figures = f"for a higher rating was {_figure(rows.iloc[0], facts['prob'])}{same}"
    else:
        shown = range(len(rows)) if len(rows) <= _MOST_CUTS else (0, len(rows) // 2, len(rows) - 1)
        *most, last = (f"{_figure(rows.iloc[k], facts['prob'])} for a rating above {spec.levels[k]}" for k in shown)
        figures = f"was {', '.join(most)} and {last}"
    return f"the {kind} {what} {figures}. {_direction(rows, facts['null'], spec.outcome)}"


def _setting(result: Result, facts: Mapping[str, Any]) -> str:
    names = " and ".join(group.name for group in result.spec.groupings)
    if facts["target"] == "conditional":
        alike = f"the same {names} effect{' (u = 0)' * (not facts['constant'])} and " * bool(names)
        averaged = f", averaged over {facts['population']}" * (not facts["constant"])
        return f"Conditional effects compare ratings with {alike}the same other predictors{averaged}."
    effects = f"the distribution of the {names} effects and over " * (bool(names) and result.engine != "GEE")
    return f"Population-averaged effects compare probabilities averaged over {effects}{facts['population']}."


def _is_one_coefficient(spec: Spec, variable: str) -> bool:
    """Whether the conditional effect is the same for every row and every u."""
    terms = [term for term in spec.encoder.fixed.variables if variable in term]
    plain = variable in spec.encoder.factors or variable not in spec.encoder.used.computed
    slopes = any(variable in term for group in spec.groupings for part in group.parts for term in part.variables)
    return plain and not slopes and spec.design.scale is None and all(len(term) == 1 for term in terms)


def _paragraphs(result: Result, table: pd.DataFrame) -> list[str]:
    """What the target means, and each comparison: one paragraph for them all, unless there are several."""
    facts, variable = table.attrs, table.attrs["variable"]
    sentences = [_setting(result, {**facts, "constant": _is_one_coefficient(result.spec, variable)})]
    for (*cell, _), rows in table.groupby([*facts["cells"], "contrast"], observed=True, sort=False):
        compared = f"for each one-unit increase in {variable}"
        if facts["values"] is not None:
            old, new = facts["values"][0], facts["values"][1 + rows["contrast"].cat.codes.iloc[0]]
            compared = f"when {variable} is {quoted(new)} rather than {quoted(old)}"
        where = " and ".join(f"{name} = {value}" for name, value in zip(facts["cells"], cell, strict=True))
        opening = f"At {where}, {compared}" if cell else compared[0].upper() + compared[1:]
        sentences.append(f"{opening}, {_effect(result.spec, rows, facts)}")
    return sentences if len(sentences) > 2 else [" ".join(sentences)]


def describe(
    result: Result,
    variable: str,
    *,
    target: str | None = None,
    values: Sequence | None = None,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    prob: float = 0.95,
) -> str:
    """The effect of a variable in plain sentences: conditional, then population-averaged. GEE has only the second.

    The logit link gives odds ratios, and any other link shifts on its own scale. The options are those of `contrast`.
    `target` keeps only ``"conditional"`` or ``"population"``.

    >>> result = bo.wald(bo.Model("rating ~ temp + contact + (1 | judge)", bo.datasets.load("wine")))
    >>> "the conditional odds ratio for a higher rating was 21.3" in bo.describe(result, "temp")
    True
    """
    require_result(result, "describe")
    options: dict[str, Any] = {"values": values, "by": by, "at": at, "prob": prob, "scale": usual_scale(result.spec)}
    if target == "group":
        raise InputError("describe takes target='conditional' or 'population'. For the fitted groups, use bo.contrast.")
    targets = targets_of(result) if target is None else [target]
    paragraphs = in_words(result, [contrast(result, variable, target=name, **options) for name in targets])
    return Prose("\n\n".join([*paragraphs, *warnings_of(result)]))


def in_words(result: Result, tables: Sequence[pd.DataFrame]) -> list[str]:
    """`describe`'s paragraphs for contrasts on the usual scale, without the result's warnings."""
    spec, is_gee = result.spec, result.engine == "GEE"
    model = f"cumulative {spec.link.name} {'mixed ' * (bool(spec.groupings) and not is_gee)}model"
    how = {"NUTS": "Bayesian estimation (NUTS)", "Wald": "maximum likelihood"}.get(result.engine, result.engine)
    if getattr(result, "prior", False):
        how = "its posterior mode"
    opening = f"Ratings of {spec.outcome} ({level_order(spec)}) were analysed with a {model}, fitted by {how}."
    closing = "These are associations; whether they are causal depends on the study's design."
    paragraphs = [paragraph for table in tables for paragraph in _paragraphs(result, table)]
    # The first note only explains the table's columns.
    notes = dict.fromkeys(note for table in tables for note in table.attrs["notes"][1:] if note != BLANK)
    doubts = warnings_of(result)
    return [opening, *paragraphs, *(note for note in notes if note not in doubts), closing]
