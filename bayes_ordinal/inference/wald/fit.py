"""The Wald engine: the mode and the Hessian of the likelihood that NUTS uses."""

import warnings
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bayes_ordinal import limits
from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.errors import FitWarning
from bayes_ordinal.inference.density.accuracy import with_exact_nodes
from bayes_ordinal.inference.density.density import (
    LIKELIHOOD,
    PENALISED,
    POSTERIOR,
    Density,
    block_places,
    sd_places,
)
from bayes_ordinal.inference.density.effect_coordinates import posterior_mode, to_non_centred
from bayes_ordinal.inference.density.mode import (
    Frame,
    LogDensity,
    climb,
    curvature_in,
    first_guess,
    inverse_root,
    row_information,
)
from bayes_ordinal.inference.wald.boundary import settle
from bayes_ordinal.inference.wald.laplace import Laplace
from bayes_ordinal.inference.wald.profile import linearise, profile_limits
from bayes_ordinal.model.separation import unbounded_directions
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.guards import spec_of_model
from bayes_ordinal.results.plan import Plan, choose_plan
from bayes_ordinal.results.wald_fit import Approximated, WaldFit

# Standard errors of standardised parameters: past the first, look for separation; past the second, nothing is known.
_SUSPECT, _FLAT = 2.0, 50.0
# In standard errors, how far from the mode the search may stop.
_MOST_GRADIENT = 0.01
# A curvature below this is no rounding error.
_UPTURNED = -1e-4
# For each new start of a stalled search, the factor on its partial correlations; and the least standardised sd there.
_RESTARTS, _RESTART_SD = (0.5, -0.5, 0.0), 0.2
# In log-likelihood, the noise of the Laplace approximation.
_AS_HIGH = 1e-3


def _objective(density: Density, effects: np.ndarray, free: np.ndarray) -> LogDensity:
    return Laplace(density, np.append(free, effects), len(free)) if len(effects) else density


@dataclass(frozen=True)
class _Profile:
    """Profiles when first asked, as most fits in a simulation never are. It holds no compiled code, so it pickles."""

    plan: Plan
    prior: bool
    nodes: int
    mode: Frame
    effects: np.ndarray
    places: list[int]
    found: dict = field(default_factory=dict)

    def __call__(self, prob: float) -> dict[str, tuple[float, float]]:
        if not self.places:
            return {}
        if prob not in self.found:
            density = Density.of(self.plan, PENALISED if self.prior else LIKELIHOOD)
            # The upper limit of an sd needs more nodes than its estimate.
            density = density.with_nodes(self.nodes if self.plan.integrated is None else self.nodes * 3 // 2)
            with serial_blas():
                self.found[prob] = profile_limits(
                    self.plan.spec, _objective(density, self.effects, self.mode.centre), self.mode, prob, self.places
                )
        return self.found[prob]


class _Maximum(NamedTuple):
    density: Density  # with enough nodes
    mode: Frame
    left: float  # the distance left to go, in standard errors
    least_curvature: float  # in the search's last frame


def _maximise(density: Density, frame: Frame, effects: np.ndarray) -> _Maximum:
    plan = density.plan
    # Under separation the gradient fades only as the estimate runs off, so each try asks for a smaller one.
    for tolerance in (3e-3, 1e-4, 1e-5, 1e-6):
        frame = Frame(climb(_objective(density, effects, frame.centre), frame, tolerance), frame.root)
        density = with_exact_nodes(density, np.append(frame.centre, effects), frame.root)
        objective = _objective(density, effects, frame.centre)
        curvature = curvature_in(objective, frame, plan)
        root = frame.root @ inverse_root(curvature, 1e-7)
        bends, axes = np.linalg.eigh(curvature)
        step = root.T @ objective(frame.centre)[1]
        # The curvature still holds after a short Newton step. Along a flat direction, a step would go anywhere.
        if np.linalg.norm(step) < 0.05 and np.linalg.norm(root @ step) < 0.05:
            frame = Frame(frame.centre + root @ step, frame.root)
            step = root.T @ objective(frame.centre)[1]
        left = np.linalg.norm(step)
        if bends[0] < _UPTURNED:
            # A saddle, as at an sd of 0, where symmetry makes the gradient vanish even if the maximum is elsewhere.
            away = frame.root @ axes[:, 0]
            frame = Frame(frame.centre + 0.2 * away / np.linalg.norm(away), frame.root)
        elif left < _MOST_GRADIENT / 3:
            break
    return _Maximum(density, Frame(frame.centre, root), float(left), bends[0])


def _search(density: Density, start: Frame, effects: np.ndarray) -> _Maximum:
    """`_maximise`, begun again from inside the valid covariances if it stalls on their edge.

    Beside an sd of 0 or a correlation of 1, other correlations stop mattering, and can be left with the wrong sign.
    """
    spec, found = density.spec, _maximise(density, start, effects)
    cors = [place for name, places in block_places(spec).items() if name.startswith("standard_cor") for place in places]
    for shrinkage in _RESTARTS:
        density, mode, left, least = found
        if not cors or (left < _MOST_GRADIENT and least >= _UPTURNED):
            break
        centre = mode.centre.copy()
        centre[sd_places(spec)] = np.maximum(abs(centre[sd_places(spec)]), _RESTART_SD)
        centre[cors] = shrinkage * np.tanh(centre[cors])
        again = _maximise(density, Frame(centre, start.root), effects)
        objective = _objective(again.density, effects, mode.centre)
        if objective(again.mode.centre)[0] > objective(mode.centre)[0] - _AS_HIGH:
            found = again
    return found


def _flat_directions(spec: Spec, mode: Frame, unit: np.ndarray) -> np.ndarray:
    """Name by direction. `unit` is a root in which the standardised parameters move by about 1."""
    axes, errors, _ = np.linalg.svd(np.linalg.solve(unit, mode.root))
    if errors[0] < _SUSPECT:
        return np.empty((len(spec.layout.names), 0))
    if (separated := unbounded_directions(spec)).size:
        return separated
    sizes = np.linalg.norm(linearise(spec, Frame(mode.centre, unit))[1], axis=1, keepdims=True)
    moves = linearise(spec, Frame(mode.centre, unit @ axes))[1]
    # A correlation of 1 or two touching thresholds are flat too, but there no parameter moves any more.
    real = (errors > _FLAT) & (abs(moves * errors) > 10 * (sizes + 0.1)).any(axis=0)
    return np.where(abs(moves) > 0.01 * sizes, moves, 0)[:, real]


def _failure(spec: Spec, prior: bool, left: float, least: float) -> str | None:
    if spec.one_rating_each and not prior:
        return "Every group has one rating, which cannot tell the group effects from chance"
    if not least >= _UPTURNED:
        return "The search ended where the Hessian is not negative definite"
    if not left < _MOST_GRADIENT:
        return f"The search did not converge: the gradient is still {left:.2g} standard errors"
    return None


def estimate_mode(stated: Spec, prior: bool) -> WaldFit:
    """`wald` without its warnings."""
    spec = stated.with_observed_levels()
    plan = choose_plan(spec)
    limits.at_most(
        plan.explicit_effects, limits.SAMPLED_EFFECTS, "group effects for the Laplace approximation", "Use model.fit()."
    )
    # A search that runs off may overflow; the verdict on convergence says so.
    with serial_blas(), np.errstate(all="ignore"):
        density, guess = Density.of(plan, PENALISED if prior else LIKELIHOOD), first_guess(plan)
        free = len(guess.centre) - plan.explicit_effects
        start, effects = Frame(guess.centre[:free], guess.root[:free, :free]), np.empty(0)
        unit = start.root * np.sqrt(spec.frequency.sum() * row_information(spec))
        if plan.explicit:
            centred, mode = posterior_mode(density.with_inputs(powers=POSTERIOR))
            centre, effects = np.split(to_non_centred(centred, mode.centre), [free])
            stepped = [to_non_centred(centred, mode.centre + step)[:free] for step in mode.root.T / 100]
            moved = np.array(stepped) - centre
            start = Frame(centre, np.linalg.cholesky(moved.T @ moved) * 100)
        density, mode, left, least = _search(density, start, effects)

        approximated = Approximated(effects, np.empty((0, free)), np.empty((0, 0)))
        if plan.explicit:
            _, _, inner, response = Laplace(density, np.append(mode.centre, effects), free).expand(mode.centre)
            approximated = Approximated(inner.centre[free:], response @ mode.root, inner.root[free:])
        loglik = _objective(density.with_inputs(powers=LIKELIHOOD), approximated.mode, mode.centre)(mode.centre)[0]
        flat = np.empty((len(spec.layout.names), 0)) if prior else _flat_directions(spec, mode, unit)

    estimate, root, factors, findings, profiled = settle(spec, mode)
    if failure := _failure(spec, prior, left, least):
        findings.append(f"{failure}, so no standard errors are given. Simplify the model, or use model.fit().")
    profile = _Profile(plan, prior, density.nodes, mode, approximated.mode, profiled)
    return WaldFit(
        stated,
        plan,
        estimate,
        root,
        flat,
        not failure,
        tuple(findings),
        float(loglik),
        prior,
        free,
        density.nodes,
        factors,
        approximated,
        profile,
    )


def wald(model: Any, *, prior: bool = False) -> WaldFit:
    """Maximum likelihood with the group effects integrated out, as R's `clmm` gives it.

    With `prior=True` it maximises likelihood times the model's priors, which stays finite on sparse data.
    A `FitWarning` tells of separation, an sd at 0, or a search that failed.

    >>> model = bo.Model("rating ~ temp + contact + (1 | judge)", bo.datasets.load("wine"))
    >>> bo.wald(model).summary().loc["temp[warm]", ["estimate", "std_error"]].round(2).tolist()
    [3.06, 0.6]
    """
    result = estimate_mode(spec_of_model(model, "wald"), bool(prior)).belonging_to(model)
    for problem in result.problems:
        warnings.warn(problem, FitWarning, stacklevel=2)
    return result
