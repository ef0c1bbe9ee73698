"""Find the time column among the predictors."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.data.levels import as_factor, is_numeric, visit_order
from bayes_ordinal.data.partitions import codes_of, varies_within
from bayes_ordinal.data.study import names
from bayes_ordinal.data.study.schedule import are_shared

# Duplicated rows and slips of the pen leave a pattern standing if it holds in this share of the rows.
_MOSTLY = 0.95
# Fewer steps than this, or fewer subjects who miss a visit, can fall into order by chance.
_FEWEST_STEPS, _FEWEST_LEAVERS = 20, 8
_ROWS_TO_LOOK_AT = 20_000


class _Evidence(IntEnum):
    NONE = 0
    PATTERN = 1  # it rises along each subject's rows, or those who miss one value miss all later ones
    HINTED_PATTERN = 2
    NAMED = 3
    NAMED_VISITS = 4


class Occasion(NamedTuple):
    """The column that tells a subject's ratings apart. `rivals` may be time, where the data do not settle it."""

    column: str | None = None
    is_time: bool = False
    rivals: tuple[str, ...] = ()


def _once_each(column: pd.Series, subjects: np.ndarray) -> bool:
    codes = codes_of(column)
    return len(pd.unique(subjects * (codes.max() + 1) + codes)) >= _MOSTLY * len(codes)


def _is_shared(column: pd.Series, subjects: np.ndarray) -> bool:
    """Whether subjects are rated at the same values, once at each."""
    if not _once_each(column, subjects):
        return False
    if is_numeric(column):
        return are_shared(column.to_numpy(float), subjects)
    return 2 * int(np.bincount(codes_of(column)).max()) >= len(pd.unique(subjects))


def _rises(column: pd.Series, subjects: np.ndarray) -> bool:
    if not is_numeric(column):
        return False
    order = np.argsort(subjects, kind="stable")
    steps = np.diff(column.to_numpy(float)[order])[np.diff(subjects[order]) == 0]
    return len(steps) >= _FEWEST_STEPS and bool((steps > 0).mean() >= _MOSTLY)


def _loses_subjects(column: pd.Series, subjects: np.ndarray) -> bool:
    if visit_order(column) is None:
        return False
    visits = pd.Series(as_factor(column).codes).groupby(subjects).agg(["max", "nunique"])
    incomplete = visits[visits["nunique"] <= visits["max"].max()]
    return len(incomplete) >= _FEWEST_LEAVERS and (incomplete["nunique"] == incomplete["max"] + 1).mean() >= 0.9


def _has_time_labels(column: pd.Series) -> bool:
    if column.dtype.kind in "Mm":
        return True
    return not is_numeric(column) and names.labels_time(column.unique()[: limits.VISITS])


def _evidence(name: str, column: pd.Series, subjects: np.ndarray) -> _Evidence:
    named, hinted = names.names_time(name) or _has_time_labels(column), names.hints_at_time(name)
    if _is_shared(column, subjects):
        if named or hinted:
            return _Evidence.NAMED_VISITS
        leaving = not names.denies_time(name) and _loses_subjects(column, subjects)
        return _Evidence.PATTERN if leaving else _Evidence.NONE
    if named:
        return _Evidence.NAMED
    if names.denies_time(name) or not _rises(column, subjects):
        return _Evidence.NONE
    return _Evidence.HINTED_PATTERN if hinted else _Evidence.PATTERN


def _distinct(rows: pd.DataFrame, candidates: list[str]) -> list[str]:
    """Without those that merely recode another, as the square root of the week does. The plainest name stays."""
    kept: list[str] = []
    for name in sorted(candidates, key=lambda name: (-rows[name].nunique(), not names.names_time(name), len(name))):
        if not any(_recodes(rows[name], rows[other]) for other in kept):
            kept.append(name)
    return [name for name in candidates if name in kept]


def _recodes(column: pd.Series, other: pd.Series) -> bool:
    if is_numeric(column) and is_numeric(other) and other.nunique() > limits.VISITS:
        # Among values that never repeat, anything would pass for a function.
        steps = np.diff(column.to_numpy(float)[np.lexsort((column, other))])
        return bool((steps >= 0).all())
    return not varies_within(column, codes_of(other))


def _go_together(visit: pd.Series, time: pd.Series, subjects: np.ndarray) -> bool:
    """Whether each subject passes through the visits in the order of the time, whatever the visits' labels."""
    codes, when = codes_of(visit), as_factor(time).codes.astype(np.int64)
    ranks = (np.bincount(codes, when) / np.bincount(codes))[codes]
    order = np.lexsort((when, subjects))
    steps = np.diff(ranks[order])[(np.diff(subjects[order]) == 0) & (np.diff(when[order]) > 0)]
    return len(steps) > 0 and 2 * (codes.max() + 1) <= len(codes) and bool((steps > 0).mean() >= 0.9)


def _named_time(rows: pd.DataFrame, named: list[str], varying: list[str], subjects: np.ndarray) -> Occasion:
    """Of a visit and its actual day, the visit is the time. A name alone does not outweigh a column of visits."""
    found = _distinct(rows, named) if len(named) > 1 else named
    first = min(found, key=lambda name: rows[name].nunique())
    if not all(_go_together(rows[first], rows[name], subjects) for name in found if name != first):
        return Occasion(rivals=tuple(found))
    others = [name for name in varying if name not in named and not names.denies_time(name)]
    shared = [name for name in others if _is_shared(rows[name], subjects)]
    if len(shared) != 1 or _is_shared(rows[first], subjects) or not _once_each(rows[first], subjects):
        return Occasion(first, True)
    if _go_together(rows[shared[0]], rows[first], subjects):
        return Occasion(shared[0], True)
    return Occasion(shared[0], _loses_subjects(rows[shared[0]], subjects), (first,))


def _without_subjects(rows: pd.DataFrame) -> Occasion:
    found = _distinct(rows, [name for name in rows if names.names_time(name) or _has_time_labels(rows[name])])
    return Occasion(found[0], True) if len(found) == 1 else Occasion(rivals=tuple(found))


def find_occasion(rows: pd.DataFrame, subjects: np.ndarray | None, others: Sequence[np.ndarray]) -> Occasion:
    """`rows` has the predictors, and `others` the codes of the other groupings."""
    if subjects is None:
        return _without_subjects(rows)
    if len(rows) > _ROWS_TO_LOOK_AT:
        some = subjects % min(len(rows) // _ROWS_TO_LOOK_AT, subjects.max() // 20 + 1) == 0
        rows, subjects, others = rows[some], subjects[some], [codes[some] for codes in others]
    varying = [name for name in rows if varies_within(rows[name], subjects)]
    evidence = {name: _evidence(name, rows[name], subjects) for name in varying}
    best = max(evidence.values(), default=_Evidence.NONE)
    if best >= _Evidence.HINTED_PATTERN:
        return _named_time(rows, [name for name in varying if evidence[name] == best], varying, subjects)

    shared = _distinct(rows, [name for name in varying if _is_shared(rows[name], subjects)])
    found = _distinct(rows, [name for name in varying if evidence[name]])
    # A running total rises too, so beside a column of shared occasions a pattern counts only in that column.
    if len(found) == 1 and (not shared or found[0] in shared):
        return Occasion(found[0], True)
    if len(shared) == 1:
        return Occasion(shared[0])
    measured = [
        name
        for name in varying
        if is_numeric(rows[name])
        and not names.denies_time(name)
        and _once_each(rows[name], subjects)
        and all(varies_within(rows[name], codes) for codes in others)
    ]
    return Occasion(rivals=tuple(dict.fromkeys(found + measured)))
