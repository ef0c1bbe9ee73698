"""Who was rated at which planned visit, as the Study has them, and whether anyone may have left."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.checks.quarters import MOST_VALUES
from bayes_ordinal.model.spec import Spec


class Attendance(NamedTuple):
    """An entry for each visit at which a subject was rated, by subject and then visit."""

    subject: np.ndarray  # from 0
    visit: np.ndarray
    rating: np.ndarray  # the code of the last one that counts for that visit
    members: np.ndarray  # by row of the source: its subject, or -1. Some may have no rating at all.
    planned: int  # visits for each subject

    @property
    def subjects(self) -> int:
        return int(self.members.max()) + 1

    @property
    def is_complete(self) -> bool:
        return len(self.visit) == self.subjects * self.planned


def attendance(spec: Spec) -> Attendance:
    """A rating counts for the nearest planned visit, even if its row was left out for want of a predictor."""
    subjects, schedule = spec.study.subjects, spec.study.schedule
    assert subjects is not None and schedule is not None
    members, known = np.full(len(subjects.codes), -1), subjects.codes >= 0
    members[known] = pd.factorize(subjects.codes[known])[0]
    ratings, visits, planned = spec.source[spec.outcome].array.codes, schedule.nearest(), len(schedule.visits)
    rows = np.flatnonzero(known & (ratings >= 0) & (visits >= 0))
    rows = rows[np.lexsort((ratings[rows], schedule.times[rows], members[rows]))]
    rows = rows[np.diff(members[rows] * planned + visits[rows], append=-1) != 0]
    return Attendance(members[rows], visits[rows], ratings[rows].astype(int), members, planned)


def is_followed_in_time(spec: Spec) -> bool:
    """Whether the same subjects are rated again and again, at planned visits or not."""
    study = spec.study
    return (
        study.subjects is not None
        and not study.subjects.are_clusters
        and study.time is not None
        and study.varies(study.time)
    )


def may_have_left(spec: Spec) -> bool:
    """Whether those who were rated later may be no fair sample. Without planned visits, that cannot be ruled out."""
    schedule = spec.study.schedule
    if schedule is None or not is_followed_in_time(spec):
        return False
    if not schedule.is_planned or spec.source[spec.outcome].count() > len(np.unique(spec.used)):
        return True
    return not attendance(spec).is_complete


def order_needed(spec: Spec) -> str | None:
    """What to write, if ratings must be taken in turn and their order is unknown. Any order serves complete data."""
    schedule = spec.study.schedule
    if schedule is None or schedule.ordered or not may_have_left(spec):
        return None
    return (
        f"Some visits have no rating, and the labels of {spec.time!r} do not settle which came first. "
        "List them from first to last in schedule=."
    )


def time_caveat(spec: Spec) -> str:
    """A sentence for where dropout could hide, as no time is known and some subjects have fewer ratings; or none."""
    subjects = spec.study.subjects
    if subjects is None or subjects.are_clusters or spec.time is not None:
        return ""
    codes = subjects.codes[spec.used]
    if not np.ptp(np.bincount(codes, spec.weights)[codes]):
        return ""
    return f"If each {subjects.name} was rated in a known order and some stopped early, name that order with time=."


def by_visit(spec: Spec, name: str) -> pd.Categorical | None:
    """By row used, the planned visit that it counts for, if the column is a time whose values stray from those."""
    schedule = spec.study.schedule
    if schedule is None or name != spec.time or name in spec.encoder.factors or not schedule.is_planned:
        return None
    if schedule.kind == "shared" and spec.data[name].nunique() <= MOST_VALUES:
        return None
    times = schedule.times[spec.used]
    if np.isin(times[~np.isnan(times)], schedule.positions).all():
        return None
    return pd.Categorical.from_codes(schedule.nearest(times), list(schedule.visits)).remove_unused_categories()
