"""The reference population: the rows that probabilities and contrasts average over."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.data.levels import match_levels
from bayes_ordinal.data.partitions import codes_of, combined, first_rows, varies_within
from bayes_ordinal.data.study.schedule import Schedule
from bayes_ordinal.data.table import select, whole_numbers
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.estimands.population.derived import with_derived_columns
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import every_visit, group_count, visit_list


@dataclass(frozen=True)
class Population:
    """Rows, how many each stands for, and their name in a sentence."""

    frame: pd.DataFrame
    weights: np.ndarray
    name: str
    notes: tuple[str, ...] = ()


class _Rows(NamedTuple):
    """In order of subject and then time."""

    frame: pd.DataFrame
    who: np.ndarray  # from 0
    times: np.ndarray
    weights: np.ndarray
    copies: np.ndarray  # by subject


def _count_columns(spec: Spec) -> dict[str, str]:
    return {key: spec.options[key] for key in ("weights", "group_weights") if spec.options[key] is not None}


def _counts(frame: pd.DataFrame, columns: dict[str, str]) -> np.ndarray:
    return np.prod([np.ones(len(frame)), *(whole_numbers(frame[name], key) for key, name in columns.items())], axis=0)


def columns_of(table: Any) -> Sequence[str]:
    """The names in a pandas, Polars or Arrow table."""
    return getattr(table, "column_names", getattr(table, "columns", ()))


def given_rows(spec: Spec, newdata: Any, columns: Sequence[str]) -> Population:
    """`newdata`, with the model's weights if it has their columns."""
    counted = {key: name for key, name in _count_columns(spec).items() if name in columns_of(newdata)}
    frame = select(newdata, [*columns, *counted.values()], "newdata")
    weights = _counts(frame, counted)
    if np.isnan(weights).any() or not weights.any():
        raise InputError(f"The weights in newdata ({', '.join(counted.values())}) are missing or all 0. Correct them.")
    weighted = f", weighted by {' and '.join(counted.values())}" if counted else ""
    return Population(frame, weights, f"the {len(frame):,} {'row' if len(frame) == 1 else 'rows'} of newdata{weighted}")


def _extrapolates(spec: Spec, name: str, values: pd.Series) -> bool:
    """Whether the formula can be computed at a predictor's extremes. A B-spline, for one, ends with the fitted rows."""
    ends = values.dropna().agg(["min", "max"]).to_numpy()
    if spec.data[name].min() <= ends[0] and ends[1] <= spec.data[name].max():
        return True
    try:
        spec.encoder.design(spec.data.iloc[[0, 0]].assign(**{name: ends}))
    except InputError:
        return False
    return True


def _predictable(spec: Spec, frame: pd.DataFrame, ids: Sequence[str]) -> np.ndarray:
    """The rows for which the fit can give a probability. All that it used are among them."""
    keep = np.ones(len(frame), bool)
    for name in frame.columns.intersection(spec.encoder.predictors):
        if name in spec.encoder.factors:
            codes, values = pd.factorize(frame[name])
            keep &= np.append(match_levels(values, spec.encoder.factors[name]) >= 0, False)[codes]
        elif len(spec.source) > len(spec.y) and not _extrapolates(spec, name, frame[name]):
            keep &= frame[name].between(spec.data[name].min(), spec.data[name].max()).to_numpy(bool, na_value=False)
        else:
            keep &= frame[name].notna().to_numpy()
    for group in spec.groupings if ids else ():
        keep &= group.codes(frame) >= 0
    return keep


def _subject_rows(spec: Spec, columns: list[str], ids: Sequence[str]) -> tuple[_Rows, tuple[str, ...]]:
    """The subjects' rows, rated or not, in order of time, and a note on any subjects who cannot be predicted.

    A missing value is the subject's latest earlier one, or else their first.
    """
    study, counted = spec.study, _count_columns(spec)
    assert study.subjects is not None
    codes, weights = study.subjects.codes, _counts(spec.source, counted)
    times = study.schedule.times if study.schedule is not None and study.is_followed else np.zeros(len(codes))
    places = np.flatnonzero(codes >= 0)
    places = places[np.lexsort((times[places], codes[places]))]
    frame, who = spec.source[columns].iloc[places], codes[places]
    if gaps := [name for name in columns if frame[name].hasnans]:
        frame[gaps] = frame[gaps].groupby(who).ffill().groupby(who).bfill()
    keep = _predictable(spec, frame, ids) & (weights[places] > 0)
    notes = []
    if lacking := len(np.unique(who)) - len(np.unique(who[keep])):
        reason = "a predictor is missing or beyond the fit" + (", or they have no rating" if ids else "")
        notes.append(f"The reference population lacks {group_count(lacking, study.subjects.name)}: {reason}.")
    places, who = places[keep], pd.factorize(who[keep])[0]
    copies = np.ones(len(who))
    if "group_weights" in counted and study.subjects.grouping == spec.unit:
        copies = spec.source[counted["group_weights"]].to_numpy(float, na_value=np.nan)[places]
    return _Rows(frame[keep], who, times[places], weights[places], copies[first_rows(who)]), tuple(notes)


def _chosen_times(schedule: Schedule, who: np.ndarray, times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """By subject and wanted time, which of the subject's times stands for it: that visit's, else the latest earlier.

    `who` and `times` list each subject's distinct times in order. A subject with no earlier one gives their first.
    """
    axis = np.unique(np.concatenate([times, wanted]))
    subjects = np.arange(who[-1] + 1)[:, None]
    first, last = np.searchsorted(who, subjects), np.searchsorted(who, subjects, "right") - 1
    keys = who * len(axis) + np.searchsorted(axis, times)
    after = np.searchsorted(keys, subjects * len(axis) + np.searchsorted(axis, wanted), "right")
    before, after = (after - 1).clip(first, last), after.clip(first, last)
    visits, visit = schedule.nearest(times), schedule.nearest(wanted)
    nearer = (visits[before] != visit) | (abs(times[after] - wanted) < abs(times[before] - wanted))
    return np.where((visits[after] == visit) & nearer, after, before)


def _at_every_visit(spec: Spec, rows: _Rows, visits: list) -> tuple[pd.DataFrame, np.ndarray]:
    study = spec.study
    assert study.schedule is not None
    wanted, mend = study.schedule.position(visits), "Set the visits of interest with at=, or pass newdata."
    limits.at_most(len(rows.copies) * len(visits), limits.ROWS, "pairs of a subject and a visit", mend)
    varying = [name for name in rows.frame if varies_within(rows.frame[name], rows.who)]
    # Rows of one subject at one time, such as those of several items, share that subject's weight.
    starts = first_rows(combined(rows.who, codes_of(rows.times)) if varying else rows.who)
    starts.sort()
    sizes = np.diff(starts, append=len(rows.who)) if varying else np.ones(len(starts), int)
    chosen = _chosen_times(study.schedule, rows.who[starts], rows.times[starts], wanted).ravel()
    limits.at_most(int(sizes[chosen].sum()), limits.ROWS, "rows for all subjects at all visits", mend)
    pair = np.repeat(np.arange(len(chosen)), sizes[chosen])
    taken = np.arange(len(pair)) + (starts[chosen] - np.cumsum(sizes[chosen]) + sizes[chosen])[pair]
    parts = rows.frame.iloc[taken], study.at(visits).iloc[pair % len(visits)]
    frame = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)

    carried = rows.times[taken] != wanted[pair % len(visits)]
    if (varying := [name for name in varying if name in spec.encoder.predictors]) and carried.any():
        if study.is_time and not study.schedule.ordered:
            raise InputError(
                f"A missed visit keeps the subject's last value of {listing(varying)}, but the labels of "
                f"{study.time!r} do not say which visit came last. List them in order with schedule=: "
                f"{listing(study.visits, 20)}."
            )
        frame = with_derived_columns(spec, frame, varying, carried)
    weights = rows.weights[taken]
    return frame, weights / np.bincount(pair, weights)[pair] * rows.copies[rows.who[taken]]


def _when(spec: Spec) -> str:
    study = spec.study
    assert study.schedule is not None and study.occasion is not None
    if len(study.visits) == study.predictors[study.occasion].nunique():
        return every_visit(study.occasion)
    return f"{study.occasion} {visit_list(spec)}"


def _data_rows(spec: Spec, ids: Sequence[str]) -> Population:
    weights = _counts(spec.source, _count_columns(spec))
    keep = _predictable(spec, spec.source, ids) & (weights > 0)
    name, notes = f"the data's {int(weights[keep].sum()):,} rows", []
    if (unrated := int(keep.sum()) - len(spec.y)) > 0:
        name += f" ({unrated:,} of them not fitted)"
    if (clusters := spec.study.subjects) is not None:
        name += f", in {group_count(len(np.unique(clusters.codes[keep & (clusters.codes >= 0)])), clusters.name)}"
    elif spec.time is not None:
        notes.append(
            "If the same people were rated again, name them with subject=, so that those who left still count."
        )
    return Population(spec.source[keep], weights[keep], name, tuple(notes))


def reference_population(spec: Spec, by: Sequence[str], ids: Sequence[str], visits: list | None = None) -> Population:
    """Every subject at every planned visit, each counting equally. Where nobody is followed, the data's rows.

    `ids` are the group columns whose own effects are wanted, and `visits` take the place of the planned ones.
    """
    study, columns = spec.study, list(dict.fromkeys([*spec.encoder.predictors, *by, *ids]))
    if study.subjects is None or study.subjects.are_clusters:
        return _data_rows(spec, ids)
    unsettled = [] if study.is_followed else [name for name in by if name in study.rivals]
    if unsettled and np.ptp(np.bincount(study.subjects.codes[spec.used], spec.weights)):
        raise InputError(
            f"{unsettled[0]!r} may be the time, and subjects have unequal numbers of ratings: split by it, the answer "
            f"would be for those who stayed. Name the time column with time=, or set {unsettled[0]!r} with at=."
        )
    timed = study.timed if study.is_followed else []
    rows, notes = _subject_rows(spec, [name for name in columns if name not in timed], ids)
    everyone = f"all {group_count(rows.copies.sum(), study.subjects.name)}"
    if study.is_followed:
        frame, weights = _at_every_visit(spec, rows, visits or study.visits)
        when = "" if visits else f" at {_when(spec)}"
        return Population(frame, weights, f"{everyone}{when}, whether rated or not", notes)
    if any(map(study.varies, spec.encoder.predictors)):
        everyone += ", each counting equally, over their own rows"
    shares = rows.weights / np.bincount(rows.who, rows.weights)[rows.who]
    return Population(rows.frame, shares * rows.copies[rows.who], everyone, notes)
