"""Whether two models are of the same ratings, and one is a special case of the other.

Names say little: a model is the spaces that its columns span, and the ways in which its groupings divide the rows.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayes_ordinal.compute.blocks import fingerprint
from bayes_ordinal.data.partitions import varies_within
from bayes_ordinal.model.design import Design
from bayes_ordinal.model.spec import Spec


def _ranks(column: pd.Series) -> np.ndarray:
    """Codes that depend neither on the rows' order, nor on whether numbers are held as numbers or as labels."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    labels = pd.Series(np.asarray(values, object))
    numbers = pd.to_numeric(labels, errors="coerce")
    return np.unique(numbers if numbers.notna().all() else labels.map(str), return_inverse=True)[1][codes]


def by_content(first: Spec, second: Spec) -> np.ndarray | None:
    """For each row of the second, a row of the first with its rating and its values in the columns that both have."""
    shared = [name for name in first.data.columns if name in second.data.columns and name != first.outcome]
    a, b = (fingerprint([s.y, s.frequency, *(_ranks(s.data[name]) for name in shared)]) for s in (first, second))
    if not np.array_equal(np.sort(a), np.sort(b)):
        return None
    return np.argsort(a, kind="stable")[np.argsort(np.argsort(b, kind="stable"))]


def alignments(first: Spec, second: Spec) -> Iterator[np.ndarray]:
    """Orders of the first's rows that give the second's ratings: by position, by index, and by content."""
    if first.levels != second.levels or len(first.y) != len(second.y):
        return
    index = first.data.index
    by_index = index.get_indexer(second.data.index) if index.is_unique else None
    for order in (np.arange(len(index)), by_index, by_content(first, second)):
        if order is None or not np.array_equal(np.sort(order), np.arange(len(index))):
            continue
        if np.array_equal(first.y[order], second.y) and np.array_equal(first.frequency[order], second.frequency):
            yield order


def _spans(outer: list, inner: list) -> bool:
    """Whether the inner columns are combinations of the outer ones. Each list may hold None."""
    basis, values = (np.column_stack([part for part in parts if part is not None]) for parts in (outer, inner))
    basis = np.linalg.qr(basis)[0]
    return bool(
        np.all(np.linalg.norm(values - basis @ (basis.T @ values), axis=0) <= 1e-9 * np.linalg.norm(values, axis=0))
    )


def _same_partition(first: np.ndarray, second: np.ndarray) -> bool:
    return not varies_within(first, second) and not varies_within(second, first)


def _as_effects_of(groups: np.ndarray, outer: np.ndarray, codes: np.ndarray, z: np.ndarray) -> np.ndarray | None:
    """The columns z, which go by `codes`, as effects of `groups` that the outer columns span. None if they are not."""
    if not _same_partition(codes, groups):
        # (1 | person:condition) is (0 + condition | person) with equal sds and no correlation.
        cells = np.unique(fingerprint(list(outer.T)), return_inverse=True)[1]
        count = cells.max() + 1
        if count > outer.shape[1] or not _same_partition(codes, groups * count + cells):
            return None
        z = np.hstack([z * (cells == cell)[:, None] for cell in range(count)])
    return z if _spans([outer], [z]) else None


def _blocks(spec: Spec, order: np.ndarray | slice) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each set of correlated effects, as its groups and its columns."""
    parts = zip(spec.groupings, spec.codes, spec.design.z, strict=True)
    return [(codes[order], z[order][:, block]) for group, codes, z in parts for block in group.blocks]


def _same_copies(small: Spec, large: Spec, order: np.ndarray) -> bool:
    """Whether group weights repeat the same groups in both."""
    if small.unit is None or large.unit is None or max(small.copies.max(), large.copies.max()) == 1:
        return True
    return np.array_equal(small.copies[order], large.copies) and _same_partition(
        small.codes[small.unit][order], large.codes[large.unit]
    )


def _fixed_nested(small: Spec, large: Spec, a: Design) -> bool:
    structures = [
        np.eye(len(spec.levels) - 1) if spec.scaling.structure is None else spec.scaling.structure
        for spec in (large, small)
    ]
    b, one = large.design, np.ones(len(large.y))
    offset = one + (0 if a.offset is None else a.offset) - (0 if b.offset is None else b.offset)
    return (
        _spans(structures[:1], structures[1:])
        and _spans([one, b.x, b.nominal], [offset, a.x])
        and _spans([one, b.nominal], [one, a.nominal])
        and _spans([one, b.scale], [one, a.scale])
    )


def added_sds(small: Spec, large: Spec, order: np.ndarray) -> int | None:
    """How many of the larger model's sds are 0 in the smaller one. None if that is no special case of it.

    `order` is one of their `alignments`.
    """
    if small.link != large.link or not _same_copies(small, large, order):
        return None
    if not _fixed_nested(small, large, small.design.take(order)):
        return None
    outer = _blocks(large, slice(None))
    housed: list[list[np.ndarray]] = [[] for _ in outer]
    for codes, z in _blocks(small, order):
        for (groups, columns), inside in zip(outer, housed, strict=True):
            if (found := _as_effects_of(groups, columns, codes, z)) is not None:
                inside.append(found / np.linalg.norm(found, axis=0))
                break
        else:
            return None
    kept = sum(np.linalg.matrix_rank(np.hstack(inside)) for inside in housed if inside)
    return int(sum(columns.shape[1] for _, columns in outer) - kept)
