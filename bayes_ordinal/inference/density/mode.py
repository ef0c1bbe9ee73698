"""Find a log-density's mode and its curvature."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize

from bayes_ordinal.compute.threads import thread_map
from bayes_ordinal.inference.density.density import block_places, sd_places
from bayes_ordinal.inference.density.warps import GapWarp, from_log_gaps
from bayes_ordinal.inference.nuts.empty_levels import ratings_by_gap, rough_thresholds
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.plan import Plan

type LogDensity = Callable[[np.ndarray], tuple[float, np.ndarray]]

# Below this many slots, handing an evaluation to a thread costs more than it saves.
_THREADED_SLOTS = 5000
_STEP = 0.01


class Frame(NamedTuple):
    """Coordinates x for position = centre + root @ x. At a mode, root root' is the inverse curvature."""

    centre: np.ndarray
    root: np.ndarray

    def at(self, x: np.ndarray) -> np.ndarray:
        return self.centre + x @ self.root.T


def evaluate(
    density: LogDensity, positions: Sequence[np.ndarray] | np.ndarray, plan: Plan
) -> tuple[np.ndarray, np.ndarray]:
    """The values and gradients at several positions."""
    threaded = len(plan.blocks.rows) > _THREADED_SLOTS
    values, gradients = zip(
        *(thread_map(density, list(positions)) if threaded else map(density, positions)), strict=True
    )
    return np.array(values), np.array(gradients)


def row_information(spec: Spec) -> float:
    """Roughly what one rating tells of its eta."""
    return 0.5 / spec.link.variance


def linear_columns(spec: Spec) -> np.ndarray:
    """By row, how the thresholds' common level and each standardised coefficient move eta."""
    x = spec.design.x @ spec.scaling.basis - spec.scaling.shift
    if spec.scaling.nominal is not None:
        x += spec.design.nominal @ spec.scaling.nominal.common
    return np.column_stack([-np.ones(len(x)), x])


def first_guess(plan: Plan, gap_warp: GapWarp | None = None) -> Frame:
    """Thresholds from the levels' shares, no effects and modest sds, with the curvature of a linear model."""
    spec = plan.spec
    scaling, places, frequency = spec.scaling, block_places(spec), spec.frequency
    anchors = rough_thresholds(spec)
    if scaling.structure is not None:
        anchors = np.linalg.lstsq(scaling.structure, anchors)[0]
    gaps = np.maximum(np.diff(anchors), 1e-4)
    centre = np.zeros(sum(map(len, places.values())))
    centre[: len(anchors)] = [np.mean(anchors - scaling.steps @ gaps), *np.log(gaps)]
    if gap_warp is not None:
        centre[1 : len(anchors)] = from_log_gaps(np.log(gaps), gap_warp)
    centre[sd_places(spec)] = 0.7

    information = frequency.sum() * row_information(spec)
    curvature = np.diag(np.full(len(centre), information / 2 + 1))
    if scaling.structure is None:
        curvature[places["centred_thresholds"][1:], places["centred_thresholds"][1:]] = spec.counts[1:-1] + 1
    if gap_warp is not None:
        unrated = 1 + np.flatnonzero((gap_warp.shape < 1) & (ratings_by_gap(spec) == 0))
        centre[unrated], curvature[unrated, unrated] = 0, 0.5
    x = linear_columns(spec)
    linear = [0, *places["standard_beta"]]
    curvature[np.ix_(linear, linear)] = information * (x.T * frequency) @ x / frequency.sum()
    units = np.sqrt(np.diag(curvature))
    root = inverse_root(curvature / np.outer(units, units), 1e-14) / units[:, None]
    effects = plan.explicit_effects
    return Frame(np.append(centre, np.zeros(effects)), block_diag(root, np.eye(effects) / 3) if effects else root)


def inverse_root(curvature: np.ndarray, least: float) -> np.ndarray:
    """The symmetric inverse square root, with flat or upturned directions given the `least` curvature."""
    values, vectors = np.linalg.eigh(curvature)
    return vectors / np.sqrt(np.maximum(abs(values), least)) @ vectors.T


def climb(density: LogDensity, frame: Frame, tolerance: float) -> np.ndarray:
    """The highest position within the span of the frame, to a gradient of `tolerance` in its coordinates."""

    def downhill(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(frame.centre + frame.root @ x)
        slopes = frame.root.T @ gradient
        # A wall that the line search backs away from; it would give up on an infinite value.
        return (-value, -slopes) if np.isfinite(value + slopes.sum()) else (1e15 * (1 + x @ x), 2e15 * x)

    options = {"gtol": tolerance, "ftol": 1e-14, "maxiter": 500, "maxcor": 30}
    with np.errstate(all="ignore"):
        found = minimize(downhill, np.zeros(frame.root.shape[1]), jac=True, method="L-BFGS-B", options=options)
    return frame.centre + frame.root @ found.x


def curvature_in(density: LogDensity, frame: Frame, plan: Plan) -> np.ndarray:
    """Minus the Hessian in the frame's coordinates, by central differences of the gradient."""
    steps = _STEP * frame.root.T
    above, below = np.split(evaluate(density, frame.centre + np.vstack([steps, -steps]), plan)[1], 2)
    curvature = np.nan_to_num((below - above) @ frame.root / (2 * _STEP), posinf=0, neginf=0)
    return (curvature + curvature.T) / 2


def find_mode(density: LogDensity, frame: Frame, plan: Plan) -> Frame:
    """Climb and whiten, and again while the new frame shows that the top is still some way off."""
    for _ in range(4):
        frame = Frame(climb(density, frame, 0.01), frame.root)
        frame = Frame(frame.centre, frame.root @ inverse_root(curvature_in(density, frame, plan), 1e-4))
        if np.abs(frame.root.T @ density(frame.centre)[1]).max() < 0.1:
            break
    return frame


def probe_points(mode: Frame) -> np.ndarray:
    """A few standard normal points in the frame's coordinates, the same for every seed."""
    return np.random.default_rng(0).standard_normal((12, len(mode.centre)))


def departure_from_normal(density: LogDensity, mode: Frame, plan: Plan) -> float:
    """How far the gradient is from the normal approximation's, relative to its size."""
    points = probe_points(mode)
    gradients = evaluate(density, mode.at(points), plan)[1] @ mode.root
    return float(np.linalg.norm(gradients + points) / np.linalg.norm(points))
