"""The order of the outcome's levels, and of a factor's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsort_keygen, ns

from bayes_ordinal import limits
from bayes_ordinal.data.non_answers import non_answers, says_no_answer, stray_codes
from bayes_ordinal.data.notes import Note
from bayes_ordinal.data.spellings import as_text, is_genotype, spelling_key
from bayes_ordinal.data.visit_labels import time_order
from bayes_ordinal.errors import InputError, listing

_natural = natsort_keygen(alg=ns.IGNORECASE)
_NUMBERS = ("integer", "floating", "mixed-integer-float")
_TIMES = ("boolean", "date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period")
# A column with more labels than this holds ids, which need not be read as times.
_MOST_TIME_LABELS = 1000


def plain(value: Any) -> Any:
    """A level as a Python value. A whole float is an int, as one missing value turns a column of codes into floats."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _key(value: Any) -> str:
    label = as_text(plain(value))
    key = spelling_key(label)
    return label if is_genotype(key) else key


def match_levels(values: Sequence, levels: Sequence) -> np.ndarray:
    """Each value's place among the levels, or -1. Failing an exact match, case, spaces and type do not count."""
    exact = {str(plain(level)): place for place, level in enumerate(levels)}
    places = [exact.get(str(plain(value)), -1) for value in values]
    if -1 in places:
        loose: dict[str, int] = {}
        for place, level in enumerate(levels):
            loose[_key(level)] = -1 if _key(level) in loose else place
        places = [loose.get(_key(value), -1) if p < 0 else p for value, p in zip(values, places, strict=True)]
    return np.array(places, int)


def median_cut(counts: np.ndarray) -> int:
    """From the ratings by level, the place of the cut that most nearly halves them."""
    return int(np.argmin(abs(np.cumsum(counts)[:-1] - counts.sum() / 2)))


def is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def rows_of(column: pd.Series, chosen: Any) -> str:
    """Where some values stand, by the DataFrame's index."""
    rows = column.index[np.asarray(chosen)]
    return f"{'row' if len(rows) == 1 else 'rows'} {listing(rows.tolist(), 5)}"


def is_declared(column: pd.Series) -> bool:
    """Whether someone chose a Categorical's order. `astype("category")` and R's `factor` only sort the text."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return False
    levels = column.dtype.categories
    if column.dtype.ordered or levels.inferred_type != "string":
        return True
    return not (levels.is_monotonic_increasing or levels.str.casefold().is_monotonic_increasing)


def _by_label(levels: pd.Index) -> tuple[int, ...] | None:
    return time_order(tuple(str(plain(level)) for level in levels.tolist()))


def as_factor(column: pd.Series) -> pd.Categorical:
    """The column with the levels that it holds: as declared, else in order of time, else in natural order."""
    order: Sequence[int] | None = None
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.array.codes, column.array.categories
        held = np.bincount(codes[codes >= 0], minlength=len(levels)) > 0
        if not held.all():
            codes, levels = np.append(held.cumsum() - 1, -1)[codes], levels[held]
        if len(levels) <= _MOST_TIME_LABELS and not is_declared(column):
            order = _by_label(levels)
    elif column.dtype.kind in "biufMm":
        codes, levels = pd.factorize(column, sort=True)
    else:
        codes, levels = pd.factorize(column)
        values = levels.tolist()
        sortable = pd.api.types.infer_dtype(levels) in _NUMBERS + _TIMES
        if len(levels) <= _MOST_TIME_LABELS and not sortable:
            order = _by_label(levels)
        if order is None:
            keys = values if sortable else [_natural(str(value)) for value in values]
            order = sorted(range(len(keys)), key=keys.__getitem__)
    if order is not None:
        codes, levels = np.append(np.argsort(order), -1)[codes], levels[np.array(order, int)]
    if levels.dtype != "str" and (levels.dtype.kind not in "iMm" or not isinstance(levels.dtype, np.dtype)):
        levels = pd.Index([plain(level) for level in levels], tupleize_cols=False)
    return pd.Categorical.from_codes(codes, levels, validate=False)


def visit_order(column: pd.Series) -> list | None:
    """The column's distinct values in order of time, or None if neither its type nor its labels settle that."""
    levels = as_factor(column).categories
    if is_declared(column) or levels.inferred_type in _NUMBERS + _TIMES:
        return levels.tolist()
    in_order = _by_label(levels) == tuple(range(len(levels)))
    return levels.tolist() if in_order else None


_CONTINUOUS = "It looks continuous: group it into ordered categories, or use a linear mixed model."
_MAKE_MISSING = "replace it with NaN, or list it in missing= when reading the file"


def _ordered_levels(column: pd.Series, notes: list[Note]) -> list:
    levels = column.cat.categories.tolist()
    if not (suspects := non_answers(levels)):
        return levels
    if (rows := column.isin(suspects)).any():
        raise InputError(
            f"The outcome {column.name!r} holds {listing(column[rows].unique().tolist())} ({rows_of(column, rows)}), "
            f"which may stand for no answer. If so, {_MAKE_MISSING}; if it is a rating, list every level in levels=."
        )
    notes.append(Note("unused non-answer", column.name, labels=suspects))
    return [level for level in levels if level not in suspects]


def _unknown_order(column: pd.Series) -> InputError:
    found = as_factor(column).categories.tolist()
    if isinstance(column.dtype, pd.CategoricalDtype):
        suspects = non_answers(found)
    else:
        suspects = [value for value in found if isinstance(value, str) and says_no_answer(value)]
    advice = f" If {listing(suspects)} stands for no answer, {_MAKE_MISSING}." if suspects else ""
    return InputError(
        f"The order of the outcome {column.name!r} is not known. Give levels=[...] from lowest to highest. "
        f"The values found are {listing(found, 20)}.{advice}"
    )


def _found_levels(given: pd.Series, notes: list[Note]) -> list:
    column = given
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.ordered:
            return _ordered_levels(column, notes)
        column = column.astype(object)
    column = column.dropna().infer_objects()
    place, found = pd.factorize(column)
    limits.at_most(len(found), limits.CATEGORIES, f"distinct values of the outcome {column.name!r}", _CONTINUOUS)
    if not pd.api.types.is_numeric_dtype(column):
        raise _unknown_order(given)
    order = found.argsort()
    codes = found.to_numpy(float)[order]
    if len(codes) > 20 and np.any(codes * 2 % 1):
        raise InputError(f"The outcome {column.name!r} has {len(codes)} distinct fractional values. {_CONTINUOUS}")
    if (apart := stray_codes(codes, np.bincount(place)[order])).any():
        stray, kept = [plain(code) for code in codes[apart]], [plain(code) for code in codes[~apart]]
        raise InputError(
            f"The outcome {column.name!r} holds {listing(stray)} ({rows_of(column, column.isin(stray))}), far from "
            f"its other codes {listing(kept, 12)}. If it is a code for no answer, {_MAKE_MISSING}; "
            "if it is a rating, list every level in levels=."
        )
    return found[order].tolist()


def code_outcome(column: pd.Series, declared: Sequence | None) -> tuple[pd.Categorical, list[Note]]:
    """The outcome as an ordered Categorical, and notes on what was merged or left out."""
    notes: list[Note] = []
    if isinstance(declared, str | set | frozenset | dict) or not (declared is None or np.iterable(declared)):
        raise InputError(f"levels= takes a list from lowest to highest, such as ['none', 'mild'], not {declared!r}.")
    levels = [plain(level) for level in (_found_levels(column, notes) if declared is None else declared)]
    limits.at_most(len(levels), limits.CATEGORIES, f"levels of the outcome {column.name!r}", _CONTINUOUS)
    if len(set(map(str, levels))) < len(levels) or any(pd.isna(level) for level in levels):
        raise InputError(f"levels= must name each level once, and no missing value; got {listing(levels, 20)}.")
    codes, values = pd.factorize(column)
    places = match_levels(values, levels)
    outside = np.append(places < 0, False)[codes]
    if outside.any():
        raise InputError(
            f"The outcome {column.name!r} holds {listing(map(plain, values[places < 0]))} "
            f"({rows_of(column, outside)}), which is not among the levels {listing(levels, 20)}. "
            f"Correct it, or add it to levels=. If it stands for no answer, {_MAKE_MISSING}."
        )
    merged = [f"{v!r} as {levels[p]!r}" for v, p in zip(values, places, strict=True) if str(plain(v)) != str(levels[p])]
    if merged:
        notes.append(Note("merged", column.name, merges=", ".join(merged)))
    return pd.Categorical.from_codes(np.append(places, -1)[codes], levels, ordered=True), notes
