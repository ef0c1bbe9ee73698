"""The thresholds' default prior. With T a Student-t CDF, the shares T(theta_k) - T(theta_(k-1)) are Dirichlet.

Its density is that of sorted Student-t draws, times share^(concentration - 1) for each level. That is infinite where
a gap closes, and many gaps are too small for a difference of thresholds to hold. So each share is split into its gap,
whose power is taken from the log gap itself, and a bounded rest, which `log_tilt` gives.
"""

from typing import Any

import numpy as np
from scipy import special

from bayes_ordinal.model.design import Array

# Student-t's CDF has a closed form at these degrees of freedom.
DF = 3.0
# Below a third, the outer threshold of an empty end level would have no mean.
_LEAST_AT_ENDS = 0.5
# Drawn thresholds stay this far apart, so that no level's probability rounds to 0.
LEAST_GAP = 1e-6
_FAR, _NEAR = 1e30, 1e-8
# Further out, where a millionth of the prior lies, a share rounds to 0 and its negative power would trap a chain.
_LAST = 1e4


def concentrations(total: float, levels: int) -> np.ndarray:
    """By level. They add up to about `total`, which is the prior's weight in ratings."""
    found = np.full(levels, min(1.0, total / levels))
    found[[0, -1]] = max(found[0], _LEAST_AT_ENDS)
    return found


def log_tilt(standard: Array, concentration: Array, xp: Any = np) -> Array:
    """By level, (concentration - 1) log(share / gap) up to a constant, at thresholds of location 0 and scale 1.

    With z = threshold / sqrt(3), pi T = pi / 2 + arctan(z) + z / (1 + z^2). An end level's gap is a constant.
    """
    edge = xp.zeros_like(standard[..., :1]) + _FAR
    z = xp.concatenate([-edge, xp.clip(standard, -_LAST, _LAST) / DF**0.5, edge], axis=-1)
    low, high = z[..., :-1], z[..., 1:] + _NEAR
    gap, product = high - low, low * high
    slope = xp.arctan2(gap, 1 + product) / gap + (1 - product) / ((1 + low * low) * (1 + high * high))
    return (concentration - 1) * xp.log(slope)


def apart(thresholds: Array, xp: Any = np) -> Array:
    """With every gap at least `LEAST_GAP`."""
    lacking = xp.maximum(LEAST_GAP - (thresholds[..., 1:] - thresholds[..., :-1]), 0)
    return thresholds + xp.concatenate([xp.zeros_like(thresholds[..., :1]), xp.cumsum(lacking, axis=-1)], axis=-1)


def draw_between(low: np.ndarray, high: np.ndarray, concentration: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By draw, the standard thresholds inside a run of levels, given those around it. An open end is infinite."""
    shares, low, high = rng.dirichlet(concentration, len(low)), low[:, None], high[:, None]
    under, over = special.stdtr(DF, low), special.stdtr(DF, -high)
    # Everything is taken from the nearer tail, where nothing cancels.
    mass = np.where(under > over, special.stdtr(DF, -low) - over, special.stdtr(DF, high) - under)
    below = under + mass * np.cumsum(shares, axis=1)[:, :-1]
    above = over + mass * np.cumsum(shares[:, ::-1], axis=1)[:, -2::-1]
    found = np.copysign(special.stdtrit(DF, np.maximum(np.minimum(below, above), _FAR**-1)), below - above)
    return np.maximum.accumulate(np.clip(found, low, high), axis=1)
