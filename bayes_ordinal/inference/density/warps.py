"""Exact changes of single coordinates, each for a shape of posterior that NUTS cannot cross in plain ones.

Each function gives the plain coordinates and the log Jacobian, for NumPy arrays or PyTensor variables.
"""

from typing import Any, NamedTuple

import numpy as np

from bayes_ordinal.model.design import Array


def _softplus(x: Array, xp: Any) -> Array:
    return np.logaddexp(0, x) if xp is np else xp.softplus(x)


class GapWarp(NamedTuple):
    """By gap. With no rating in it, a gap is about Gamma(shape), whose log has a tail of length 1 / shape."""

    shape: Array
    log_unit: Array  # of the gap that one rating takes


def log_gaps(x: Array, warp: GapWarp, xp: Any = np) -> tuple[Array, Array]:
    """gap / unit is the odds of logistic(x)^(1 / shape), so x is near logistic. A shape of 1 only shifts the log."""
    power = _softplus(-x, xp) / warp.shape
    log_rest = xp.log(-xp.expm1(-power))
    return warp.log_unit - power - log_rest, (-_softplus(x, xp) - log_rest - xp.log(warp.shape)).sum(axis=-1)


def from_log_gaps(logs: Array, warp: GapWarp, xp: Any = np) -> Array:
    """The inverse of `log_gaps`."""
    power = warp.shape * _softplus(warp.log_unit - logs, xp)
    return -power - xp.log(-xp.expm1(-power))


class SdWarp(NamedTuple):
    """Few groups bound their sd from below by a wall, exp(-spread^2 / (2 sd^2)), and hardly at all from above."""

    spread: Array  # the root of the sum of the squared effects; 0 leaves the coordinate as it is
    reach: Array  # the spread in standard errors of one effect, which is the wall's height in normal deviates


def signed_sd(x: Array, warp: SdWarp, xp: Any = np) -> tuple[Array, Array]:
    """An odd function, and its slope. x is linear in the sd near 0, in 1 / sd along the wall, and in log sd beyond."""
    near, far = _softplus(warp.reach[0] - x, xp), _softplus(warp.reach[0] + x, xp)
    slope = -xp.expm1(-near) / near**2 - xp.expm1(-far) / far**2
    return warp.spread[0] * (1 / near - 1 / far), warp.spread[0] * slope


class Spikes(NamedTuple):
    """Parameters with a heavy-tailed prior that is narrower than their likelihood, which can give two modes."""

    select: Array  # position x spike: 1 at its own place
    follow: Array  # the same shape: how the rest of the position moves with it
    location: Array
    width: Array  # the prior's
    error: Array  # the likelihood's standard error
    signed: Array  # 0 for an sd, whose coordinate's sign means nothing; else 1
    knots: Array  # spike x knot, evenly spaced
    heights: Array  # of the bridge at the knots


def spike_distance(x: Array, width: Array, error: Array, xp: Any = np) -> tuple[Array, Array]:
    """The distance from the prior's centre, and its log slope: the prior's width there, and the error far from it."""
    inner = width / error * xp.sinh(x)
    return error * xp.arcsinh(inner), xp.log(width * xp.cosh(x)) - xp.log1p(inner**2) / 2


def log_bridge(position: Array, spikes: Spikes, xp: Any = np) -> Array:
    """What is added to the log-density to fill the valleys between modes. Weights on the draws take it out again."""
    x = position @ spikes.select
    x = xp.where(spikes.signed > 0, x, xp.abs(x))
    distances = (x[..., None] - spikes.knots) / (spikes.knots[:, 1] - spikes.knots[:, 0])[:, None]
    return (spikes.heights * xp.exp(-(distances**2) / 2)).sum(axis=(-2, -1)) / (2 * np.pi) ** 0.5


def undo_spike_coordinates(position: Array, spikes: Spikes, xp: Any = np) -> tuple[Array, Array]:
    x = position @ spikes.select
    distance, log_slope = spike_distance(x, spikes.width, spikes.error, xp)
    followed = xp.where(spikes.signed > 0, distance, xp.abs(distance)) @ spikes.follow.T
    return position + (spikes.location + distance - x) @ spikes.select.T + followed, log_slope.sum(axis=-1)
