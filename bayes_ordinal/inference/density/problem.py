"""All that the compiled log-density reads, and how its unconstrained position maps to the parameters.

The functions take NumPy arrays with leading axes of draws, or PyTensor variables with `xp=pytensor.tensor`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayes_ordinal.inference.density.warps import (
    GapWarp,
    SdWarp,
    Spikes,
    log_bridge,
    log_gaps,
    signed_sd,
    undo_spike_coordinates,
)
from bayes_ordinal.model.design import Array, Design
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.priors.scaling import Scaling
from bayes_ordinal.model.priors.user_scale import to_user


class EffectCoordinates(NamedTuple):
    """Coordinates for one sampled effect of a grouping, in which its posterior has no funnel.

    If the likelihood of the effects w = sd * v were normal, with `precision` and a `score` at 0 along `axes`,
    the coordinates would be standard normal at every sd. With both 0 they are v, the non-centred effects.
    """

    axes: Array  # group x axis, orthonormal
    precision: Array
    score: Array
    response: Array  # free parameter x group: how the others follow w, as thresholds follow its mean
    place: Array  # of its sd in the position


class Funnel(NamedTuple):
    """Along each axis, free parameters stretch from `centre` by unit * sqrt((1 + rise sd^2) / (1 + ceiling sd^2))."""

    axes: Array  # free parameter x axis
    duals: Array  # the same shape: free @ duals gives the coordinates along the axes
    centre: Array
    rise: Array
    ceiling: Array
    unit: Array
    select: Array  # by free parameter: 1 for the integrated grouping's first sd
    sd_warp: SdWarp


class Problem(NamedTuple):
    """Arrays are inputs of the compiled function. All else is structure, and part of its cache key."""

    scaling: Scaling
    design: Design  # this and the next three go by slot
    y: Array
    codes: tuple[Array, ...]
    weights: Array
    starts: Array
    copies: Array
    rule: Array  # a column for each node
    guess: Array  # lane x effect: where the search for each group's mode starts. It never changes while sampling
    kernel: Array  # its address
    powers: Array  # of the prior and of the Jacobian: 1 or 0
    coordinates: tuple[tuple[EffectCoordinates, ...], ...]  # by grouping and effect; empty for the integrated grouping
    funnel: Funnel | None  # None unless the integrated groups are few
    integrated: int | None
    family: str
    gap_warp: GapWarp | None = None
    spikes: Spikes | None = None


def sd_at(free: Array, xp: Any = np) -> Array:
    """An sd is |sinh| of its coordinate. That has no boundary at 0 for a sampler to crawl to, and is a log far out."""
    return xp.abs(xp.sinh(free))


def constrain(free: Array, scaling: Scaling, xp: Any = np) -> tuple[dict[str, Array], Array]:
    """The values of the prior's blocks, and the log Jacobian of the map."""
    values, log_jacobian, start = {}, 0.0, 0
    for block in scaling.blocks:
        stop = start + block.scale.shape[0]
        part, start = free[..., start:stop], stop
        if block.name == "centred_thresholds":
            # With the prior's gap^(concentration - 1), so that the density left to maximise is bounded.
            log_jacobian += (scaling.concentration[1:-1] * part[..., 1:]).sum(axis=-1)
            part = part[..., 0, None] + xp.exp(part[..., 1:]) @ scaling.steps.T
        elif block.family == "beta":
            part = (1 + xp.tanh(part)) / 2
            log_jacobian += xp.log(part * (1 - part)).sum(axis=-1)
        elif block.name.startswith("standard_sd"):
            log_jacobian += xp.log(xp.cosh(part)).sum(axis=-1)
            part = sd_at(part, xp)
        values[block.name] = part
    return values, log_jacobian


def _through_funnel(free: Array, funnel: Funnel, xp: Any) -> tuple[Array, Array]:
    x, warped = (free * funnel.select).sum(axis=-1, keepdims=True), funnel.sd_warp.spread[0] > 0
    sd, slope = signed_sd(x, funnel.sd_warp, xp)
    square = xp.where(warped, sd, xp.sinh(x)) ** 2
    stretch = funnel.unit * xp.sqrt((1 + funnel.rise * square) / (1 + funnel.ceiling * square))
    moved = ((stretch - 1) * (free @ funnel.duals - funnel.centre)) @ funnel.axes.T
    moved += xp.where(warped, xp.arcsinh(sd) - x, 0) * funnel.select
    slope = xp.where(warped, slope / xp.sqrt(1 + square), 1)
    return free + moved, xp.log(stretch).sum(axis=-1) + xp.log(slope).sum(axis=-1)


class Parts(NamedTuple):
    """Of a position."""

    free: Array
    effects: list[Array]  # by grouping: v by group and effect, or None if it is integrated out
    log_jacobian: Array


def undo_group_coordinates(position: Array, problem: Problem, xp: Any = np) -> Parts:
    """`split` without the gaps' and the spikes' coordinates."""
    start = sum(block.scale.shape[0] for block in problem.scaling.blocks)
    free, effects, log_jacobian = position[..., :start], [], 0.0
    if problem.funnel is not None:
        free, log_jacobian = _through_funnel(free, problem.funnel, xp)
    for by_effect in problem.coordinates:
        columns = []
        for effect in by_effect:
            stop = start + effect.score.shape[0]
            part, start = position[..., start:stop], stop
            sd = sd_at(position[..., effect.place[0], None], xp)
            shrinkage = 1 / (1 + effect.precision * sd**2)
            columns.append((effect.score * sd * shrinkage + part * xp.sqrt(shrinkage)) @ effect.axes.T)
            log_jacobian += xp.log(shrinkage).sum(axis=-1) / 2
            free = free + (columns[-1] * sd) @ effect.response.T
        effects.append(xp.stack(columns, axis=-1) if columns else None)
    return Parts(free, effects, log_jacobian)


def split(position: Array, problem: Problem, xp: Any = np) -> Parts:
    """Undo every change of coordinates."""
    if problem.spikes is None:
        free, effects, log_jacobian = undo_group_coordinates(position, problem, xp)
    else:
        plain, of_spikes = undo_spike_coordinates(position, problem.spikes, xp)
        free, effects, log_jacobian = undo_group_coordinates(plain, problem, xp)
        log_jacobian += of_spikes + log_bridge(position, problem.spikes, xp)
    if problem.gap_warp is not None:
        end = 1 + problem.gap_warp.shape.shape[0]
        logs, of_gaps = log_gaps(free[..., 1:end], problem.gap_warp, xp)
        free, log_jacobian = xp.concatenate([free[..., :1], logs, free[..., end:]], axis=-1), log_jacobian + of_gaps
    return Parts(free, effects, log_jacobian)


def parameters_at(
    position: np.ndarray, problem: Problem, complete: Callable[[np.ndarray], np.ndarray] | None = None
) -> tuple[Parameters, list[np.ndarray | None]]:
    """The parameters, and the sampled groupings' effects u, on the user's scale.

    `complete` turns the centred thresholds that were sampled into all of them.
    """
    free, effects, _ = split(position, problem)
    values = constrain(free, problem.scaling)[0]
    if complete is not None:
        values["centred_thresholds"] = complete(values["centred_thresholds"])
    parameters = to_user(values, problem.scaling)
    return parameters, [None if v is None else v @ root.mT for v, root in zip(effects, parameters.roots, strict=True)]
