"""Arithmetic, logic and comparisons, with R's meaning."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import match_levels
from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.model.formula.values import Labelled, Memory, is_number, label, numbers, texts


def _not(a: np.ndarray) -> np.ndarray:
    return 1 - abs(np.sign(a))


def _and(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """False and undefined is false."""
    return np.where((a == 0) | (b == 0), 0.0, abs(np.sign(a) * np.sign(b)))


def _or(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _not(_and(_not(a), _not(b)))


UNARY: dict[type, Callable] = {ast.UAdd: np.positive, ast.USub: np.negative, ast.Invert: _not}
BINARY: dict[type, Callable] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power,
    ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.BitAnd: _and, ast.BitOr: _or,
}  # fmt: skip
ORDERINGS: dict[type, Callable] = {
    ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal,
}  # fmt: skip
COMPARISONS = (*ORDERINGS, ast.Eq, ast.NotEq, ast.In, ast.NotIn)


def _test(function: Callable, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(a) | np.isnan(b), np.nan, function(a, b))


def _by_row(value: Labelled, by_level: Any) -> np.ndarray:
    return np.append(np.asarray(by_level, float), np.nan)[value.codes]


def _check_known(value: Labelled, levels: Sequence, memory: Memory) -> None:
    """A misspelt level would be false in every row."""
    if memory.rows is not None and value.column is not None and levels:
        dtype = memory.rows[value.column].dtype
        known = dtype.categories.tolist() if isinstance(dtype, pd.CategoricalDtype) else value.levels
        for level, place in zip(levels, match_levels(levels, known), strict=True):
            if place < 0:
                raise unknown(f"level of {value.column!r} in the rows used named", level, known)


def _among(value: Any, items: Any, memory: Memory) -> np.ndarray:
    levels = [label(item) for item in (items if isinstance(items, list) else [items])]
    if is_number(value) and all(map(is_number, levels)):
        return np.where(np.isnan(numbers(value)), np.nan, np.isin(numbers(value), np.array(levels, float)))
    if not isinstance(value, Labelled):
        raise InputError("Compare numbers with numbers, and text with a column of text.")
    _check_known(value, levels, memory)
    return _by_row(value, np.isin(np.arange(len(value.levels)), match_levels(levels, value.levels)))


def _equal(a: Any, b: Any, memory: Memory) -> np.ndarray:
    if is_number(a) and is_number(b):
        return _test(np.equal, numbers(a), numbers(b))
    if isinstance(a, Labelled) and isinstance(b, Labelled):
        return _test(np.equal, _by_row(a, match_levels(a.levels, b.levels)), _by_row(b, range(len(b.levels))))
    if isinstance(a, list) or isinstance(b, list):
        raise InputError("To compare with several values, write %in% in place of ==.")
    return _among(b, a, memory) if isinstance(b, Labelled) else _among(a, b, memory)


def _order_of(value: Any, memory: Memory) -> list[str] | None:
    """The declared order, unless it is that of the numbers anyway."""
    if not isinstance(value, Labelled) or value.column is None or (order := memory.order(value.column)) is None:
        return None
    if is_number(value) and (np.diff(match_levels(sorted(value.levels), order)) > 0).all():
        return None
    return order


def _ranks(value: Any, order: list[str], memory: Memory) -> np.ndarray:
    if isinstance(value, Labelled):
        if _order_of(value, memory) != order:
            raise InputError("Two factors can be compared only if both are ordered, with the same levels.")
        return _by_row(value, match_levels(value.levels, order))
    (place,) = match_levels([label(value)], order)
    if place < 0:
        raise unknown("level named", label(value), order)
    return np.asarray(place, float)


def _ordering(function: Callable, a: Any, b: Any, memory: Memory) -> np.ndarray:
    if order := _order_of(a, memory) or _order_of(b, memory):
        return _test(function, _ranks(a, order, memory), _ranks(b, order, memory))
    for side in (a, b):
        if isinstance(side, Labelled) and not is_number(side):
            raise InputError(
                f"The levels {listing(texts(side.levels), 4)} have no order. Make the column an ordered Categorical, "
                f"or list the levels, as in {side.column or 'x'} %in% c({listing(texts(side.levels[:2]))})."
            )
    return _test(function, numbers(a), numbers(b))


def compare(sign: ast.cmpop, a: Any, b: Any, memory: Memory) -> np.ndarray:
    if type(sign) in ORDERINGS:
        return _ordering(ORDERINGS[type(sign)], a, b, memory)
    if isinstance(sign, ast.In | ast.NotIn) and not isinstance(b, list):
        raise InputError("After %in%, list the values, as in site %in% c('a', 'b'), and put the test in brackets.")
    found = _equal(a, b, memory) if isinstance(sign, ast.Eq | ast.NotEq) else _among(a, b, memory)
    return _not(found) if isinstance(sign, ast.NotEq | ast.NotIn) else found
