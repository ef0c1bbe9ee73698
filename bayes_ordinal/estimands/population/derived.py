"""Columns that are functions of other predictors. The model cannot know that they move together."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import is_numeric
from bayes_ordinal.data.partitions import codes_of, varies_within
from bayes_ordinal.errors import UnanswerableError
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import quoted

# With up to so many predictors every pair is tried; with more, only the pairs that hold a moved one.
_ALL_PAIRS = 10
# A column with no more values than this can be a treatment that the design assigns.
_MOST_TREATMENTS = 6


class Derived(NamedTuple):
    column: str
    arguments: tuple[str, ...]


def _derived(spec: Spec, moved: Collection[str]) -> Iterator[Derived]:
    """Each that involves a moved column is among them."""
    study = spec.study
    names = study.functions.names
    pairs = [pair for pair in combinations(names, 2) if len(names) <= _ALL_PAIRS or not set(pair).isdisjoint(moved)]
    for arguments in [*((name,) for name in names), *pairs]:
        for column in study.functions.of(*arguments):
            # The time derives from nothing. Nor does a subject's own constant, such as a crossover's sequence, derive
            # from what changes.
            is_constant = not study.varies(column) and any(map(study.varies, arguments))
            if column != study.occasion and not is_constant:
                yield Derived(column, arguments)


def _is_assigned(spec: Spec, derived: Derived) -> bool:
    """Whether it is a treatment that a subject's arm or sequence assigns for each visit."""
    study = spec.study
    timed = [name in study.timed for name in derived.arguments]
    varying = [study.varies(name) for name in derived.arguments]
    return (
        sorted(timed) == [False, True] and timed == varying and spec.data[derived.column].nunique() <= _MOST_TREATMENTS
    )


def _is_carry_over(spec: Spec, derived: Derived) -> bool:
    """Whether it tells the treatment of the period before, which stays as it was when this period's changes."""
    study = spec.study
    treatments = [name for name in derived.arguments if name not in study.timed]
    if len(derived.arguments) - len(treatments) != 1 or not treatments or _is_product(spec.data, derived):
        return False
    if study.subjects is None or study.schedule is None or not study.varies(treatments[0]):
        return False
    who, times = study.subjects.codes[study.rows], study.schedule.times[study.rows]
    treatment, values = (codes_of(study.predictors[name]) for name in (treatments[0], derived.column))
    # Periods coded as a contrast may run backwards.
    for turns in (times, -times):
        order = np.lexsort((turns, who))
        follows = np.diff(who[order]) == 0
        starts_alike = np.ptp(values[turns == np.nanmin(turns)]) == 0
        if starts_alike and not varies_within(values[order][1:][follows], treatment[order][:-1][follows]):
            return True
    return False


def _left_behind(spec: Spec, derived: Derived, moved: Collection[str], stated: Collection[str]) -> bool:
    column, arguments, study = derived.column, derived.arguments, spec.study
    if {column, *arguments}.isdisjoint(moved) or {column, *arguments} <= set(stated) or _is_carry_over(spec, derived):
        return False
    if column in moved:
        return not (_is_assigned(spec, derived) or {column, *arguments} <= set(study.timed))
    if _is_assigned(spec, derived):
        time, sequence = sorted(arguments, key=lambda name: name not in study.timed)
        # In a crossover the period can move by itself: the sequence then follows from it and the treatment.
        return column not in stated and (sequence in moved or sequence not in study.functions.of(column, time))
    return True


def _is_product(data: pd.DataFrame, derived: Derived) -> bool:
    names = [derived.column, *derived.arguments]
    if not all(is_numeric(data[name]) or data[name].dtype == bool for name in names):
        return False
    values, *factors = (data[name].to_numpy(float) for name in names)
    return bool(abs(factors[0] * factors[-1] - values).max() <= 0.01 * values.std())


def _refusal(spec: Spec, derived: Derived) -> UnanswerableError:
    old, (a, *others) = quoted(derived.column), map(quoted, derived.arguments)
    b, is_product = others[0] if others else a, _is_product(spec.data, derived)
    what = f"the product {a} * {b}" if is_product else f"a function of {' and '.join([a, *others])}"
    new = f"{a}:{b}" if others else f"I({a}**2)"
    formula = new.join(re.split(rf"(?<![\w.]){re.escape(old)}(?![\w.])", spec.formula))
    formula = f"{a} * {b}".join(re.split(r"\s*\+\s*".join(map(re.escape, (a, b, new))), formula))
    if is_product or (others and not any(is_numeric(spec.data[name]) for name in derived.arguments)):
        mend = f"Put it in the formula and fit again: {formula}"
    elif others:
        mend = (
            f"Write whichever of the three you computed as a term in the other two, such as {a} * {b} or I(x / z**2)."
        )
    else:
        mend = f"Compute it in the formula, in place of {old}: as I(({a} - 50)**2), say, log({a}) or I({a} > 50)."
    return UnanswerableError(
        f"The column {derived.column!r} is {what}, but the model does not know it: moving one of them alone would give "
        f"a wrong effect. {mend}"
    )


def refuse_derived(spec: Spec, moved: Collection[str], stated: Collection[str] = ()) -> None:
    """Refuse to move a column without its functions, or a function alone, unless all of them are `stated`."""
    if not moved or len(spec.study.predictors.columns) < 2:
        return
    if found := [derived for derived in _derived(spec, moved) if _left_behind(spec, derived, moved, stated)]:
        # A product also tells its factors, so it comes first; after that, the column that was listed last.
        order = spec.study.functions.names.index
        raise _refusal(spec, max(found, key=lambda one: (_is_product(spec.data, one), order(one.column))))


def with_derived_columns(spec: Spec, frame: pd.DataFrame, varying: Sequence[str], carried: np.ndarray) -> pd.DataFrame:
    """In rows `carried` to another time, a function of time takes the value that like rows of the data have there."""
    timed = spec.study.timed
    for derived in _derived(spec, timed):
        if derived.column in varying and not set(derived.arguments).isdisjoint(timed):
            keys = list(derived.arguments)
            known = spec.data.drop_duplicates(keys)
            places = pd.MultiIndex.from_frame(known[keys]).get_indexer(pd.MultiIndex.from_frame(frame[keys][carried]))
            if (places < 0).any():
                raise _refusal(spec, derived)
            frame.loc[carried, derived.column] = known[derived.column].array[places]
    return frame
