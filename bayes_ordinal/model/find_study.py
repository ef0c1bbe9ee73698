"""Work out a Study from the data and from `subject=`, `time=`, `schedule=` and `absorbing=`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import match_levels, plain
from bayes_ordinal.data.partitions import codes_of, varies_within
from bayes_ordinal.data.rows import Rows
from bayes_ordinal.data.study import names
from bayes_ordinal.data.study.history import Series, absorbing_codes, lagged_columns, leavers, moves_both_ways
from bayes_ordinal.data.study.schedule import Schedule, column_holding, find_schedule
from bayes_ordinal.data.study.study import Study, Subjects
from bayes_ordinal.data.study.time import Occasion, find_occasion
from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.model.design import Encoder, group_ids

# The most ratings that one person is taken to have, where nothing tells them apart.
_MOST_UNTIMED = 12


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


def _visits_before_dates(found: Occasion, group: _Candidate | None, data: pd.DataFrame, encoder: Encoder) -> Occasion:
    """A time that is not in the formula and that subjects do not share, such as the date, yields to their visits."""
    if group is None or found.column is None or found.column in encoder.predictors or data[found.column].hasnans:
        return found
    visits = find_occasion(data[encoder.predictors], group.codes, ())
    if not visits.is_time or data[found.column].nunique() <= data[visits.column].nunique():
        return found
    rows = np.arange(len(data))
    schedule = find_schedule(data[found.column], None, rows, group.codes, is_factor=False, is_time=True)
    return visits if schedule.kind == "staggered" else found


def _once_each(time: pd.Series, subjects: np.ndarray, weights: np.ndarray) -> bool:
    """Whether nearly every subject has one rating at a time."""
    visits = codes_of(time)
    return len(pd.unique(subjects * (visits.max() + 2) + visits)) >= 0.95 * weights.sum()


def _are_clusters(group: _Candidate, predictors: pd.DataFrame, rows: Rows, in_time: bool) -> bool:
    """Whether a group's rows are different people. Failing a name, a few alike rows are taken for one person's."""
    if names.names_clusters(group.columns[-1]):
        return True
    if in_time or names.names_people(group.columns[-1]):
        return False
    varying = any(varies_within(column, group.codes) for _, column in predictors.items())
    return varying or int(np.bincount(group.codes, rows.weights).max()) > _MOST_UNTIMED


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
    if schedule is None:
        turns = np.arange(len(rows)) - np.searchsorted(who[rows], who[rows])
        return Series(rows, ratings[rows], has_next, has_next, turns < turns.max())
    if not schedule.is_planned:
        return Series(rows, ratings[rows], has_next, has_next, times[rows] < np.quantile(times[rows], 0.8))
    visits = schedule.nearest(times[rows])
    adjacent = has_next & (np.append(np.diff(visits), 0) <= 1)
    return Series(rows, ratings[rows], has_next, adjacent, visits < len(schedule.visits) - 1)


def _declared_absorbing(rows: Rows, given: Any, series: Series | None) -> tuple:
    values = list(given) if pd.api.types.is_list_like(given) else [given]
    places = match_levels(values, rows.levels)
    if (places < 0).any():
        raise unknown("level of the outcome for absorbing= named", plain(values[places.argmin()]), rows.levels)
    codes = sorted(set(places.tolist()))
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
    if given is not None and name in encoder.predictors and name not in encoder.factors:
        try:
            encoder.design(
                rows.source.iloc[np.repeat(rows.used[0], len(schedule.visits))].assign(**{name: schedule.visits})
            )
        except InputError as error:
            raise InputError(
                f"The formula cannot be computed at every visit of schedule=; the data's {name!r} runs from "
                f"{rows.source[name].min():g} to {rows.source[name].max():g}. Keep the visits within that. {error}"
            ) from None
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
    if options["schedule"] is None:
        found = _visits_before_dates(found, group, data, encoder)
    name, who = found.column, None if group is None else _source_codes(group, rows, options)
    changes = group is not None and name is not None and varies_within(data[name], group.codes)
    schedule = _schedule(rows, encoder, found, who if changes else None, options["schedule"])

    subjects, groups = None, codes
    once_each = group is not None and changes and _once_each(data[name], group.codes, rows.weights)
    if group is not None and who is not None:
        clusters = (
            options["subject"] is None
            and not once_each
            and _are_clusters(group, data[encoder.predictors], rows, changes)
        )
        subjects = Subjects(group.columns, group.grouping, who, clusters)
        groups = codes if group.grouping is not None else (*codes, group.codes)
    is_followed = changes and subjects is not None and not subjects.are_clusters
    is_followed = is_followed and schedule is not None and schedule.kind != "staggered"

    in_time = schedule if schedule is not None and schedule.ordered else None
    series = _series(source[outcome].array.codes.astype(np.int64), who, in_time)
    if options["absorbing"] is not None:
        absorbing = _declared_absorbing(rows, options["absorbing"], series if in_time and once_each else None)
    elif (in_time and once_each) or (
        name is None and subjects and not subjects.are_clusters and moves_both_ways(series)
    ):
        absorbing = tuple(rows.levels[code] for code in absorbing_codes(series, len(rows.levels)))
    else:
        absorbing = ()
    repeated = group is not None or name is not None or bool(found.rivals)
    others = source[[p for p in encoder.predictors if p != name]]
    lagged = lagged_columns(others, outcome, len(rows.levels), series, repeated)
    predictors = data[list(dict.fromkeys([*encoder.predictors, *filter(None, [name])]))]
    return Study(
        subjects, name, found.is_time, found.rivals, schedule, bool(is_followed), absorbing, tuple(lagged), predictors,
        rows.used, groups,
    )  # fmt: skip
