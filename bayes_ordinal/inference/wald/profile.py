"""Profile intervals for the sds and correlations."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special
from scipy.optimize import minimize

from bayes_ordinal.inference.density.mode import Frame, LogDensity
from bayes_ordinal.inference.density.problem import constrain
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.priors.user_scale import to_user
from bayes_ordinal.model.spec import Spec

_STEP = 1e-5
# An sd this many times the link's own is past any use, and past what the quadrature is built for.
_ENDLESS = 30


def user_parameters(spec: Spec, free: np.ndarray) -> Parameters:
    return to_user(constrain(free, spec.scaling)[0], spec.scaling)


def named_values(spec: Spec, free: np.ndarray) -> np.ndarray:
    return spec.layout.flatten(user_parameters(spec, free))


def linearise(spec: Spec, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """The named parameters at the frame's centre, and their derivatives along each of its directions."""
    steps = _STEP * frame.root.T
    values = named_values(spec, frame.centre + np.vstack([0 * frame.centre, steps, -steps]))
    above, below = np.split(values[1:], 2)
    return values[0], (above - below).T / (2 * _STEP)


def _extreme(density: LogDensity, mode: Frame, floor: float, goal: Callable, start: np.ndarray) -> np.ndarray | None:
    """The position with the least goal among those whose log-density is above the floor."""

    @lru_cache(1)
    def slack(x: tuple) -> tuple[float, np.ndarray]:
        value, gradient = density(mode.centre + mode.root @ x)
        return (value - floor, gradient @ mode.root) if np.isfinite(value) else (-1e10, -np.array(x))

    constraint = {"type": "ineq", "fun": lambda x: slack(tuple(x))[0], "jac": lambda x: slack(tuple(x))[1]}
    options = {"ftol": 1e-5, "maxiter": 60}
    found = minimize(
        goal, start, jac=True, method="SLSQP", constraints=constraint, bounds=[(-40, 40)] * len(start), options=options
    )
    return mode.centre + mode.root @ found.x if slack(tuple(found.x))[0] > -0.01 else None


def profile_limits(
    spec: Spec, density: LogDensity, mode: Frame, prob: float, places: list[int]
) -> dict[str, tuple[float, float]]:
    """For the sds and correlations in those places: the extremes that a likelihood-ratio test would not reject."""
    reach, layout = special.ndtri((1 + prob) / 2), spec.layout
    floor = density(mode.centre)[0] - reach**2 / 2
    # A flat direction would make for enormous steps.
    mode = Frame(mode.centre, mode.root / np.maximum(1, np.linalg.norm(mode.root, axis=0)))
    # At an sd of 0 no derivative shows the way out, so the slopes are read a little to the side.
    estimate, slopes = (
        named_values(spec, mode.centre),
        linearise(spec, Frame(mode.centre + mode.root.sum(axis=1) / 20, mode.root))[1],
    )

    def limit(place: int, side: int) -> float:
        size, is_sd = np.linalg.norm(slopes[place]) + 1e-12, layout.kinds[place] == "sd"

        def goal(x: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = (part[place] for part in linearise(spec, Frame(mode.centre + mode.root @ x, mode.root)))
            # On the way down an sd is squared, which is smooth where it reaches 0.
            if is_sd and side < 0:
                unit = size * (estimate[place] + size)
                return value**2 / unit, 2 * value * gradient / unit
            return -side * value / size, -side * gradient / size

        start = side * slopes[place] / size * min(reach, estimate[place] / size / 2 if is_sd and side < 0 else reach)
        with np.errstate(all="ignore"):
            position = _extreme(density, mode, floor, goal, start)
        if position is None:
            return np.nan
        value = named_values(spec, position)[place]
        if is_sd and side > 0 and value > _ENDLESS * (size + 1) and value > 5 * estimate[place]:
            return np.inf
        return 0.0 if is_sd and value < 0.01 * size else float(value)

    return {layout.names[place]: (limit(place, -1), limit(place, 1)) for place in places}
