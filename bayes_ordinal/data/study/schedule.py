"""The planned visits: as given, or as the times of the ratings show them."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.data.levels import as_factor, is_numeric, match_levels, plain, visit_order
from bayes_ordinal.errors import InputError, listing, unknown

type Kind = Literal["given", "shared", "windows", "irregular", "staggered"]

# A time is no planned visit if it has under this share of the ratings of a later one. Dropout never makes such a dip.
_RARE = 0.2
# Nor is a last time that has under this share of the visit before it.
_RARE_AT_END = 0.04
# The share of subjects that must have every visit for their times to show the schedule.
_COMPLETE = 0.05
_MOST_TYPICAL = 12
# A span of time holds two visits if this share of its subjects is rated on both sides of one point.
_RATED_TWICE = 0.06
# Visits have windows if this share of the ratings lies within a third of the way to the next. Chance gives two thirds.
_IN_WINDOW = 0.85
_MOST_WINDOWS, _SUBJECTS_TO_LOOK_AT = 200, 5000


@dataclass(frozen=True, eq=False)
class Schedule:
    """The visits at which effects are reported, and where each row of the source lies among them.

    ====================  ==========================================================================
    `kind`                `visits`
    ====================  ==========================================================================
    given                 from `schedule=`
    shared                the values at which most subjects are rated
    windows               the medians of the clusters in which the times lie, with a rating each
    irregular             the median time of a first, second, ... rating
    staggered             a few quantiles, as subjects have no times in common
    ====================  ==========================================================================
    """

    kind: Kind
    visits: tuple
    ordered: bool  # whether the order of the visits is known
    positions: np.ndarray  # of the visits, on the axis of `times`
    times: np.ndarray  # by row: the time as a number, or its label's rank; NaN if it has none
    labels: pd.Index | None  # by rank, unless the times are numbers

    @property
    def is_planned(self) -> bool:
        """Whether a visit without a rating counts as missed."""
        return self.kind in ("given", "shared", "windows")

    def nearest(self, times: np.ndarray | None = None) -> np.ndarray:
        """The place of the visit that each time counts for, or -1. By default the times are those of the rows."""
        times = self.times if times is None else times
        return np.where(np.isnan(times), -1, _nearest(self.positions, times))

    def position(self, values: list) -> np.ndarray:
        """Values of the time column on the axis of `times`."""
        return np.array(values, float) if self.labels is None else match_levels(values, self.labels).astype(float)


def _nearest(positions: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.searchsorted((positions[1:] + positions[:-1]) / 2, times)


def _listed(given: Any, name: str) -> list:
    if isinstance(given, str | set | frozenset | dict) or not np.iterable(given) or not len(values := list(given)):
        raise InputError(f"schedule= takes the planned values of {name!r} in order, such as [0, 2, 4]; got {given!r}.")
    limits.at_most(len(values), limits.PLANNED_VISITS, "visits in schedule=", "List only those to report.")
    return [plain(value) for value in values]


def _places(column: pd.Series, given: Any) -> tuple[pd.Categorical, np.ndarray]:
    """The column as a factor, and where the visits that `schedule=` names stand among its levels."""
    factor, values = as_factor(column), _listed(given, str(column.name))
    wanted = pd.to_datetime(values, errors="coerce") if factor.categories.dtype.kind == "M" else values
    places = match_levels(wanted, factor.categories)
    if (places < 0).any():
        raise unknown(f"value of {column.name!r} for schedule= named", values[places.argmin()], factor.categories)
    if len(set(places)) < len(places):
        raise InputError(f"schedule= must name each visit once; got {listing(values, 20)}.")
    return factor, places


def column_holding(source: pd.DataFrame, predictors: list[str], given: Any) -> str | None:
    """The one predictor whose labels `schedule=` lists."""
    values = _listed(given, "time")
    factors = [name for name in predictors if not is_numeric(source[name])]
    found = [name for name in factors if (match_levels(values, source[name].dropna().unique()) >= 0).all()]
    return found[0] if len(found) == 1 else None


def in_given_order(column: pd.Series, given: Any) -> Any:
    """Labels in the order of `schedule=`. Others keep their place among them if their own order agrees with it."""
    if is_numeric(column) or column.dtype.kind in "Mm":
        return column
    factor, places = _places(column, given)
    if visit_order(column) is None or (np.diff(places) < 0).any():
        others = np.setdiff1d(np.arange(len(factor.categories)), places)
        return factor.reorder_categories(factor.categories[np.append(places, others)], ordered=True)
    return factor.as_ordered()


def _given_numbers(column: pd.Series, given: Any, rated: np.ndarray) -> np.ndarray:
    name, values = str(column.name), _listed(given, str(column.name))
    if not all(
        isinstance(value, Real) and not isinstance(value, bool) and np.isfinite(float(value)) for value in values
    ):
        raise InputError(f"{name!r} is numeric, so schedule= takes numbers; got {listing(values, 20)}.")
    positions = np.array(values, float)
    if (np.diff(positions) <= 0).any():
        raise InputError(f"schedule= must name each visit once, from first to last; got {listing(values, 20)}.")
    if len(positions) > 2 and len(np.unique(_nearest(positions, rated))) < 2:
        raise InputError(
            f"schedule= runs from {values[0]:g} to {values[-1]:g}, but {name!r} from {rated.min():g} to "
            f"{rated.max():g}. Give the visits in the units of {name!r}."
        )
    return positions


def _distinct(numbers: np.ndarray) -> np.ndarray:
    """`np.unique`, which is ten times slower on rows that are already in order."""
    numbers = np.sort(numbers, kind="stable")
    return numbers[np.append(True, np.diff(numbers) > 0)]


def _common(counts: np.ndarray) -> np.ndarray:
    """The places of the times that are not rare."""
    common = np.flatnonzero(counts >= _RARE * np.maximum.accumulate(counts[::-1])[::-1])
    for place in range(1, len(common)):
        if counts[common[place]] < _RARE_AT_END * counts[common[place - 1]]:
            return common[:place] if place > 1 else common
    return common


def _are_visits(common: np.ndarray, counts: np.ndarray, who: np.ndarray, when: np.ndarray) -> bool:
    """Whether most subjects are rated at these times. Days 6, 7 and 8 of one visit exclude each other instead."""
    if (
        2 * counts.max() < np.count_nonzero(np.diff(who)) + 1
        or counts[common].sum() < 0.6 * counts.sum()
        or len(common) < 2
    ):
        return False
    chosen = np.isin(when, common)
    who, turn = who[chosen], np.searchsorted(common, when[chosen])
    both = np.bincount(turn[:-1][(np.diff(who) == 0) & (np.diff(turn) == 1)], minlength=len(common) - 1)
    return bool((both >= 0.1 * np.minimum(counts[common[1:]], counts[common[:-1]])).all())


def _pairs(subjects: np.ndarray, when: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's distinct codes of time, in order."""
    return np.divmod(_distinct(subjects * (when.max() + 1) + when), when.max() + 1)


def are_shared(times: np.ndarray, subjects: np.ndarray) -> bool:
    """Whether these numbers are the visits themselves, and not the actual days around them."""
    who, when = _pairs(subjects, pd.factorize(times, sort=True)[0])
    counts = np.bincount(when)
    return _are_visits(_common(counts), counts, who, when)


def _quantiles(times: np.ndarray) -> np.ndarray:
    return np.unique(np.quantile(times, [0.1, 0.5, 0.9], method="nearest"))


def _boundary(who: np.ndarray, times: np.ndarray) -> float | None:
    """The time that parts the most pairs of a subject's successive ratings, if it parts many."""
    follows, values = np.diff(who) == 0, np.unique(times)
    opened, closed = (
        np.bincount(np.searchsorted(values, end[follows]), minlength=len(values)) for end in (times[:-1], times[1:])
    )
    parted = np.cumsum(opened - closed)[:-1]
    if parted.max(initial=0) < max(3, _RATED_TWICE * (len(who) - follows.sum())):
        return None
    return values[np.argmax(np.where(parted >= 0.95 * parted.max(), np.diff(values), 0))]


def _windows(who: np.ndarray, times: np.ndarray) -> np.ndarray | None:
    """From each subject's distinct times, in order: the medians of the windows in which they cluster, if they do."""
    some = who % (who.max() // _SUBJECTS_TO_LOOK_AT + 1) == 0
    waiting, windows = [(who[some], times[some])], []
    while waiting:
        ids, span = waiting.pop()
        if (boundary := _boundary(ids, span)) is None:
            windows.append(span)
        else:
            waiting += [(ids[side], span[side]) for side in (span > boundary, span <= boundary)]
        if len(windows) + len(waiting) > _MOST_WINDOWS:
            return None
    medians = np.array([np.quantile(span, 0.5, method="lower") for span in windows])
    medians = medians[_common(np.array([len(span) for span in windows]))]
    if len(medians) < 2:
        return None
    nearest, gaps = _nearest(medians, times), np.diff(medians)
    gap = gaps[(nearest - (times < medians[nearest])).clip(0, len(gaps) - 1)]
    return medians if (abs(times - medians[nearest]) <= gap / 3).mean() >= _IN_WINDOW else None


def _typical(who: np.ndarray, times: np.ndarray) -> tuple[Kind, np.ndarray]:
    """From each subject's distinct times, in order."""
    sizes = np.unique(who, return_counts=True)[1]
    complete = np.flatnonzero(np.bincount(sizes) >= max(2, _COMPLETE * len(sizes)))
    size = complete[-1] if len(complete) else int(np.quantile(sizes, 0.5, method="lower"))
    series = times[(np.cumsum(sizes) - sizes)[sizes == size, None] + np.arange(size)]
    medians = np.quantile(series, 0.5, axis=0, method="lower")
    spread = np.median(abs(series - medians))
    if 2 * spread >= medians[-1] - medians[0]:
        return "staggered", _quantiles(times)
    if (windows := _windows(who, times)) is not None:
        return "windows", windows
    return "irregular", medians[np.linspace(0, size - 1, min(size, _MOST_TYPICAL)).round().astype(int)]


def _rounded(positions: np.ndarray, times: np.ndarray) -> np.ndarray:
    """With no more digits than tell the visits apart, and within the range of the data."""
    if len(positions) < 2:
        return positions
    rounded = positions.round(1 - int(np.floor(np.log10(np.diff(positions).min()))))
    whole = positions % 1 == 0
    return np.where(whole | (rounded < times.min()) | (rounded > times.max()), positions, rounded) + 0.0


def _found(
    times: np.ndarray, subjects: np.ndarray | None, *, is_factor: bool, is_time: bool
) -> tuple[Kind, np.ndarray]:
    """From the times of the rated rows."""
    when, values = pd.factorize(times, sort=True)
    if not is_time:
        return "shared", values
    if subjects is None:
        if is_factor or len(values) <= limits.VISITS:
            return "shared", values[_common(np.bincount(when))]
        return "staggered", _rounded(_quantiles(times), times)
    who, when = _pairs(subjects, when)
    common = _common(counts := np.bincount(when))
    if is_factor or _are_visits(common, counts, who, when):
        return "shared", values[common]
    kind, positions = _typical(who, values[when])
    return kind, _rounded(positions, times)


def find_schedule(
    column: pd.Series, given: Any, rated: np.ndarray, subjects: np.ndarray | None, *, is_factor: bool, is_time: bool
) -> Schedule:
    """`column` and `subjects` go by row of the source, and `rated` has the places of the rows used."""
    labels, ordered = None, True
    if is_numeric(column):
        times = column.to_numpy(float, na_value=np.nan)
    else:
        factor = as_factor(column)
        labels, times = factor.categories, np.where(factor.codes < 0, np.nan, factor.codes)
        ordered = given is not None or visit_order(column) is not None
    rated = rated[~np.isnan(times[rated])]
    if subjects is not None:
        rated = rated[subjects[rated] >= 0]
    if not len(rated):
        raise InputError(f"The time column {column.name!r} is missing in every rated row. Fill it in, or leave it out.")

    kind: Kind = "given"
    if given is None:
        is_factor = is_factor or (labels is not None and len(labels) <= limits.VISITS and labels.dtype.kind not in "Mm")
        who = None if subjects is None else subjects[rated]
        kind, positions = _found(times[rated], who, is_factor=is_factor, is_time=is_time)
    elif labels is None:
        positions = _given_numbers(column, given, times[rated])
    else:
        positions = _places(column, given)[1].astype(float)
        if (np.diff(positions) < 0).any():
            raise InputError(f"schedule= must name the visits from first to last; got {listing(given, 20)}.")
        if len(labels) > len(positions) and positions[-1] == len(positions) - 1 and labels.dtype.kind not in "iufMm":
            # Labels such as "unscheduled" have no place in time.
            times = np.where(times > positions[-1], np.nan, times)
    visits = [plain(value) for value in (positions if labels is None else labels[positions.astype(int)])]
    return Schedule(kind, tuple(visits), ordered, positions, times, labels)
