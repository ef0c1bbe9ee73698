"""Rows grouped by their predictors."""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_ordinal.checks.quarters import MOST_VALUES, quarters
from bayes_ordinal.checks.visits import by_visit
from bayes_ordinal.data.levels import as_factor, is_numeric
from bayes_ordinal.model.spec import Spec

_MOST_CELLS = 400


class Cells(NamedTuple):
    """Cells overlap: there is one of all rows, then those of each variable, then those of each pair."""

    members: sparse.csr_array  # row x cell
    variables: list[tuple[str, ...]]
    labels: list[str]
    trend: np.ndarray  # the product of its variables' centred ranks


def _bands(spec: Spec, name: str) -> tuple[np.ndarray, list[str]]:
    """Codes and labels: a variable's own values, the planned visits, or its quarters."""
    column = spec.data[name]
    if (visits := by_visit(spec, name)) is not None:
        return visits.codes.astype(int), [f"{name} near {visit}" for visit in visits.categories]
    if name in spec.encoder.factors or not is_numeric(column) or column.nunique() <= MOST_VALUES:
        factor = as_factor(column)
        labels = [
            f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}" for value in factor.categories
        ]
        return factor.codes.astype(int), labels
    codes, tops = quarters(column, digits=4)
    between = [f"{low} < {name} <= {high}" for low, high in pairwise(tops)]
    return codes, [f"{name} <= {tops[0]}", *between, f"{name} > {tops[-1]}"]


def predictor_cells(spec: Spec) -> Cells:
    """Variables are the predictors and time. Those whose cells no longer fit under the limit are passed over."""
    names = list(dict.fromkeys([*([spec.study.occasion] if spec.study.occasion else []), *spec.encoder.predictors]))
    bands = {name: _bands(spec, name) for name in names}
    rows, places = [np.arange(len(spec.y))], [np.zeros(len(spec.y), int)]
    variables: list[tuple[str, ...]] = [()]
    labels, trend = ["all rows"], [0.0]
    for chosen in [*combinations(names, 1), *combinations(names, 2)]:
        codes, texts = zip(*(bands[name] for name in chosen), strict=True)
        shape = tuple(map(len, texts))
        if len(labels) + np.prod(shape) > _MOST_CELLS:
            continue
        rows.append(np.flatnonzero(np.min(codes, axis=0) >= 0))
        place, found = pd.factorize(np.ravel_multi_index([code[rows[-1]] for code in codes], shape), sort=True)
        places.append(len(labels) + place)
        for cell in zip(*np.unravel_index(found, shape), strict=True):
            labels.append(" and ".join(text[at] for text, at in zip(texts, cell, strict=True)))
            variables.append(chosen)
            trend.append(np.prod(np.array(cell) - (np.array(shape) - 1) / 2))
    where = np.concatenate(rows), np.concatenate(places)
    members = sparse.csr_array((np.ones(len(where[0])), where), (len(spec.y), len(labels)))
    return Cells(members, variables, labels, np.array(trend))
