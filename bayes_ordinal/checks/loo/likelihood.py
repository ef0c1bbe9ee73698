"""log p(a unit's ratings | all other ratings, parameters), by draw and unit.

A group effect that rests on the unit makes importance weights heavy-tailed, so it is integrated out where it can be.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse, special
from scipy.stats import qmc

from bayes_ordinal.checks.loo.folds import Folds, same_partition
from bayes_ordinal.compute.blocks import arrange
from bayes_ordinal.compute.kernels.integrate import integrate
from bayes_ordinal.compute.threads import thread_map
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.group_effects import Known, Slots, leaving_out, of_sets
from bayes_ordinal.results.ratings import row_loglik

# Integrating costs a whole group's rows for each unit. Where a unit is a smaller share of its group than one in this
# many, the group's effect hardly rests on it, and the effect's draws serve as well.
_MOST_WORK = 16
# Draws times rows in one step, to stay in the processor's cache.
_CELLS = 2**16
# The points for a unit's own sampled effects are spread wider than their posterior, to keep the weights' tails light.
_WIDER = 1.3


def _totals(values: np.ndarray, places: np.ndarray, count: int) -> sparse.csr_array:
    """The matrix that adds up columns, each times its value, into `count` places."""
    return sparse.csr_array((values, (np.arange(len(places)), places)), shape=(len(places), count))


def _by_draws(fit: Fit, size: int, function: Callable[[slice], np.ndarray]) -> np.ndarray:
    runs = [slice(start, start + size) for start in range(0, len(fit.parameters.thresholds), size)]
    return np.concatenate(thread_map(function, runs))


def _conditional(fit: Fit, spec: Spec, folds: Folds, units: np.ndarray, effects: Known) -> np.ndarray:
    """Given every group effect, ratings are independent."""
    rows = np.flatnonzero(np.isin(folds.unit, units))
    design, codes = spec.design.take(rows), [code[rows] for code in spec.codes]
    totals = _totals(folds.weights[rows], np.searchsorted(units, folds.unit[rows]), len(units))

    def run(draws: slice) -> np.ndarray:
        parameters = fit.parameters.take(draws)
        return row_loglik(spec.family, parameters, design, codes, of_sets(effects, draws), spec.y[rows]) @ totals

    return _by_draws(fit, max(1, _CELLS // len(rows)), run)


def _pieces(groups: np.ndarray, folds: Folds, units: np.ndarray) -> np.ndarray:
    """A row for each pair of a unit and an integrated group that meet."""
    rows = np.flatnonzero(np.isin(folds.unit, units))
    return rows[np.unique(folds.unit[rows] * (groups.max() + 1) + groups[rows], return_index=True)[1]]


def _integrated(fit: Fit, spec: Spec, folds: Folds, units: np.ndarray, effects: Known) -> np.ndarray:
    """For each group that the unit touches: its integrated log-likelihood, less that of what remains of it."""
    place = fit.plan.integrated or 0
    groups, pieces = spec.codes[place], _pieces(spec.codes[place], folds, units)
    touched, whole = np.unique(groups[pieces], return_inverse=True)
    # The kernel sees the touched groups in full, and then each piece's remainder, as groups of their own.
    members = _totals(np.ones(len(groups)), groups, groups.max() + 1).T.tocsr()[np.append(touched, groups[pieces])]
    owner, rows = members.nonzero()
    leaving = np.append(np.full(len(touched), -1), folds.unit[pieces])
    weights = spec.weights[rows] - folds.weights[rows] * (folds.unit[rows] == leaving[owner])
    blocks = arrange(owner[weights > 0], weights[weights > 0], np.ones(len(leaving)))
    slots = Slots(fit.plan.on(spec), replace(blocks, rows=rows[weights > 0][blocks.rows]))
    totals = _totals(folds.copies[pieces], np.searchsorted(units, folds.unit[pieces]), len(units))
    known = leaving_out(effects, place)
    # Sampling needs only differences between draws to be right, so it can do with fewer nodes than this.
    nodes = (fit.sampling.nodes or 21) + (6 if len(spec.groupings[place].effects) == 1 else 2)

    def run(draws: slice) -> np.ndarray:
        likelihood, lower, upper, loads, tiled = slots.arguments(fit.parameters, known, draws)
        loglik = integrate(likelihood, lower, upper, loads, tiled, nodes).loglik
        loglik = np.where(blocks.lanes < 0, 0, loglik.reshape(-1, len(blocks.copies))[:, blocks.lanes])
        return (loglik[:, whole] - loglik[:, len(touched) :]) @ totals

    return _by_draws(fit, slots.sets, run)


def _given_sampled_effects(fit: Fit, spec: Spec, folds: Folds, units: np.ndarray, effects: Known) -> np.ndarray:
    cheap = np.zeros(len(units), bool)
    if fit.plan.integrated is not None:
        groups = spec.codes[fit.plan.integrated]
        pieces = _pieces(groups, folds, units)
        work = np.bincount(folds.unit[pieces], np.bincount(groups)[groups[pieces]], len(folds.labels))
        cheap = (work <= _MOST_WORK * np.bincount(folds.unit))[units]
        cheap |= effects[fit.plan.integrated] is None or folds.copies.max() > 1
    found = np.empty((len(fit.parameters.thresholds), len(units)))
    for route, chosen in ((_integrated, cheap), (_conditional, ~cheap)):
        if chosen.any():
            found[:, chosen] = route(fit, spec, folds, units[chosen], effects)
    return found


def _over_own_effects(fit: Fit, spec: Spec, folds: Folds, units: np.ndarray, place: int) -> np.ndarray:
    """Average over the sampled effects that belong to the unit, at shifted Sobol points around their posterior."""
    effects: list = fit.stored_effects()
    groups = spec.codes[place][np.unique(folds.unit, return_index=True)[1][units]]
    root, u = fit.parameters.roots[place], effects[place].copy()
    effects[place], size = u, root.shape[-1]
    v = u[:, groups] @ np.linalg.pinv(root).mT
    centre = v.mean(axis=0)
    spread = _WIDER * np.linalg.cholesky(np.einsum("sgi,sgj->gij", v - centre, v - centre) / len(v))
    rng = np.random.default_rng([fit.sampling.seed, int(units[0])])
    points, shifts = qmc.Sobol(size, rng=rng).random(16 * min(size, 2) ** 2), rng.random(v.shape)
    total = np.full(v.shape[:2], -np.inf)
    for point in points:
        x = special.ndtri((point + shifts) % 1)
        v = centre + np.einsum("gij,sgj->sgi", spread, x)
        u[:, groups] = v @ root.mT
        log_ratio = (x * x - v * v).sum(axis=-1) / 2
        total = np.logaddexp(total, _given_sampled_effects(fit, spec, folds, units, effects) + log_ratio)
    return total + np.linalg.slogdet(spread)[1] - np.log(len(points))


def held_out(fit: Fit, spec: Spec, folds: Folds, units: np.ndarray) -> np.ndarray:
    """Draw by unit, for some units in rising order. `spec` holds all the rows, even if the fit left some out."""
    for place in fit.plan.explicit:
        if same_partition(spec.codes[place], folds.unit):
            return _over_own_effects(fit, spec, folds, units, place)
    return _given_sampled_effects(fit, spec, folds, units, fit.stored_effects())
