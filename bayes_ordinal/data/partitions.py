"""How the values of a column lie within groups of rows."""

from typing import Any

import numpy as np
import pandas as pd


def codes_of(values: Any) -> np.ndarray:
    """A code for each distinct value, and -1 for a missing one."""
    return pd.factorize(getattr(values, "array", values))[0]


def varies_within(values: Any, groups: np.ndarray) -> bool:
    """Whether any group holds more than one value."""
    codes = codes_of(values)
    last = np.empty(groups.max(initial=0) + 1, int)
    last[groups] = codes
    return bool((last[groups] != codes).any())


def combined(*columns: np.ndarray) -> np.ndarray:
    """A code for each combination of some codes, in their sorted order. The codes start from -1 or 0."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = pd.factorize(codes * (int(column.max(initial=0)) + 2) + column + 1, sort=True)[0]
    return codes


def first_rows(codes: np.ndarray) -> np.ndarray:
    """The first row with each code, for codes from 0 that skip none."""
    first = np.empty(codes.max(initial=-1) + 1, np.int64)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first
