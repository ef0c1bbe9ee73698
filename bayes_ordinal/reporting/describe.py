"""An effect in sentences."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.errors import InputError, UnanswerableError
from bayes_ordinal.estimands.contrast import contrast
from bayes_ordinal.estimands.predictors import given_values
from bayes_ordinal.estimands.tidy import warnings_of
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import level_order
from bayes_ordinal.reporting.tables import decimals
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.table import Table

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


class Answer(NamedTuple):
    """By target: a contrast's table, or why the model cannot give it."""

    tables: dict[str, Table]
    refusals: dict[str, str]


def answer(result: Result, request: Mapping[str, Any], prob: float) -> Answer:
    """`request` has the arguments of `contrast`. Without a target, it is put for each that the engine has."""
    options: dict[str, Any] = {"scale": usual_scale(result.spec), **request}
    u, found = options.pop("u", 0), Answer({}, {})
    for place, target in enumerate([options.pop("target")] if "target" in options else result.targets):
        try:
            # Of two targets, u belongs to the first, which is conditional. With one, contrast itself judges it.
            found.tables[target] = contrast(result, target=target, u=0 if place else u, prob=prob, **options)
        except UnanswerableError as error:
            found.refusals[target] = str(error)
    return found


def why_not(reason: str, variables: Sequence[str], *, only_population: bool) -> str:
    effect = "population-averaged effect" if only_population else "effect"
    return f"No {effect} of {', '.join(variables)} is given. {reason}"


def usual_scale(spec: Spec) -> str:
    return "odds_ratio" if spec.link.gives_odds_ratios else "link"


def quoted(level: Any) -> str:
    return f"“{level}”" if isinstance(level, str) else plainly(level)


def plainly(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def place_words(cell: Mapping[Any, Any]) -> str:
    return " and ".join(f"{name} = {plainly(value)}" for name, value in cell.items())


def move_words(variable: str, values: Sequence | None, contrast: int) -> str:
    """`values` has the reference first, and is None for a step of one unit."""
    if values is None:
        return f"for each one-unit increase in {variable}"
    return f"when {variable} is {quoted(values[1 + contrast])} rather than {quoted(values[0])}"


def opening(cell: Mapping[Any, Any], clause: str) -> str:
    return f"At {place_words(cell)}, {clause}" if cell else clause[0].upper() + clause[1:]


def _number(value: float, digits: int) -> str:
    if 0.1 <= abs(value) < 100:
        return f"{value:.{digits}f}"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.2g}"


def figure(row: pd.Series, prob: float) -> str:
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
    """A direction is claimed only at cuts whose interval leaves out no effect."""
    if rows["lower"].isna().all():
        return "The data do not settle the size of this effect."
    if (rows["std_error"] == 0).all() and np.allclose(rows["estimate"], null):
        return "That is no effect."
    higher, lower = rows["lower"] > null, rows["upper"] < null
    if not (settled := higher | lower).any():
        intervals = "The interval includes" if len(rows) == 1 else "Each interval includes"
        return f"{intervals} no effect, so the direction is uncertain."
    if higher.any() and lower.any():
        return "The direction differs between cuts."
    words = f"That points to {'higher' if higher.any() else 'lower'} levels of {outcome}"
    if not settled.all():
        cuts = ", ".join(map(str, rows["cut"][settled]))
        return f"{words} at {cuts}; at any other cut the direction is uncertain."
    if "prob_above" in rows:
        least = (rows["prob_above"] if higher.all() else 1 - rows["prob_above"]).min()
        bound = "of" if len(rows) == 1 else "of at least"
        chance = "above 0.99" if least > 0.99 else f"{bound} {np.floor(least * 100) / 100:.2f}"
        words += f", with a posterior probability {chance}"
    return f"{words}."


def _effect(spec: Spec, rows: pd.DataFrame, facts: Mapping[str, Any]) -> str:
    """The figures of one comparison, and what they mean."""
    kind = "conditional" if facts["target"] == "conditional" else "population-averaged"
    what = "odds ratio" if facts["scale"] == "odds_ratio" else f"shift on the {spec.link.name} scale"
    numbers = rows[["estimate", "lower", "upper"]].to_numpy()
    if len(rows) == len(spec.layout.cuts) and np.allclose(numbers, numbers[0], rtol=1e-4, atol=1e-9, equal_nan=True):
        rows = rows[:1]
        figures = f"for a higher rating was {figure(rows.iloc[0], facts['prob'])}"
        if len(numbers) > 1 and np.isfinite(numbers[0, 0]):
            figures += ", the same at every cut"
    else:
        shown = rows if len(rows) <= _MOST_CUTS else rows.iloc[[0, len(rows) // 2, -1]]
        *most, last = (
            f"{figure(row, facts['prob'])} for a rating above {spec.levels[spec.layout.cuts.index(row['cut'])]}"
            for _, row in shown.iterrows()
        )
        figures = f"was {', '.join(most)} and {last}" if most else f"was {last}"
    return f"the {kind} {what} {figures}. {_direction(rows, facts['null'], spec.outcome)}"


def _meaning(result: Result, facts: Mapping[str, Any]) -> str:
    """What the target means."""
    names = " and ".join(group.name for group in result.spec.groupings)
    if facts["target"] != "conditional":
        effects = f"the distribution of the {names} effects and over " if result.has_group_effects else ""
        return f"Population-averaged effects compare probabilities averaged over {effects}{facts['population']}."
    if _is_one_coefficient(result.spec, facts["variable"]):
        alike, averaged = f"the same {names} effect and ", ""
    else:
        alike, averaged = f"the same {names} effect (u = 0) and ", f", averaged over {facts['population']}"
    return f"Conditional effects compare ratings with {alike if names else ''}the same other predictors{averaged}."


def _is_one_coefficient(spec: Spec, variable: str) -> bool:
    """Whether the conditional effect is the same for every row and every u."""
    terms = [term for term in spec.encoder.fixed.variables if variable in term]
    plain = variable in spec.encoder.factors or variable not in spec.encoder.used.computed
    slopes = any(variable in term for group in spec.groupings for part in group.parts for term in part.variables)
    return plain and not slopes and spec.design.scale is None and all(len(term) == 1 for term in terms)


def comparisons(spec: Spec, table: pd.DataFrame) -> list[str]:
    """The sentences on each comparison of a contrast on the usual scale."""
    facts, sentences = table.attrs, []
    for (*cell, _), rows in table.groupby([*facts["cells"], "contrast"], observed=True, sort=False):
        compared = move_words(facts["variable"], facts["values"], rows["contrast"].cat.codes.iloc[0])
        where = dict(zip(facts["cells"], cell, strict=True))
        sentences.append(f"{opening(where, compared)}, {_effect(spec, rows, facts)}")
    return sentences


def in_words(result: Result, tables: Sequence[pd.DataFrame]) -> list[str]:
    """The model, and each table's target and comparisons, as paragraphs. What they share is said once."""
    spec, how = result.spec, result.fitted_by
    model = f"cumulative {spec.link.name} {'mixed model' if result.has_group_effects else 'model'}"
    paragraphs = [f"Ratings of {spec.outcome} ({level_order(spec)}) were analysed with a {model}, fitted by {how}."]
    said: dict[str, str] = {}
    for table in tables:
        meaning, sentences = _meaning(result, table.attrs), comparisons(spec, table)
        lead = [] if said.get(table.attrs["target"]) == meaning else [meaning]
        said[table.attrs["target"]] = meaning
        paragraphs += [*lead, *sentences] if len(sentences) > 1 else [" ".join([*lead, *sentences])]
    paragraphs += dict.fromkeys(remark for table in tables for remark in table.attrs["remarks"])
    return [*paragraphs, "These are associations; whether they are causal depends on the study's design."]


def describe(
    result: Result,
    variable: str,
    *,
    target: str | None = None,
    values: Sequence | None = None,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    cut: str | Sequence[str] | None = None,
    prob: float = 0.95,
) -> str:
    """The effect of a variable in plain sentences: conditional, then population-averaged. GEE has only the second.

    The logit link gives odds ratios, and any other link shifts on its own scale. The options are those of `contrast`.
    `target` keeps only ``"conditional"`` or ``"population"``. A dose is compared at doses that were given. Where the
    model cannot give an effect, the text says why; a `target` that it cannot give is refused.

    >>> result = bo.wald(bo.Model("rating ~ temp + contact + (1 | judge)", bo.datasets.load("wine")))
    >>> "the conditional odds ratio for a higher rating was 21.3" in bo.describe(result, "temp")
    True
    """
    require_result(result, "describe")
    if target == "group":
        raise InputError("describe takes target='conditional' or 'population'. For the fitted groups, use bo.contrast.")
    if values is None and isinstance(variable, str) and variable != result.spec.study.time:
        values = given_values(result.spec, variable)
    request = {"variable": variable, "values": values, "by": by, "at": at, "cut": cut}
    tables, refusals = answer(result, request if target is None else request | {"target": target}, prob)
    if target is not None and refusals:
        raise UnanswerableError(refusals[target])
    reasons = [why_not(text, [variable], only_population=bool(tables)) for text in dict.fromkeys(refusals.values())]
    paragraphs = in_words(result, list(tables.values())) if tables else []
    return Prose("\n\n".join([*reasons, *paragraphs, *warnings_of(result)]))
