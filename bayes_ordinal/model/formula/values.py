"""The kinds of value that an expression has, and the memory of what was fitted to the data.

Numbers are floats, one a row or one for all. True and false are 1 and 0, so they add up, and undefined stays NaN.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.data.levels import plain
from bayes_ordinal.errors import InputError, listing


@dataclass(frozen=True)
class Labelled:
    """A level for each row, or -1 where it is undefined. `column` is None if the levels were computed."""

    codes: np.ndarray
    levels: Sequence
    column: str | None = None


@dataclass(frozen=True)
class Block:
    """Columns of a design. They are computed on demand, so that they can be counted first."""

    suffixes: Sequence[str]
    compute: Callable[[], np.ndarray]  # rows by columns


@dataclass(frozen=True)
class Factor:
    """`reduced` codes it where the model holds its margin already. `kind` names that coding."""

    full: Block
    reduced: Block
    kind: str


@dataclass(frozen=True)
class Memory:
    """What terms took from the data. `rows` and `weights` are the fitted data, and are at hand only while fitting."""

    state: dict[str, Any]
    rows: Any = None
    weights: Any = None

    def recall(self, kind: str, key: str, fit: Callable[[], Any]) -> Any:
        """`fit` runs once, on the fitted data, and gives JSON."""
        if key not in self.state.get(kind, {}):
            if self.rows is None:
                raise InputError(f"The model holds nothing fitted for {key!r}.")
            fitted = fit()
            self.state.setdefault(kind, {})[key] = fitted
        return self.state[kind][key]

    def order(self, column: str) -> list[str] | None:
        """An ordered column's levels as text, with those that no row has."""

        def declared() -> list[str] | None:
            dtype = self.rows[column].dtype
            return texts(dtype.categories) if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered else None

        return self.recall("order", column, declared)


@dataclass(frozen=True)
class Call:
    """What a function knows of the place where it stands."""

    text: str
    memory: Memory
    rows: int

    def recall(self, fit: Callable[[], Any]) -> Any:
        return self.memory.recall("calls", self.text, fit)


def texts(levels: Iterable) -> list[str]:
    return [str(plain(level)) for level in levels]


def has_numbers(levels: Iterable) -> bool:
    return all(isinstance(level, int | float) and not isinstance(level, bool) for level in levels)


def is_number(value: Any) -> bool:
    """Whether arithmetic can take it. It can take a factor whose levels are numbers, or true and false."""
    if isinstance(value, Labelled):
        return all(isinstance(level, int | float) for level in value.levels)
    return isinstance(value, int | float | np.ndarray)


def numbers(value: Any) -> np.ndarray:
    if isinstance(value, Labelled):
        if not is_number(value):
            name = "its argument" if value.column is None else repr(value.column)
            raise InputError(
                f"Functions and arithmetic need numeric columns, but {name} holds {listing(value.levels, 3)}."
            )
        return np.append(np.array(value.levels, float), np.nan)[value.codes]
    if not is_number(value):
        raise InputError("A number is needed. Text, lists, factors and splines cannot be computed with.")
    return np.asarray(value, float)


def column_of_numbers(value: Any) -> np.ndarray:
    values = numbers(value)
    if values.ndim == 0:
        raise InputError("It needs a column, not one number.")
    return values


def constant(value: Any, name: str) -> float:
    if not is_number(value) or numbers(value).ndim or not np.isfinite(value):
        raise InputError(f"Give {name} as one number.")
    return float(value)


def constants(value: Any, name: str) -> list[float]:
    return [constant(item, f"each of {name}") for item in (value if isinstance(value, list) else [value])]


def size(value: Any, name: str, least: int = 1) -> int:
    number = constant(value, name)
    if number % 1 or number < least:
        raise InputError(f"Give {name} as a whole number from {least} up.")
    limits.at_most(int(number), limits.DEGREE, f"columns or degrees asked for by {name}", "Lower it.")
    return int(number)


def switch(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"Give {name} as True or False.")
    return value


def label(value: Any) -> Any:
    """One level, as it is written in a formula."""
    return value if isinstance(value, str | bool | int) else plain(constant(value, "a level, unless it is text,"))
