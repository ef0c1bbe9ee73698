"""Rows split into cells by some columns, and the ratings counted in each."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.checks.quarters import MOST_VALUES, quarters
from bayes_ordinal.checks.visits import by_visit
from bayes_ordinal.data.levels import as_factor, is_numeric
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.model.spec import Spec


class Cells(NamedTuple):
    labels: pd.DataFrame  # a row for each cell that holds a rating
    place: np.ndarray  # by row: its cell


def _column(spec: Spec, key: Any) -> pd.Series:
    if isinstance(key, pd.Series):
        if key.index.equals(spec.source.index):
            return key.iloc[spec.used]
        if not (key.index.is_unique and spec.data.index.isin(key.index).all()):
            raise InputError(f"The index of {key.name!r} does not match the model's data. Take it from the same table.")
        return key.loc[spec.data.index]
    if not isinstance(key, str):
        raise InputError(f"by= takes names of columns, or Series such as data['sex'], not {type(key).__name__}.")
    if key == spec.outcome or key not in spec.data.columns:
        error = unknown("predictor or group column", key, spec.data.columns.drop(spec.outcome))
        raise InputError(f"{error} For a column outside the model, give its values: by=data[{key!r}].")
    return spec.data[key]


def _classes(spec: Spec, key: Any, column: pd.Series) -> pd.Categorical:
    named = {*spec.references, *(name for group in spec.groupings for name in group.columns)}
    most = limits.VISITS if column.name == spec.study.occasion else MOST_VALUES
    if isinstance(key, str) and (visits := by_visit(spec, key)) is not None:
        classes = visits
    elif is_numeric(column) and column.name not in named and column.nunique() > most:
        codes, tops = quarters(column, digits=3)
        labels = [f"up to {tops[0]}", *(f"{low} to {high}" for low, high in pairwise(tops)), f"over {tops[-1]}"]
        classes = pd.Categorical.from_codes(codes, labels).remove_unused_categories()
    else:
        classes = as_factor(column)
    return classes.add_categories("(missing)").fillna("(missing)") if classes.isna().any() else classes


def cells_of(spec: Spec, by: Any) -> Cells:
    """`by` is a column's name, a Series with the data's index, a list of those, or None for one cell."""
    keys = [] if by is None else by if isinstance(by, list | tuple) else [by]
    columns = [(key, _column(spec, key)) for key in keys]
    frame = pd.DataFrame({str(column.name or "by"): _classes(spec, key, column) for key, column in columns})
    if frame.shape[1] < len(keys):
        raise InputError("by= names a column twice. Give each once, and each Series its own name.")
    place = frame.groupby(list(frame), observed=True).ngroup().to_numpy() if keys else np.zeros(len(spec.y), int)
    labels = frame.iloc[np.unique(place, return_index=True)[1]] if keys else pd.DataFrame(index=[0])
    return Cells(labels.reset_index(drop=True), place)


def count_ratings(chunks: Iterable[np.ndarray], place: np.ndarray, levels: int) -> np.ndarray:
    """Replicate by cell by category, from chunks of codes by replicate and rating."""
    size = (place.max() + 1) * levels
    counts = [np.bincount(place * levels + y, minlength=size) for chunk in chunks for y in chunk]
    return np.reshape(counts, (len(counts), -1, levels))


def observed_counts(spec: Spec, cells: Cells) -> np.ndarray:
    """Cell by category."""
    levels = len(spec.levels)
    return np.bincount(cells.place * levels + spec.y, spec.frequency, len(cells.labels) * levels).reshape(-1, levels)
