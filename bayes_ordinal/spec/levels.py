"""The order of the outcome's levels, and of a factor's."""

from collections.abc import Callable, Sequence
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsort_keygen, natsorted, ns

from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.spec import limits
from bayes_ordinal.spec.visit_labels import time_order

_natural = natsort_keygen(alg=ns.IGNORECASE)
_NUMBERS = ("integer", "floating", "mixed-integer-float")
_TIMES = ("boolean", "date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period")
# A column with more labels than this holds ids, which need not be read as times.
_MOST_VISITS = 1000


def plain(value: Any) -> Any:
    """A level as a Python value. A whole float is an int, as one missing value turns a column of codes into floats."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _key(value: Any) -> str:
    return " ".join(str(plain(value)).split()).casefold()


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


def word_key(value: Any) -> str:
    """Letter case counts only in short codes, such as the genotypes AA, Aa and aa."""
    return key if len(key := _key(value)) > 3 else id_key(value)


def id_key(value: Any) -> str:
    return str(plain(value)).strip()


def merge_spellings(column: pd.Series, key: Callable[[Any], str]) -> tuple[pd.Series, list[str]]:
    """A text column with the commonest of the spellings that share a key, and a note. A Categorical is as declared."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column, []
    commonest: dict[str, Any] = {}
    kept = {value: commonest.setdefault(key(value), value) for value in column.value_counts().index.tolist()}
    if len(commonest) == len(kept):
        return column, []
    merged = [f"{old!r} as {new!r}" for old, new in kept.items() if old != new]
    more = f" and {len(merged) - 8:,} more" * (len(merged) > 8)
    return column.map(kept), [f"In {column.name!r}, spellings were merged: {', '.join(merged[:8])}{more}."]


def is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def rows_of(column: pd.Series, chosen: Any) -> str:
    """Where some values stand, by the DataFrame's index."""
    rows = column.index[np.asarray(chosen)]
    return f"{'row' if len(rows) == 1 else 'rows'} {listing(rows.tolist(), 5)}"


def _is_declared(column: pd.Series) -> bool:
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
        if len(levels) <= _MOST_VISITS and not _is_declared(column):
            order = _by_label(levels)
    elif column.dtype.kind in "biufMm":
        codes, levels = pd.factorize(column, sort=True)
    else:
        codes, levels = pd.factorize(column)
        values = levels.tolist()
        sortable = pd.api.types.infer_dtype(levels) in _NUMBERS + _TIMES
        if len(levels) <= _MOST_VISITS and not sortable:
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
    if _is_declared(column) or levels.inferred_type in _NUMBERS + _TIMES:
        return levels.tolist()
    in_order = _by_label(levels) == tuple(range(len(levels)))
    return levels.tolist() if in_order else None


def _refuse_stray_codes(column: pd.Series, codes: np.ndarray, counts: np.ndarray) -> None:
    """Refuse codes such as 99 or -9, which lie far outside the run of the others and usually mean "missing"."""
    gaps = np.diff(codes) / median_low(np.diff(codes))
    for place in np.argsort(-gaps):
        low_is_main = (
            counts[: place + 1].sum() >= counts[place + 1 :].sum() if min(place, len(gaps) - 1 - place) else place > 0
        )
        main = np.arange(len(codes)) <= place if low_is_main else np.arange(len(codes)) > place
        span = gaps[:place].sum() if low_is_main else gaps[place + 1 :].sum()
        lone_negative = codes[place] < 0 <= codes[place + 1] and not low_is_main and place == 0 and gaps[place] >= 2
        if lone_negative or gaps[place] >= max(4, span / 2):
            stray, kept = [plain(code) for code in codes[~main]], [plain(code) for code in codes[main]]
            raise InputError(
                f"The outcome {column.name!r} holds {listing(stray)} ({rows_of(column, column.isin(stray))}), far from "
                f"its other codes {listing(kept, 12)}. If that means missing, replace it with NaN; "
                "if it is a rating, list every level in levels=."
            )


def _found_levels(column: pd.Series) -> list:
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.ordered:
            return list(column.cat.categories)
        column = column.astype(object)
    column = column.dropna().infer_objects()
    place, found = pd.factorize(column)
    limits.at_most(len(found), limits.CATEGORIES, f"distinct values of the outcome {column.name!r}", _CONTINUOUS)
    if not pd.api.types.is_numeric_dtype(column):
        raise InputError(
            f"The order of the outcome {column.name!r} is not known. Give levels=[...] from lowest to highest. "
            f"The values found are {listing(natsorted(found, key=str), 20)}."
        )
    order = found.argsort()
    codes = found.to_numpy(float)[order]
    if len(codes) > 20 and np.any(codes * 2 % 1):
        raise InputError(f"The outcome {column.name!r} has {len(codes)} distinct fractional values. {_CONTINUOUS}")
    if len(codes) > 2:
        _refuse_stray_codes(column, codes, np.bincount(place)[order])
    return found[order].tolist()


_CONTINUOUS = "It looks continuous: group it into ordered categories, or use a linear mixed model."


def code_outcome(column: pd.Series, declared: Sequence | None) -> tuple[pd.Categorical, list[str]]:
    """The outcome as an ordered Categorical, and notes on the spellings that were merged."""
    if isinstance(declared, str | set | frozenset | dict) or not (declared is None or np.iterable(declared)):
        raise InputError(f"levels= takes a list from lowest to highest, such as ['none', 'mild'], not {declared!r}.")
    levels = [plain(level) for level in (_found_levels(column) if declared is None else declared)]
    limits.at_most(len(levels), limits.CATEGORIES, f"levels of the outcome {column.name!r}", _CONTINUOUS)
    if len(set(map(str, levels))) < len(levels) or any(pd.isna(level) for level in levels):
        raise InputError(f"levels= must name each level once, and no missing value; got {listing(levels, 20)}.")
    codes, values = pd.factorize(column)
    places = match_levels(values, levels)
    outside = np.append(places < 0, False)[codes]
    if outside.any():
        raise InputError(
            f"The outcome {column.name!r} holds {listing(map(plain, values[places < 0]))} "
            f"({rows_of(column, outside)}), "
            f"which is not among the levels {listing(levels, 20)}. Correct it, or add it to levels=."
        )
    merged = [f"{v!r} as {levels[p]!r}" for v, p in zip(values, places, strict=True) if str(plain(v)) != str(levels[p])]
    notes = [f"Spellings of {column.name} were merged: {', '.join(merged)}."] if merged else []
    return pd.Categorical.from_codes(np.append(places, -1)[codes], levels, ordered=True), notes
