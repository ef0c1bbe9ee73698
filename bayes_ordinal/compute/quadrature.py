"""Rules for integrating a function that is near the standard normal density."""

from functools import cache

import numpy as np
from scipy.special import roots_hermitenorm

# Node counts to try in turn, by the number of effects. With two, the count is for each axis.
LADDERS = {
    0: (1,),
    1: (4, 5, 6, 7, 9, 11, 15, 21, 31, 45, 65, 95, 140, 200, 300),
    2: (4, 5, 6, 7, 9, 11, 15, 21, 31, 45),
}
_MOST_HERMITE = 32


def _axis(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Points x and log weights w, such that the integral of f is about sqrt(2 pi) times the sum of f(x) exp(w)."""
    if nodes <= _MOST_HERMITE:
        points, weights = roots_hermitenorm(nodes)
        return points, np.log(weights / weights.sum()) + points**2 / 2
    # What needs more nodes is far from normal: a cliff on one side and the prior's long tail on the other.
    # The trapezoid rule in t, with x = 3 sinh(t), is both finer in the middle and wider than Gauss-Hermite.
    t, step = np.linspace(-1, 1, nodes, retstep=True)
    reach = np.arcsinh(np.sqrt(nodes))
    return 3 * np.sinh(reach * t), np.log(3 * reach * step * np.cosh(reach * t) / np.sqrt(2 * np.pi))


@cache
def rule(effects: int, nodes: int) -> np.ndarray:
    """A row for each node: its two coordinates and its log weight. An unused coordinate is 0."""
    (x0, w0), (x1, w1) = (_axis(nodes if axis < effects else 1) for axis in range(2))
    table = np.column_stack([np.repeat(x0, len(x1)), np.tile(x1, len(x0)), np.add.outer(w0, w1).ravel()])
    # The corners of a square grid lie further out than either axis reaches, and carry next to nothing.
    radius = np.hypot(table[:, 0], table[:, 1])
    return np.ascontiguousarray(table[radius <= max(1.1 * x0.max(), 5)])
