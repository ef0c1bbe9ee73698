"""An effect for a reader who knows no odds: the share of ratings beyond one cut, with and without it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import median_cut
from bayes_ordinal.estimands.contrast import Question, ask, measure_of
from bayes_ordinal.estimands.population.cells import names_in
from bayes_ordinal.estimands.targets import choose_target
from bayes_ordinal.estimands.tidy import population_words, remarks_on
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.reporting.describe import comparisons, figure, move_words, opening, quoted
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.table import Table

_MOST_COMPARISONS = 8
_KINDS = {"population": "population-averaged", "conditional": "conditional", "group": "fitted groups'"}


class Headline(NamedTuple):
    """A sentence for each comparison, and notes on what they are averaged over."""

    sentences: list[str]
    notes: list[str]


def _middle_cut(spec: Spec) -> str:
    """The cut that halves all ratings most nearly. It is chosen without regard to the effect."""
    return spec.layout.cuts[median_cut(spec.counts)]


def _event(spec: Spec, cut: str, *, lower: bool) -> str:
    above = spec.layout.cuts.index(cut) + 1
    nearest, *beyond = spec.levels[:above][::-1] if lower else spec.levels[above:]
    words = f"{spec.outcome} being “{nearest}”"
    return f"{words} or {'lower' if lower else 'higher'}" if beyond else words


def _share(value: float, difference: float) -> str:
    """Two shares that are close get a decimal, so that they show their difference."""
    digits = int(0.0005 <= abs(difference) < 0.02)
    return "under 1%" if value < 0.005 else "over 99%" if value >= 0.995 else f"{value:.{digits}%}"


def _points(size: float, width: float) -> str:
    """With digits enough to tell apart the ends of an interval of this width."""
    size = abs(size)
    if 0 < width < 4:
        return f"{size:.{min(6, int(np.ceil(-np.log10(width / 4))))}f}" if size >= width / 4 else f"{size:.1g}"
    return format(size, ".0f" if size >= 2 else ".1f" if size >= 0.1 else ".1g")


def _change(row: pd.Series, interval: str) -> str:
    """The difference in percentage points. It is called higher or lower only if the whole interval is."""
    estimate, lower, upper = values = 100 * row[["estimate", "lower", "upper"]].to_numpy(float)
    size, low, high = (_points(value, upper - lower) for value in values)
    if lower > 0:
        return f"about {size} percentage points higher ({interval} {low} to {high})"
    if upper < 0:
        return f"about {size} percentage points lower ({interval} {high} to {low})"
    if lower == upper:
        return "the same, as the formula allows no difference here"
    signed = f"\N{MINUS SIGN}{size}" if estimate < 0 else f"+{size}"
    if np.isnan(lower):
        return f"an estimated {signed} percentage points, with no reliable interval"
    limits = f"{interval} \N{MINUS SIGN}{low} to +{high}"
    return f"not clearly different ({signed} percentage points; {limits}), so the direction is uncertain"


def _numbers(question: Question, prob: float) -> pd.DataFrame:
    """A row for each cell and comparison: the difference with its interval, and the share that it starts from."""
    result, parts = question.result, []
    shares = replace(question.estimand("difference", "above"), function=lambda *rows: np.stack(question.scores(*rows)))
    for old, *new in shares.values(result):
        change = result.summarise(np.concatenate(new, axis=2) - old, "identity", prob)
        start = np.broadcast_to(result.summarise(old).estimate, change.estimate.shape)
        parts.append(change._asdict() | {"start": start})
    columns = {name: np.concatenate([part[name] for part in parts])[question.cells.places] for name in parts[0]}
    cell, contrast = np.indices(columns["start"].shape)
    return pd.DataFrame({name: array.ravel() for name, array in (columns | {"cell": cell, "move": contrast}).items()})


def _told(spec: Spec, cells: pd.DataFrame) -> np.ndarray:
    """The places of the comparisons to tell, from the cell of each. Of many, those of the last visit."""
    places = np.arange(len(cells))
    times = [name for name in spec.study.timed if name in cells]
    if len(places) > _MOST_COMPARISONS and times and spec.study.is_time:
        places = np.flatnonzero(cells[times[0]] == cells[times[0]].max())
    return places[:_MOST_COMPARISONS]


def _untold(told: int, all_: int) -> list[str]:
    return [f"The tables have all {all_:,} comparisons."] if told < all_ else []


def headline(result: Result, request: Mapping[str, Any], prob: float, *, lower: bool = False) -> Headline:
    """`request` has `describe`'s arguments. The event is a rating above the cut, or with `lower` below it."""
    spec, variable, target = result.spec, request["variable"], choose_target(result, "report", "population", 0)
    measure = measure_of(result, target, "difference", lower or "above", request.get("cut", _middle_cut(spec)))
    question = ask(result, target, variable, None, request.get("values"), request.get("by"), request.get("at"), measure)
    values = None if question.conditions is None else question.conditions[variable].tolist()
    numbers, labels = _numbers(question, prob), question.cells.labels
    chance = f"the chance of {_event(spec, measure.axis['cut'][0], lower=lower)}"
    interval = f"{prob * 100:g}% {result.interval_name} interval"
    # Within subgroups of the variable itself, its shares would read as theirs.
    has_shares = question.conditions is not None and set(question.conditions).isdisjoint(names_in(request.get("by")))
    sentences = []
    for _, row in numbers.iloc[_told(spec, labels.iloc[numbers["cell"]])].iterrows():
        subject = opening({name: labels[name].iloc[int(row["cell"])] for name in labels}, chance)
        if np.isnan(row["estimate"]):
            sentences.append(f"{subject} cannot be compared between values of {variable}: see the warnings.")
            continue
        if values is None:
            compared = f", with one unit more of {variable},"
        elif has_shares:
            new, old = (_share(row["start"] + step, row["estimate"]) for step in (row["estimate"], 0))
            moved, kept = quoted(values[1 + int(row["move"])]), quoted(values[0])
            compared = f" {new} when {variable} is {moved} and {old} when it is {kept}:"
        else:
            compared = f", {move_words(variable, values, int(row['move']))},"
        sentences.append(f"{subject} is{compared} {_change(row, interval)}.")
    notes = [*_untold(len(sentences), len(numbers)), *question.notes, *remarks_on(spec, question.cells)]
    return Headline(sentences, [f"Population-averaged probabilities, for {population_words(question.cells)}.", *notes])


def abridged(spec: Spec, table: Table) -> Table:
    """The rows of those comparisons that a headline tells."""
    keys = [*table.attrs["cells"], "contrast"]
    comparison = table.groupby(keys, observed=True, sort=False).ngroup()
    return table[comparison.isin(_told(spec, table.drop_duplicates(keys)))]


def conditional_headline(result: Result, table: Table) -> Headline:
    """What can still be said where population effects are refused."""
    sentences = comparisons(result.spec, abridged(result.spec, table))
    untold = _untold(len(sentences), len(table) // table["cut"].nunique())
    return Headline(sentences, [f"Effects are {table.attrs['target_words']}.", *untold, *table.attrs["remarks"]])


def _quantity(spec: Spec, facts: Mapping[str, Any], row: pd.Series) -> str:
    scale = facts["scale"]
    if scale == "superiority":
        return f"chance of a higher {spec.outcome} than an independent rating"
    if "category" in row:
        event = f"{spec.outcome} being “{row['category']}”"
    else:
        is_lower = scale in ("difference", "ratio") and facts["cumulative"] != "above"
        event = _event(spec, row["cut"], lower=is_lower)
    measures = {
        "odds_ratio": "odds ratio of",
        "difference": "difference in the chance of",
        "ratio": "ratio of the chances of",
    }
    return f"{measures.get(scale, f'{spec.link.name} shift towards')} {event}"


def _verdict(row: pd.Series, margin: float, words: str) -> str:
    if np.isnan(row["lower"]):
        return f"It cannot be judged against the margin of {words}."
    side = (
        "lies wholly above" if row["lower"] > margin else "lies wholly below" if row["upper"] < margin else "includes"
    )
    verdict = f"The interval {side} the margin of {words}"
    if "p" in row:
        return f"{verdict}, against which p is two-sided."
    above = row["prob_above"]
    chance = "above 0.99" if above > 0.99 else "below 0.01" if above < 0.01 else f"{above:.2f}"
    return f"{verdict}; the posterior probability of exceeding it is {chance}."


def margin_sentences(spec: Spec, table: Table) -> list[str]:
    """Each comparison against its margin, on the scale of the margin and at the headline's cut."""
    facts, margin, sentences = table.attrs, table.attrs["margin"], []
    if "cut" in table and table["cut"].nunique() > 1:
        table = table[table["cut"] == _middle_cut(spec)]
    words = f"{margin:g} ({100 * margin:g} percentage points)" if facts["scale"] == "difference" else f"{margin:g}"
    for _, row in abridged(spec, table).iterrows():
        moved = move_words(
            facts["variable"], facts["values"], table["contrast"].cat.categories.get_loc(row["contrast"])
        )
        quantity = f"the {_KINDS[facts['target']]} {_quantity(spec, facts, row)} is {figure(row, facts['prob'])}"
        where = {name: row[name] for name in facts["cells"]}
        sentences.append(f"{opening(where, moved)}, {quantity}. {_verdict(row, margin, words)}")
    return sentences
