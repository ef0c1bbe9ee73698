"""Work out a Study from the data and from `subject=`, `time=`, `schedule=` and `absorbing=`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.spec.design import Encoder, group_ids
from bayes_ordinal.spec.levels import match_levels, plain
from bayes_ordinal.spec.partitions import codes_of, varies_within
from bayes_ordinal.spec.rows import Rows
from bayes_ordinal.spec.study import names
from bayes_ordinal.spec.study.history import Series, absorbing_codes, lagged_columns, leavers
from bayes_ordinal.spec.study.schedule import Schedule, column_holding, find_schedule
from bayes_ordinal.spec.study.study import Study, Subjects
from bayes_ordinal.spec.study.time import Occasion, find_occasion


class _Candidate(NamedTuple):
    columns: tuple[str, ...]
    grouping: int | None
    codes: np.ndarray  # by row used; from 0


def _named_subjects(name: str, rows: pd.DataFrame, groupings: list[_Candidate]) -> _Candidate:
    """Ids that start again in each site mean what they do in the group term."""
    if its := [group for group in groupings if group.columns[-1] == name]:
        return min(its, key=lambda group: len(group.columns))
    if rows[name].hasnans:
        raise InputError(f"subject= names {name!r}, which {rows[name].isna().sum():,} rated rows lack. Fill it in.")
    return _Candidate((name,), None, codes_of(rows[name]))


def _in_order_of_preference(groupings: list[_Candidate]) -> list[_Candidate]:
    """The grouping with the most levels first, unless it is crossed with one that is named as people are."""
    ranked = sorted(groupings, key=lambda group: -group.codes.max())
    people = [group for group in ranked if names.names_people(group.columns[-1])]
    if people and people[0] is not ranked[0] and varies_within(people[0].codes, ranked[0].codes):
        return [people[0], *(group for group in ranked if group is not people[0])]
    return ranked


def _subjects_and_occasion(
    rows: pd.DataFrame, encoder: Encoder, codes: tuple[np.ndarray, ...], options: Mapping[str, Any]
) -> tuple[_Candidate | None, Occasion]:
    """Where time stands still within the finest groups, as in (1 | site/period), those around them are followed."""
    groupings = [_Candidate(group.columns, place, codes[place]) for place, group in enumerate(encoder.groupings)]
    subject, time = options["subject"], options["time"]
    if time is None and options["schedule"] is not None:
        time = column_holding(rows, encoder.predictors, options["schedule"])
    ranked = _in_order_of_preference(groupings) if subject is None else [_named_subjects(subject, rows, groupings)]
    if time is not None:
        followed = (group for group in ranked if varies_within(rows[time], group.codes))
        return next(followed, ranked[0] if ranked else None), Occasion(time, True)
    predictors, found = rows[encoder.predictors], list[Occasion]()
    for group in ranked:
        if not found or not varies_within(group.codes, ranked[0].codes):
            found.append(find_occasion(predictors, group.codes, [c for c in codes if c is not group.codes]))
            if found[-1].is_time:
                return group, found[-1]
    if found and (found[0].column or found[0].rivals):
        return ranked[0], found[0]
    return ranked[0] if ranked else None, find_occasion(predictors, None, ())


def _source_codes(group: _Candidate, rows: Rows, options: Mapping[str, Any]) -> np.ndarray:
    if not rows.left_out:
        return group.codes
    codes = group_ids(rows.source, group.columns).codes.astype(np.int64)
    for name in filter(None, (options["weights"], options["group_weights"])):
        codes[(rows.source[name] == 0).to_numpy(bool, na_value=False)] = -1
    return codes


def _series(ratings: np.ndarray, subjects: np.ndarray | None, schedule: Schedule | None) -> Series:
    """Without subjects or a time, the file's own order must show who follows whom."""
    who = np.zeros(len(ratings), int) if subjects is None else subjects
    times = np.arange(len(ratings), dtype=float) if schedule is None else schedule.times
    rows = np.flatnonzero((ratings >= 0) & (who >= 0) & ~np.isnan(times))
    if subjects is not None:
        rows = rows[np.lexsort((times[rows], who[rows]))]
    has_next = np.append((np.diff(who[rows]) == 0) & (np.diff(times[rows]) > 0), False)
    if schedule is None or not schedule.is_planned:
        return Series(rows, ratings[rows], has_next, has_next, times[rows] < np.quantile(times[rows], 0.8))
    visits = schedule.nearest(times[rows])
    adjacent = has_next & (np.append(np.diff(visits), 0) <= 1)
    return Series(rows, ratings[rows], has_next, adjacent, visits < len(schedule.visits) - 1)


def _declared_absorbing(given: Any, levels: tuple) -> list[int]:
    values = list(given) if pd.api.types.is_list_like(given) else [given]
    places = match_levels(values, levels)
    if (places < 0).any():
        raise unknown("level of the outcome for absorbing= named", plain(values[places.argmin()]), levels)
    return sorted(set(places.tolist()))


def _absorbing(rows: Rows, given: Any, series: Series | None) -> tuple:
    if given is None:
        found = [] if series is None else absorbing_codes(series, len(rows.levels))
        return tuple(rows.levels[code] for code in found)
    codes = _declared_absorbing(given, rows.levels)
    levels = tuple(rows.levels[code] for code in codes)
    if series is not None and len(left := leavers(series, codes)):
        raise InputError(
            f"absorbing= says that nobody leaves {listing(levels)}, but someone has in the rows "
            f"{listing(rows.source.index[np.sort(left)], 5)}. Correct those ratings, or take it out of absorbing=."
        )
    return levels


def _schedule(rows: Rows, encoder: Encoder, found: Occasion, who: np.ndarray | None, given: Any) -> Schedule | None:
    if found.column is None:
        if given is not None:
            raise InputError("schedule= lists the planned values of the time column. Name that column with time=.")
        return None
    name = found.column
    schedule = find_schedule(
        rows.source[name], given, rows.used, who, is_factor=name in encoder.factors, is_time=found.is_time
    )
    if name in encoder.factors and (unseen := match_levels(schedule.visits, encoder.factors[name]) < 0).any():
        raise InputError(
            f"schedule= has {name} = {schedule.visits[unseen.argmax()]}, at which nobody is rated, so a factor cannot "
            f"say what happens there. Leave that visit out, or let {name!r} be a number in the formula."
        )
    return schedule


def find_study(
    rows: Rows, outcome: str, encoder: Encoder, codes: tuple[np.ndarray, ...], options: Mapping[str, Any]
) -> Study:
    """`codes` go by grouping, and `options` are those of the Model."""
    source = rows.source
    data = source.iloc[rows.used] if rows.left_out else source
    group, found = _subjects_and_occasion(data, encoder, codes, options)
    if options["schedule"] is not None and found.column is not None:
        found = Occasion(found.column, True)
    name, who = found.column, None if group is None else _source_codes(group, rows, options)
    changes = group is not None and name is not None and varies_within(data[name], group.codes)
    schedule = _schedule(rows, encoder, found, who if changes else None, options["schedule"])

    subjects, once_each, groups = None, False, codes
    if group is not None and who is not None:
        if changes:
            visits = codes_of(data[name])
            once_each = len(pd.unique(group.codes * (visits.max() + 2) + visits)) >= 0.95 * rows.weights.sum()
        clusters = options["subject"] is None and names.names_clusters(group.columns[-1]) and not once_each
        subjects = Subjects(group.columns, group.grouping, who, clusters)
        groups = codes if group.grouping is not None else (*codes, group.codes)
    is_followed = subjects is not None and schedule is not None and changes
    is_followed = is_followed and not subjects.are_clusters and schedule.kind != "staggered"  # type: ignore[union-attr]

    in_time = schedule if schedule is not None and schedule.ordered else None
    series = _series(source[outcome].array.codes.astype(np.int64), who, in_time)
    absorbing = _absorbing(rows, options["absorbing"], series if in_time is not None and once_each else None)
    lagged = lagged_columns(source[[p for p in encoder.predictors if p != name]], outcome, len(rows.levels), series)
    predictors = data[list(dict.fromkeys([*encoder.predictors, *filter(None, [name])]))]
    return Study(
        subjects, name, found.is_time, found.rivals, schedule, bool(is_followed), absorbing, tuple(lagged), predictors,
        rows.used, groups,
    )  # fmt: skip
