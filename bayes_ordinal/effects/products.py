"""Find a column that is the ready-made product of two others. The model cannot know that they move together."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.errors import InputError
from bayes_ordinal.spec.build import varies_within
from bayes_ordinal.spec.levels import as_factor, is_numeric
from bayes_ordinal.spec.spec import Spec

_SAMPLE = 50
_MOST_VALUES = 30
# Of the product's sd: files hold rounded numbers.
_ROUNDING = 0.01


class Product(NamedTuple):
    """`column` is `first` times `second`, or if not `exact`, times some function of `second`."""

    column: str
    first: str
    second: str
    exact: bool


def _as_numbers(data: pd.DataFrame) -> tuple[list[str], list[np.ndarray]]:
    """Each numeric column, and an indicator of each level of the others, with the column's name."""
    names, columns = [], []
    for name, column in data.items():
        if is_numeric(column) or set(column.unique()) == {False, True}:
            parts = [column.astype(float).to_numpy()]
        else:
            factor = as_factor(column)
            parts = [factor.codes == code for code in range(len(factor.categories))]
        names += [name] * len(parts)
        columns += parts
    return names, columns


def _fixes(column: pd.Series, values: np.ndarray) -> bool:
    """Whether the values vary, and only with a column that takes few values."""
    codes, found = pd.factorize(column, use_na_sentinel=False)
    few = len(found) <= min(_MOST_VALUES, len(values) / 5)
    return few and bool(np.ptp(values)) and not varies_within(pd.Series(values), codes)


def _products(spec: Spec, moved: Collection[str]) -> Iterator[Product]:
    """Products, the exact ones of a column first. Each that involves a moved column is among them."""
    data = spec.data[list(dict.fromkeys([*spec.encoder.predictors, *filter(None, [spec.time])]))]
    names, columns = _as_numbers(data)
    rows = np.random.default_rng(0).permutation(len(data))[:_SAMPLE]
    sample, is_moved = np.array([column[rows] for column in columns], float), np.isin(names, list(moved))
    for place, (name, values) in enumerate(zip(names, columns, strict=True)):
        if name not in spec.encoder.predictors or values.dtype == bool:
            continue
        slack, others = _ROUNDING * values.std(), np.not_equal(names, name)
        for first in np.flatnonzero(others & (is_moved | is_moved[place])):
            for second in np.flatnonzero(others & (abs(sample[first] * sample - sample[place]) <= slack).all(axis=1)):
                a, b = columns[first], columns[second]
                product, *alone = ((abs(x - values) <= slack).all() for x in (1.0 * a * b, a, b))
                # An indicator is its own square, and no product.
                if product and not any(alone):
                    yield Product(name, names[min(first, second)], names[max(first, second)], exact=True)
        for first in np.flatnonzero(others & ((sample == 1) | ((sample == 0) & (sample[place] == 0))).all(axis=1)):
            on = columns[first] == 1
            if on.any() and not (values[~on].any() or columns[first][~on].any()):
                rest = (other for other in data if other not in (name, names[first]))
                yield from (Product(name, names[first], b, False) for b in rest if _fixes(data[b][on], values[on]))


def refuse_products(spec: Spec, moved: Collection[str], stated: Collection[str] = ()) -> None:
    """Refuse to move part of a product, unless all of it is `stated`."""
    for product in _products(spec, moved):
        parts = product[:3]
        if set(parts) <= set(stated) or set(parts).isdisjoint(moved):
            continue
        old, a, b = (name if name.isidentifier() else f"`{name}`" for name in parts)
        what = f"the product {a} * {b}" if product.exact else f"the product of {a} and a function of {b}"
        if not product.exact and is_numeric(spec.data[product.second]):
            b = f"factor({b})"
        new = f"I({a}**2)" if a == b else f"{a}:{b}"
        formula = new.join(re.split(rf"(?<![\w.]){re.escape(old)}(?![\w.])", spec.formula))
        formula = f"{a} * {b}".join(re.split(r"\s*\+\s*".join(map(re.escape, (a, b, new))), formula))
        if not product.exact and f"{a} * {b}" not in formula:
            formula = f"{a} * {b}, in place of the terms in {old} and in those two"
        raise InputError(
            f"The column {product.column!r} is {what}, but the model does not know it: moving one of them alone "
            f"would give a wrong effect. Put the product in the formula and fit again: {formula}"
        )
