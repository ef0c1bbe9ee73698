"""An effect for a reader who knows no odds: the share of ratings above one level, with and without it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.effects.cells import names_in
from bayes_ordinal.effects.contrast import contrast
from bayes_ordinal.effects.probabilities import probabilities
from bayes_ordinal.present.describe import quoted
from bayes_ordinal.results.result import Result
from bayes_ordinal.spec.spec import Spec

_MOST_COMPARISONS = 6


def _middle_cut(spec: Spec) -> int:
    """The cut that halves all ratings most nearly. It is chosen without regard to the effect."""
    return int(np.argmin(abs(np.cumsum(spec.counts)[:-1] - spec.counts.sum() / 2)))


def _event(spec: Spec, cut: int) -> str:
    top = spec.levels[cut + 1 :]
    return f"{spec.outcome} being “{top[0]}”{' or higher' * (len(top) > 1)}"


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


def _change(row: pd.Series, prob: float) -> str:
    """The difference in percentage points. Its limits are on the side of the word that goes with it."""
    values = 100 * row[["estimate", "lower", "upper"]].to_numpy(float)
    size, low, high = (_points(value, values[2] - values[1]) for value in values)
    words = f"about {size} percentage points {'lower' if values[0] < 0 else 'higher'}"
    if np.isnan(values[1]):
        return f"{words}, with no reliable interval"
    interval = f"{prob * 100:g}% {'confidence' if 'p' in row else 'credible'} interval"
    if values[1] > 0 or values[2] < 0:
        return f"{words} ({interval} {f'{low} to {high}' if values[1] > 0 else f'{high} to {low}'})"
    return f"{words}, but the direction is uncertain ({interval} {low} lower to {high} higher)"


def headline(result: Result, question: Mapping[str, Any], prob: float) -> list[str]:
    """A sentence for each comparison, and one on what is averaged. `question` has `describe`'s arguments."""
    spec, variable, at = result.spec, question["variable"], question.get("at") or {}
    cut = _middle_cut(spec)
    table = contrast(result, target="population", scale="difference", cumulative="above", prob=prob, **question)
    cells, values, population = (table.attrs[key] for key in ("cells", "values", "population"))
    rows = table[table["cut"].cat.codes == cut]
    if len(rows) > _MOST_COMPARISONS and spec.study.occasion in cells:
        rows = rows[rows[spec.study.occasion] == rows[spec.study.occasion].iloc[-1]]
    told, sentences, references = rows[:_MOST_COMPARISONS], [], list[float]()
    # `probabilities` cannot both split by a variable and set it.
    moving = set(spec.study.timed) if variable == spec.study.occasion else set()
    if values is not None and {variable, *moving}.isdisjoint(names_in(question.get("by"))):
        references = _reference_shares(result, {**at, variable: values[0]}, cells, told, cut)
    for place, (_, row) in enumerate(told.iterrows()):
        where = " and ".join(f"{name} = {row[name]}" for name in cells)
        opening = f"{f'At {where}, the' if where else 'The'} chance of {_event(spec, cut)}"
        if np.isnan(row["estimate"]):
            sentences.append(f"{opening} cannot be compared between values of {variable}: see the warnings.")
        elif values is None:
            sentences.append(f"{opening} is, with one unit more of {variable}, {_change(row, prob)}.")
        else:
            moved, kept = quoted(values[1 + told["contrast"].cat.codes.iloc[place]]), quoted(values[0])
            compared = f", when {variable} is {moved} rather than {kept},"
            if references:
                new, old = (_share(references[place] + step, row["estimate"]) for step in (row["estimate"], 0))
                compared = f" {new} when {variable} is {moved} and {old} when it is {kept}:"
            sentences.append(f"{opening} is{compared} {_change(row, prob)}.")
    more = f" The tables have the other {len(rows) - len(sentences):,} comparisons." * (len(rows) > len(sentences))
    return [*sentences, f"Population-averaged probabilities, for {population}.{more}"]


def _reference_shares(
    result: Result, at: dict[str, Any], cells: list[str], rows: pd.DataFrame, cut: int
) -> list[float]:
    """P(Y > cut) in each row's cell."""
    # A table gives a "_" to a user's column that has one of its own names.
    names = {cell: cell if cell in result.spec.source else cell.rstrip("_") for cell in cells}
    at = at | {name: rows[cell].unique().tolist() for cell, name in names.items() if name in at}
    table = probabilities(result, target="population", by=list(names.values()), at=at, cumulative="above")
    table = table[table["cut"].cat.codes == cut]
    theirs = table[[f"{name}_" if f"{name}_" in table else name for name in names.values()]]
    shares = dict(zip(map(tuple, theirs.to_numpy(object)), table["estimate"], strict=True))
    return [shares[tuple(cell)] for cell in rows[cells].to_numpy(object)]
