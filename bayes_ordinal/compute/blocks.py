"""The order in which the kernels read rows: groups side by side, WIDTH to a block."""

from dataclasses import dataclass

import numpy as np
from pandas.util import hash_array

WIDTH = 16
# A weighted row costs the kernel a logarithm, so merging equal rows pays only if it leaves fewer than this share.
_WORTH_MERGING = 0.65


@dataclass(frozen=True)
class Blocks:
    """Row r of the group in lane l of block b has the slot `starts[b] + r * WIDTH + l`.

    Groups are sorted by size, and shorter ones are padded with rows of weight 0.
    """

    rows: np.ndarray  # by slot: the row of the data
    weights: np.ndarray  # by slot: how often the row counts within its group
    starts: np.ndarray  # by block, and one past the last
    copies: np.ndarray  # by lane: how many groups it stands for
    lanes: np.ndarray  # by group: its lane, or -1 if it has no row


def arrange(groups: np.ndarray, weights: np.ndarray, copies: np.ndarray) -> Blocks:
    """A lane for each group that has a row. `groups` and `weights` go by row, and `copies` by group."""
    sizes = np.bincount(groups, minlength=len(copies))
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    lanes = np.full(len(copies), -1)
    lanes[ranked] = np.arange(len(ranked))
    starts = np.concatenate([[0], np.cumsum(sizes[ranked[::WIDTH]] * WIDTH)])

    order = np.argsort(groups, kind="stable")
    lane = lanes[groups[order]]
    within = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[groups[order]]
    slots = starts[lane // WIDTH] + within * WIDTH + lane % WIDTH

    rows, slot_weights = np.full(starts[-1], order[0]), np.zeros(starts[-1])
    rows[slots], slot_weights[slots] = order, weights[order]
    lane_copies = np.zeros((len(starts) - 1) * WIDTH)
    lane_copies[: len(ranked)] = copies[ranked]
    return Blocks(rows, slot_weights, starts, lane_copies, lanes)


def fingerprint(columns: list[np.ndarray]) -> np.ndarray:
    """A 64-bit hash of each row's values."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes = hash_array(hashes + hash_array(column + 0.0) + np.uint64(1))
    return hashes


def collapse(groups: np.ndarray, weights: np.ndarray, copies: np.ndarray, hashes: np.ndarray) -> Blocks:
    """`arrange`, with one lane for groups that hold the same rows, and one slot for equal rows of a group.

    Everything is sorted by its hash, so the order of the data's rows changes nothing.
    """
    rows = np.lexsort((hashes, groups))
    groups, weights, hashes = groups[rows], weights[rows], hashes[rows]
    distinct = np.flatnonzero(np.concatenate([[True], (np.diff(groups) != 0) | (np.diff(hashes) != 0)]))
    if len(distinct) < _WORTH_MERGING * len(rows) or weights.max() > 1:
        weights = np.add.reduceat(weights, distinct)
        rows, groups, hashes = rows[distinct], groups[distinct], hashes[distinct]

    patterns = np.zeros(len(copies), np.uint64)
    np.add.at(patterns, groups, hashes * weights.astype(np.uint64))
    _, first, pattern = np.unique(patterns, return_index=True, return_inverse=True)
    kept = first[pattern[groups]] == groups
    blocks = arrange(pattern[groups[kept]], weights[kept], np.bincount(pattern, copies))
    return Blocks(rows[kept][blocks.rows], blocks.weights, blocks.starts, blocks.copies, blocks.lanes[pattern])
