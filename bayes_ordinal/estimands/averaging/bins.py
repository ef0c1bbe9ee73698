"""Replace the many values of eta in a run of rows by two weighted points for each bin.

The run's range is cut into equal bins, and each bin is replaced by its two-point Gauss rule, which has positive
weights and the bin's first four moments (0 to 3). For bins of width h, the mean of a function f is then off by at
most h^4 max|f''''| / 1536.
"""

from functools import cache
from typing import Any

import numpy as np

from bayes_ordinal.compute.sources import source_hash


def _gauss_pairs(eta: Any, weight: Any, rows: Any, nodes: Any, low: Any, span: Any, sums: Any, x: Any, w: Any) -> None:
    for s in range(eta.shape[0]):
        for run in range(len(rows) - 1):
            first, out, count = rows[run], nodes[run], nodes[run + 1] - nodes[run]
            if count == rows[run + 1] - first:
                for i in range(count):
                    x[s, out + i], w[s, out + i] = eta[s, first + i], weight[first + i]
                continue
            bins, start = count // 2, low[s, run]
            # A hair wider than the span, so that the largest value falls inside the last bin.
            width = max(span[s, run], 1e-100) / bins * (1 + 1e-9)
            per_width, last = 1 / width, np.uint64(bins - 1)
            for b in range(bins):
                sums[b, 0] = sums[b, 1] = sums[b, 2] = sums[b, 3] = 0.0
            for row in range(np.uint64(first), np.uint64(rows[run + 1])):
                place = (eta[s, row] - start) * per_width
                whole = np.int64(place)
                slot, t, mass = min(np.uint64(whole), last), place - whole, weight[row]
                sums[slot, 0] += mass
                sums[slot, 1] += mass * t
                sums[slot, 2] += mass * t * t
                sums[slot, 3] += mass * t * t * t
            for b in range(bins):
                total = max(sums[b, 0], 1e-300)
                mean, square = sums[b, 1] / total, sums[b, 2] / total
                variance, left, right, share = square - mean * mean, 0.0, 0.0, 0.5
                # With less spread than this, the third moment is only rounding, and both points go at the mean.
                if variance > 1e-9:
                    lean = (sums[b, 3] / total - mean * (3 * square - 2 * mean * mean)) / (2 * variance)
                    reach = np.sqrt(lean * lean + variance)
                    left, right, share = lean - reach, lean + reach, (lean + reach) / (2 * reach)
                at = out + 2 * b
                x[s, at], x[s, at + 1] = start + width * (b + mean + left), start + width * (b + mean + right)
                w[s, at], w[s, at + 1] = sums[b, 0] * share, sums[b, 0] * (1 - share)


@cache
def _kernel() -> Any:
    from numba import types

    from bayes_ordinal.compute.compile.jit import kernel

    table, places = types.float64[:, ::1], types.int64[::1]
    signature = types.none(table, types.float64[::1], places, places, *[table] * 5)
    return kernel(_gauss_pairs, signature, source_hash("estimands/averaging/bins.py"))


def binned(
    eta: np.ndarray, weight: np.ndarray, edges: np.ndarray, width: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points and weights by set and node, and the edges of each run's nodes. A run that would not shrink is kept.

    `eta` is by set and row, `edges` are those of the runs of rows, and `width` is the widest bin by set and run.
    """
    low = np.minimum.reduceat(eta, edges[:-1], axis=1)
    span = np.maximum.reduceat(eta, edges[:-1], axis=1) - low
    counts = np.fmin(2 * np.floor(span / width + 1).max(axis=0), np.diff(edges)).astype(np.int64)
    nodes = np.append(0, np.cumsum(counts))
    points, weights = np.empty((2, len(eta), nodes[-1]))
    eta, low, span = map(np.ascontiguousarray, (eta, low, span))
    _kernel()(eta, weight, edges, nodes, low, span, np.empty((counts.max(), 4)), points, weights)
    return points, weights, nodes
