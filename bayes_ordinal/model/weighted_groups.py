"""Copies of weighted groups, written out as groups of their own."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.model.spec import Spec


class Split(NamedTuple):
    """The new rows and groups come after all the originals, which keep their places."""

    spec: Spec
    rows: np.ndarray  # by row: its original
    groups: np.ndarray  # by group of the unit: its original


def repeat_numbers(counts: np.ndarray) -> np.ndarray:
    """For each item of `np.repeat(items, counts)`: which repeat it is, from 0."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def split_groups(spec: Spec, parts: np.ndarray) -> Split:
    """Each group of the unit as so many groups. Each is one copy, except the last, which stands for all the rest."""
    assert spec.unit is not None
    codes, labels, extra = spec.codes[spec.unit], spec.groupings[spec.unit].labels, parts - 1
    added_rows, added_groups = np.repeat(np.arange(len(codes)), extra[codes]), np.repeat(np.arange(len(parts)), extra)
    first_added = len(parts) + np.cumsum(extra) - extra
    added_codes = first_added[codes[added_rows]] + repeat_numbers(extra[codes])
    rows, groups = np.append(np.arange(len(codes)), added_rows), np.append(np.arange(len(parts)), added_groups)

    part = np.append(np.zeros(len(parts), int), 1 + repeat_numbers(extra))
    copies = np.where(part == extra[groups], spec.group_copies(spec.unit)[groups] - part, 1)
    names = [f"{label} (copy {n + 2})" for label, count in zip(labels, extra, strict=True) for n in range(count)]
    new_codes = np.append(codes, added_codes)
    split = spec.with_rows(rows).with_unit_groups(new_codes, pd.Index([*map(str, labels), *names]))
    return Split(split.with_weights(split.weights, copies[new_codes]), rows, groups)


def repeat_groups(spec: Spec) -> Spec:
    """With every copy of a weighted group as a real group."""
    if spec.unit is None or spec.copies.max() == 1:
        return spec
    limits.at_most(
        int(spec.copies.sum()), limits.ROWS, "rows once groups are repeated", "Use fit() with method='auto'."
    )
    return split_groups(spec, spec.group_copies(spec.unit).astype(int)).spec
