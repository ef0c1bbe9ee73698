"""The GEE engine: Fisher scoring of the estimating equations, and the sandwich covariance."""

import warnings
from typing import Any

import numpy as np

from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.errors import FitWarning, listing, unknown
from bayes_ordinal.inference.gee.association import local_log_odds_ratio
from bayes_ordinal.inference.gee.clusters import Clusters, clusters_of, incomplete, repeated_batches, weighted_batches
from bayes_ordinal.inference.gee.equations import Coordinates, Equations, Totals, totals
from bayes_ordinal.inference.gee.sandwich import (
    corrected_spread,
    degrees_of_freedom,
    lone_directions,
    spreadless_directions,
)
from bayes_ordinal.model.separation import moved_by, unbounded_directions
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.gee_fit import GeeFit
from bayes_ordinal.results.guards import spec_of_model
from bayes_ordinal.results.plan import Plan
from bayes_ordinal.results.reference import FEW_GROUPS

ASSOCIATIONS = ("independence", "uniform")
CORRECTIONS = ("auto", "mancl-derouen", "none")

_STEPS, _HALVINGS = 200, 20
# The squared distance from the solution, in standard errors.
_CLOSE = 1e-12
# Per rating. It lets the steps end where separation has flattened the equations.
_RIDGE = 1e-13
# Model-based standard errors of the free coordinates: past the first, look for separation; past the second, give up.
_SUSPECT, _FLAT = 2.0, 1000.0
_TOUCHING = 1e-6


def _solve(equations: Equations, coordinates: Coordinates, free: np.ndarray) -> tuple[np.ndarray, Totals, bool]:
    """The last position, the totals there, and whether it solves the equations."""
    ridge = _RIDGE * equations.spec.frequency.sum() * np.eye(len(free))
    here = totals(equations.terms(*coordinates.at(free)))
    for _ in range(_STEPS):
        if here.gap < _TOUCHING:
            break
        step = np.linalg.solve(here.information + ridge, here.score)
        if abs(step @ here.score) < _CLOSE:
            return free, here, True
        step /= max(1, abs(step).max() / 5)
        for _ in range(_HALVINGS):
            there = totals(equations.terms(*coordinates.at(free + step)))
            # Only under independence are the equations a likelihood's gradient. A swing past the root shows in both.
            climbed = equations.log_ratio or there.loglik >= here.loglik * (1 + 1e-12)
            if there.gap > 0 and climbed and step @ there.score > -0.7 * abs(step @ here.score):
                break
            step /= 2
        else:
            break
        free, here = free + step, there
    return free, here, False


def _failure(here: Totals, solved: bool, curvatures: np.ndarray) -> str | None:
    """`curvatures` are the information's eigenvalues, less those that separation explains."""
    if not len(curvatures):
        return None
    if here.gap < _TOUCHING:
        return "two cuts meet for some rows. Merge sparse levels, or take terms out of nominal= or scale="
    if not solved:
        return "the steps did not settle. Simplify the model"
    if curvatures[0] < _FLAT**-2:
        return "the data say next to nothing about some parameter. Simplify the model"
    return None


def _equations(spec: Spec, clusters: Clusters, association: str) -> list[Equations]:
    """The equations to solve in turn, each from the solution of the last."""
    stages = [Equations(spec, weighted_batches(spec, clusters), 0.0)]
    if association == "uniform":
        stages.append(Equations(spec, repeated_batches(spec, clusters), local_log_odds_ratio(spec, clusters)))
    return stages


def estimate_gee(stated: Spec, association: str = "independence", correction: str = "auto") -> GeeFit:
    """`gee` without its warnings."""
    spec = stated.with_observed_levels()
    for kind, name, known in (("association", association, ASSOCIATIONS), ("correction", correction, CORRECTIONS)):
        if not isinstance(name, str) or name not in known:
            raise unknown(kind, name, known)
    clusters = clusters_of(spec)
    corrected = clusters.total < FEW_GROUPS if correction == "auto" else correction != "none"
    with serial_blas(), np.errstate(all="ignore"):
        df, coordinates = degrees_of_freedom(spec, clusters), Coordinates.of(spec)
        free = coordinates.start
        for equations in _equations(spec, clusters, association):
            free, here, solved = _solve(equations, coordinates, free)
        estimate, jacobian = coordinates.at(free)

        curvatures, axes = np.linalg.eigh(here.information)
        flat = unbounded_directions(spec) if curvatures[0] < _SUSPECT**-2 else np.empty((len(estimate), 0))
        curvatures, axes = curvatures[flat.shape[1] :], axes[:, flat.shape[1] :]
        failure, root = _failure(here, solved, curvatures), np.zeros((len(estimate), 1))
        blind = lone = lone_directions(spec, clusters)
        if failure is None and len(curvatures):
            # Along these directions the information is the identity, so the sandwich is its filling alone.
            white = axes / np.sqrt(curvatures)
            spread = white.T @ here.spread @ white
            if corrected:
                spread = corrected_spread(equations.terms(estimate, jacobian @ white))
            variances, axes = np.linalg.eigh(spread)
            root = jacobian @ white @ axes * np.sqrt(variances.clip(0))
            blind = np.hstack([lone, spreadless_directions(root, jacobian @ white, np.hstack([flat, lone]))])

    findings = []
    if names := moved_by(spec, blind[:, lone.shape[1] :]):
        findings.append(
            f"Every {clusters.name or 'row'} gives the same answer for {listing(names)}, so a robust error would be 0. "
            "Use model.fit()."
        )
    if lone.size:
        findings.append(
            f"All that is known of {listing(moved_by(spec, lone))} comes from a single {clusters.name or 'row'}, "
            "and robust errors need several. Merge its level with another, or leave it out."
        )
    if failure is not None:
        other = "" if association == "independence" else ', or use association="independence"'
        findings.append(f"GEE did not converge, so no standard errors are given: {failure}{other}.")
    return GeeFit(
        stated=stated, plan=Plan(spec, None),
        estimate=estimate, root=root, flat=np.hstack([flat, blind]), converged=failure is None,
        df=df if corrected else None, findings=tuple(findings), association=association,
        local_odds_ratio=float(np.exp(equations.log_ratio)), cluster=clusters.name, groups=clusters.total,
        incomplete=incomplete(spec),
    )  # fmt: skip


def gee(model: Any, *, association: str = "independence", correction: str = "auto") -> GeeFit:
    """The population-averaged cumulative model, by generalised estimating equations with robust errors.

    The formula's group term only says which ratings belong together; of nested terms, the outermost counts. Priors
    play no part. A `FitWarning` tells of separation, or of equations that could not be solved.

    :param association: the working association of a group's ratings: ``"independence"``, or ``"uniform"`` local odds
        ratios. Both are valid if it is wrong; a good one narrows the intervals.
    :param correction: ``"mancl-derouen"`` corrects the robust errors for few groups and uses a t reference;
        ``"none"`` does neither. ``"auto"`` corrects below 50 groups.

    >>> model = bo.Model("status ~ treatment + visit + (1 | patient)", bo.datasets.load("respiratory"))
    >>> bo.gee(model).summary().loc["treatment[active]", ["estimate", "std_error"]].round(2).tolist()
    [0.91, 0.3]
    """
    result = estimate_gee(spec_of_model(model, "gee"), association, correction).belonging_to(model)
    for problem in result.problems:
        warnings.warn(problem, FitWarning, stacklevel=2)
    return result
