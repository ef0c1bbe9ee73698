"""Signs that a rating depends on the one before: a level that nobody leaves, and a predictor that holds a past rating.

Either makes a model's probabilities those of one step, or of those who remain, and not the population's at a visit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.data.partitions import codes_of
from bayes_ordinal.data.study.names import words_of

# A level is absorbing once so many subjects entered it, and the log of the chance of what followed is this far below 0.
_FEWEST_ENTRANTS, _FEWEST_STAYERS, _SURPRISE = 8, 12, 12
# Where nobody moves back from any level, there is no rate to compare with, and sheer numbers must do.
_MANY_ENTRANTS, _MANY_STAYS = 30, 100
# A past rating must put right this many guesses of a predictor, and this share of those that were wrong.
_FEWEST_MENDED, _MENDED = 10, 0.95
_PAST = frozenset({"prev", "previous", "lag", "lagged", "yprev", "ylag", "prevy", "lagy"})


class Series(NamedTuple):
    """Rated rows by subject and then time."""

    rows: np.ndarray
    y: np.ndarray
    has_next: np.ndarray  # whether the row after it is the same subject's
    adjacent: np.ndarray  # and at the very next visit
    is_early: np.ndarray  # whether a later visit was planned


def leavers(series: Series, levels: Sequence[int]) -> np.ndarray:
    """The rows in which a subject has left one of the levels."""
    left = series.has_next[:-1] & np.isin(series.y[:-1], levels) & (np.diff(series.y) != 0)
    return series.rows[1:][left]


def _ratings_stop(series: Series, at: np.ndarray) -> bool:
    """Whether those at the level are not rated again, while others are."""
    stops, others = series.is_early & at & ~series.has_next, series.is_early & ~at
    if not others.any() or stops.sum() < 0.9 * (series.is_early & at).sum():
        return False
    return bool(-stops.sum() * np.log(max(1 - series.has_next[others].mean(), 0.05)) >= _SURPRISE)


def _entries_lack_exits(series: Series, at: np.ndarray, level: int) -> bool:
    """Under a mixed model, moves towards a level and away from it are in the same ratio at every cut."""
    y, follows = series.y, series.has_next
    stayers = np.append(True, ~follows[:-1] | ~at[:-1]) & at & follows
    if stayers.sum() < _FEWEST_STAYERS:
        return False
    away = (np.diff(y) * np.sign(y[:-1] - level))[follows[:-1] & ~at[:-1] & ~at[1:]]
    odds = min((away > 0).sum() / ((away < 0).sum() + 1), 1) * follows[at & (series.is_early | follows)].mean()
    return bool((follows[:-1] & ~at[:-1] & at[1:]).sum() * np.log1p(odds) >= _SURPRISE)


def _entrants_stay(series: Series, entered: np.ndarray, level: int, size: int) -> bool:
    """Whether they stay far longer than at other levels. Those who were there from the start may just be extreme."""
    y, follows = series.y, series.has_next
    run = np.cumsum(np.append(True, ~follows[:-1] | (np.diff(y) != 0)))
    stays, stayers = (np.isin(run, run[entered]) & follows).sum(), (entered & follows).sum()
    inner = (follows & (y != level) & (y > 0) & (y < size - 1))[:-1]
    away = np.sign(np.diff(y)) == np.sign(y[:-1] - level)
    if stayers >= _FEWEST_ENTRANTS and inner.any() and stays * away[inner].mean() >= _SURPRISE:
        return True
    return bool(stayers >= _MANY_ENTRANTS and stays >= _MANY_STAYS)


def _is_absorbing(series: Series, level: int, size: int) -> bool:
    """For a level that nobody was seen to leave."""
    at = series.y == level
    entered = np.append(False, series.has_next[:-1] & ~at[:-1]) & at
    return entered.sum() >= _FEWEST_ENTRANTS and (
        _ratings_stop(series, at)
        or _entries_lack_exits(series, at, level)
        or _entrants_stay(series, entered, level, size)
    )


def moves_both_ways(series: Series) -> bool:
    """False of a file that is sorted by its ratings."""
    steps = np.diff(series.y)[series.has_next[:-1]]
    return bool(min((steps > 0).sum(), (steps < 0).sum()) >= _FEWEST_ENTRANTS)


def absorbing_codes(series: Series, size: int) -> list[int]:
    """The levels that, on strong evidence, nobody leaves: later ratings repeat them, or stop."""
    left = np.bincount(series.y[:-1][series.has_next[:-1] & (np.diff(series.y) != 0)], minlength=size)
    return [level for level in np.flatnonzero(left == 0).tolist() if _is_absorbing(series, level, size)]


def _repeats_past(values: np.ndarray, series: Series, lag: int) -> bool:
    """Whether the rating so many visits back tells a predictor's value."""
    linked = np.logical_and.reduce([series.adjacent[step : len(series.y) - lag + step] for step in range(lag)])
    past, now = series.y[: len(linked)][linked], values[series.rows[lag:]][linked]
    past, now = past[now >= 0], now[now >= 0]
    if not len(now):
        return False
    width = now.max() + 1
    table = np.bincount(past * width + now, minlength=(past.max() + 1) * width).reshape(-1, width)
    by_constant, by_past = len(now) - table.sum(axis=0).max(), len(now) - table.max(axis=1).sum()
    mended = by_constant - by_past - (table.any(axis=1).sum() - 1)
    return bool(mended >= _FEWEST_MENDED and by_past <= (1 - _MENDED) * by_constant)


def _named_as_past(name: str, outcome: str) -> bool:
    words = set(words_of(name))
    return bool(words & _PAST) and words <= _PAST | {*words_of(outcome), "y", "rating", "state", "score", "level"}


def lagged_columns(predictors: pd.DataFrame, outcome: str, size: int, series: Series, repeated: bool) -> list[str]:
    """The predictors that hold an earlier rating, in any coding. A name counts only if ratings may be `repeated`."""
    found = []
    for name, column in predictors.items():
        # One more value may stand for the first visit, which has no earlier one.
        if len(column.array[:1000].unique()) > size + 2 or (values := codes_of(column)).max() > size:
            continue
        steps = np.diff(values[series.rows])[series.has_next[:-1]]
        named = repeated and _named_as_past(name, outcome)
        if steps.any() and (named or any(_repeats_past(values, series, lag) for lag in (1, 2)[: len(steps)])):
            found.append(name)
    return found
