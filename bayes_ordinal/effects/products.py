"""Find a column that is the ready-made product of two others. The model cannot know that they move together."""

import re
from collections.abc import Collection, Iterator

import numpy as np

from bayes_ordinal.errors import InputError
from bayes_ordinal.spec.levels import as_factor, is_numeric
from bayes_ordinal.spec.spec import Spec

_SAMPLE = 50
# Of the product's sd: files hold rounded numbers.
_ROUNDING = 0.01


def _products(spec: Spec, moved: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Each product that involves a moved column, and its two factors."""
    data, predictors = spec.data, spec.encoder.predictors
    names, columns = [], []
    for name in dict.fromkeys(predictors + [spec.time] * (spec.time is not None)):
        if is_numeric(data[name]):
            parts = [data[name].to_numpy(float, na_value=np.nan)]
        else:
            factor = as_factor(data[name])
            parts = [factor.codes == code for code in range(len(factor.categories))]
        names += [name] * len(parts)
        columns += parts
    rows = np.random.default_rng(0).permutation(len(data))[:_SAMPLE]
    sample, is_moved = np.array([column[rows] for column in columns], float), np.isin(names, list(moved))
    for place, name in enumerate(names):
        if name not in predictors or not (is_numeric(data[name]) or data[name].dtype == bool):
            continue
        slack, others = _ROUNDING * columns[place].std(), np.not_equal(names, name)
        for first in np.flatnonzero(others & (is_moved | is_moved[place])):
            for second in np.flatnonzero(others & (abs(sample[first] * sample - sample[place]) <= slack).all(axis=1)):
                a, b = columns[first], columns[second]
                product, *alone = ((abs(x - columns[place]) <= slack).all() for x in (1.0 * a * b, a, b))
                # An indicator is its own square, and no product.
                if product and not any(alone):
                    yield name, names[min(first, second)], names[max(first, second)]


def refuse_products(spec: Spec, moved: Collection[str], stated: Collection[str] = ()) -> None:
    """Refuse to move part of a product, unless all of it is `stated`."""
    for product, *factors in _products(spec, moved):
        if {product, *factors} <= set(stated):
            continue
        old, a, b = (name if name.isidentifier() else f"`{name}`" for name in (product, *factors))
        new = f"I({a}**2)" if a == b else f"{a}:{b}"
        formula = new.join(re.split(rf"(?<![\w.]){re.escape(old)}(?![\w.])", spec.formula))
        formula = formula.replace(f" {a} + {b} + {new}", f" {a} * {b}")
        raise InputError(
            f"The column {product!r} is the product {a} * {b}, but the model does not know it: moving one of them "
            f"alone would give a wrong effect. Put the product in the formula and fit again: {formula}"
        )
