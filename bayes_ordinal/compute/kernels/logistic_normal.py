"""The logistic curve averaged over a normal effect, on the processor's vector units."""

from functools import cache
from typing import Any

import numpy as np
from numba import float64, void

from bayes_ordinal.compute.blocks import WIDTH
from bayes_ordinal.compute.compile.jit import kernel
from bayes_ordinal.compute.compile.lanes import load, maximum, spread, store, where
from bayes_ordinal.compute.kernels.special import bounded_exp


def _logistic_sides(table: np.ndarray, weights: np.ndarray) -> None:
    """Replace a row of cuts c and a row of steps d by the sum of w_j F(c + j d) over j from -n to n, and 1 less that.

    With q = exp(-|c|) and h = 2 cosh(j d), nodes j and -j add q (2q + h) / (1 + qh + q^2) to the smaller side.
    """
    size = table.shape[1]
    for start in range(0, size, WIDTH):
        cut, growth = load(table, start), bounded_exp(load(table, size + start))
        q, first = bounded_exp(maximum(-abs(cut), -600.0)), growth + 1.0 / growth
        total, before, h = weights[0] / (1.0 + q), spread(2.0), first
        for node in range(1, len(weights)):
            total += weights[node] * (2.0 * q + h) / (1.0 + q * q + q * h)
            before, h = h, first * h - before
        small = q * total
        store(table, start, where(cut < 0.0, small, 1.0 - small))
        store(table, size + start, where(cut < 0.0, 1.0 - small, small))


@cache
def _kernel() -> Any:
    return kernel(_logistic_sides, void(float64[:, ::1], float64[::1]), "")


def logistic_sides(cuts: np.ndarray, steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Both sides along a new first axis, from an odd number of symmetric weights on nodes that are `steps` apart."""
    table = np.zeros((2, -(-cuts.size // WIDTH) * WIDTH))
    # NumPy is slow along a short last axis, so the cuts lie outermost in memory.
    both = np.moveaxis(table[:, : cuts.size].reshape(2, cuts.shape[-1], *cuts.shape[:-1]), 1, -1)
    both[0], both[1] = cuts, steps
    _kernel()(table, weights[len(weights) // 2 :])
    return both
