"""The functions that a formula may call. Each takes its `Call`, and then the values of its arguments."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import as_factor
from bayes_ordinal.errors import InputError
from bayes_ordinal.model.formula import bases
from bayes_ordinal.model.formula.values import Call, Labelled, constant, is_number, label, numbers

OF_ONE = "abs ceil cos exp expm1 floor log log10 log1p log2 nan_to_num sign sin sqrt square tanh".split()  # noqa: SIM905
OF_TWO = ["maximum", "minimum", "power"]


def _of_one(function: Callable) -> Callable:
    def apply(call: Call, x: Any) -> np.ndarray:
        return function(numbers(x))

    return apply


def _of_two(function: Callable) -> Callable:
    def apply(call: Call, x: Any, y: Any) -> np.ndarray:
        return function(numbers(x), numbers(y))

    return apply


def _identity(call: Call, x: Any) -> Any:
    return x


def _list(call: Call, *values: Any) -> list:
    return list(values)


def _log(call: Call, x: Any, base: Any = math.e) -> np.ndarray:
    # These two are exact at their powers, where a ratio of logarithms is not.
    exact = {2.0: np.log2, 10.0: np.log10}.get(float(base)) if numbers(base).ndim == 0 else None
    return np.log(numbers(x)) / np.log(numbers(base)) if exact is None else exact(numbers(x))


def _round(call: Call, x: Any, digits: Any = 0, *, decimals: Any = None) -> np.ndarray:
    places = constant(digits if decimals is None else decimals, "the digits")
    if places % 1 or abs(places) > 20:
        raise InputError("Give the digits as a whole number from -20 to 20.")
    return np.round(numbers(x), int(places))


def _clip(call: Call, x: Any, a_min: Any = None, a_max: Any = None) -> np.ndarray:
    return np.clip(
        numbers(x), -np.inf if a_min is None else numbers(a_min), np.inf if a_max is None else numbers(a_max)
    )


def _where(call: Call, test: Any, yes: Any, no: Any) -> Any:
    chosen = numbers(test)
    if is_number(yes) and is_number(no):
        return np.where(np.isnan(chosen), np.nan, np.where(chosen != 0, numbers(yes), numbers(no)))
    first, second = (
        side if isinstance(side, Labelled) else Labelled(np.zeros(call.rows, int), [label(side)]) for side in (yes, no)
    )
    merged = as_factor(pd.Series([str(level) for level in (*first.levels, *second.levels)]))
    of_first, of_second = (np.append(codes, -1) for codes in np.split(merged.codes, [len(first.levels)]))
    codes = np.where(chosen != 0, of_first[first.codes], of_second[second.codes])
    return Labelled(np.where(np.isnan(chosen), -1, codes), merged.categories.tolist())


_NUMPY: dict[str, Callable] = (
    {name: _of_one(getattr(np, name)) for name in OF_ONE}
    | {name: _of_two(getattr(np, name)) for name in OF_TWO}
    | {"clip": _clip, "round": _round, "where": _where}
)
_R: dict[str, Callable] = {
    "ceiling": _NUMPY["ceil"],
    "pmax": _NUMPY["maximum"],
    "pmin": _NUMPY["minimum"],
    "ifelse": _where,
    "log": _log,
}
STATEFUL = {name: getattr(bases, name) for name in ("bs", "center", "cr", "ns", "poly", "scale")}
FUNCTIONS: dict[str, Callable] = (
    _NUMPY
    | {f"np.{name}": function for name, function in _NUMPY.items()}
    | _R
    | STATEFUL
    | {"I": _identity, "c": _list}
)
