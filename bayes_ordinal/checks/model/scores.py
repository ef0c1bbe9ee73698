"""Score statistics of the data and of the model's replicates, from one pass over the ratings.

A statistic that the fit has already used up varies less in the data than in replicates, which would hide faults. So
each is stripped of the part that the fitted parameters' own scores explain. What is left hardly depends on the
estimate, and one set of parameters serves.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bayes_ordinal.checks.model.cells import Cells, predictor_cells
from bayes_ordinal.checks.model.directions import Directions, Increments, directions_of, increments, with_other_slopes
from bayes_ordinal.checks.predictive.replicates import thinned
from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.inference.gee.clusters import clusters_of
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.predictor import inverse_scale, map_cuts
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.gee_fit import GeeFit
from bayes_ordinal.results.group_effects import Known, leaving_out
from bayes_ordinal.results.guards import is_marginal
from bayes_ordinal.results.plan import Plan
from bayes_ordinal.results.ratings import draw_codes
from bayes_ordinal.results.result import Result

type Residuals = Callable[[Increments], np.ndarray]  # set x row x category: counts less their expectation

# Replicates: the most that keep their ratings within the budget.
_FEWEST, _MOST, _BUDGET = 199, 999, 4_000_000
# A group's ratings are taken in turn, so a longer group is sampled down to about this many.
_LONGEST = 1000
_BATCH = 2**13
# Merging independent clusters leaves them independent, and bounds the table of their signs.
_MOST_CLUSTERS = 4096


@dataclass(frozen=True)
class Scores:
    """Axes named `set` hold the data first, and then each replicate."""

    spec: Spec
    parameters: Parameters
    directions: Directions
    cells: Cells
    raw: np.ndarray  # set x direction
    information: np.ndarray  # direction x direction
    stripped: np.ndarray  # set x direction
    stripped_information: np.ndarray
    expected: np.ndarray  # cell x category: counts
    residuals: np.ndarray  # set x cell x category
    stripped_residuals: np.ndarray


def inverse(information: np.ndarray) -> np.ndarray:
    """Directions without information are left out."""
    units = np.sqrt(np.diag(information)).clip(1e-9)
    return np.linalg.pinv(information / np.outer(units, units), 1e-11, hermitian=True) / np.outer(units, units)


def adjusted_p(statistics: np.ndarray) -> np.ndarray:
    """For each column of set x statistic: how often a replicate's largest statistic reaches the data's."""
    return (1 + (statistics[1:].max(axis=1)[:, None] >= statistics[0]).sum(axis=0)) / len(statistics)


def _centre(result: Result) -> tuple[Spec, Parameters, Known]:
    """The estimate or posterior mean, on the observed levels, with the effects of all groupings but the patients."""
    spec = result.spec.with_observed_levels()
    if result.has_draws:
        parameters = result.centre
        stored = leaving_out(result.stored_effects(), spec.unit)
        known: Known = [None if u is None else u.mean(axis=0, keepdims=True) for u in stored]
    else:
        parameters, effects = thinned(result, 1)
        known = leaving_out(effects, spec.unit)
    cuts = [result.spec.levels.index(level) for level in spec.levels[:-1]]
    roots, factor = list(parameters.roots), inverse_scale(parameters, spec.design)
    if spec.unit is not None:
        # At an sd of 0 its score vanishes, so add a variance too small to matter.
        z = spec.design.z[spec.unit] * (1 if factor is None else factor.T)
        roots[spec.unit] = np.linalg.cholesky(roots[spec.unit] @ roots[spec.unit].mT + np.diag(0.005 / (z * z).mean(0)))
    return spec, map_cuts(lambda part: part[..., cuts], parameters._replace(roots=tuple(roots))), known


def _batches(parts: Iterable[Increments], categories: int) -> Iterator[Increments]:
    """Of about one size, however long or short the steps were."""

    def regrouped(waiting: list[Increments]) -> Iterator[Increments]:
        joined, size = [np.concatenate(arrays) for arrays in zip(*waiting, strict=True)], _BATCH // categories
        for start in range(0, len(joined[0]) if waiting else 0, size):
            yield Increments(*(array[start : start + size] for array in joined))

    waiting, count = [], 0
    for part in parts:
        waiting.append(part)
        if (count := count + part.chances.size) >= _BATCH:
            yield from regrouped(waiting)
            waiting, count = [], 0
    yield from regrouped(waiting)


def _sum_up(
    plan: Plan, parameters: Parameters, known: Known, rows: np.ndarray, times: np.ndarray, residuals: Residuals
) -> Scores:
    """`times` is how many independent ratings each turn of a row stands for."""
    spec = plan.spec
    directions = directions_of(spec, 0 if spec.unit is None else len(spec.groupings[spec.unit].effects))
    cells, fitted, size = predictor_cells(spec), directions.kinds == "fitted", len(spec.levels)
    totals: list = [0] * 5
    with serial_blas():
        parts = _batches(increments(plan, parameters, known, rows, directions), size)
        for part in with_other_slopes(spec, parts, directions.other_slopes):
            counts, members = part.chances * times[part.rows, None], cells.members[part.rows].T
            left, weighted = residuals(part), part.values * counts[..., None]
            flat = part.values.reshape(counts.size, -1)
            sums = (
                left.reshape(len(left), -1) @ flat,
                weighted.reshape(flat.shape).T @ flat,
                members @ counts,
                members @ left.swapaxes(0, 1).reshape(len(counts), -1),
                members @ weighted[..., fitted].reshape(len(counts), -1),
            )
            totals = [total + more for total, more in zip(totals, sums, strict=True)]
        raw, information, expected, by_cell, covariance = totals
        weights = inverse(information[np.ix_(fitted, fitted)])
        step, by_cell = raw[:, fitted] @ weights, by_cell.reshape(len(expected), -1, size).swapaxes(0, 1)
        return Scores(
            spec, parameters, directions, cells, raw, information, raw - step @ information[fitted],
            information - information[:, fitted] @ weights @ information[fitted], expected, by_cell,
            by_cell - (step @ covariance.reshape(expected.size, -1).T).reshape(by_cell.shape),
        )  # fmt: skip


def _replicates(ratings: int) -> int:
    return int(np.clip(_BUDGET // ratings, _FEWEST, _MOST))


def _model_scores(result: Result) -> Scores:
    """A replicate draws each rating given that patient's earlier observed ones."""
    (spec, parameters, known), rng = _centre(result), np.random.default_rng(0)
    rows, times = np.arange(len(spec.y)), spec.frequency.astype(int)
    if spec.unit is not None:
        lengths = np.bincount(spec.codes[spec.unit], spec.weights)[spec.codes[spec.unit]]
        rows = rows.repeat(rng.binomial(spec.weights.astype(int), np.minimum(1, _LONGEST / lengths)))
        times = spec.copies.astype(int)
    count, observed = _replicates(len(rows)), np.eye(len(spec.levels))

    def residuals(part: Increments) -> np.ndarray:
        if (n := times[part.rows]).max() == 1:
            # A tenth of the multinomial's cost.
            codes = np.vstack([spec.y[part.rows], draw_codes(part.chances, count, rng)])
            return observed.take(codes, axis=0) - part.chances
        drawn = rng.multinomial(n, part.chances, (count, len(n)))
        return np.concatenate([observed[None, spec.y[part.rows]] * n[:, None], drawn]) - n[:, None] * part.chances

    return _sum_up(result.plan.on(spec), parameters, known, rows, times, residuals)


def _robust_scores(result: GeeFit) -> Scores:
    """GEE has no model of whole patients, so a replicate flips the sign of each cluster's residuals."""
    spec, clusters, rng = result.spec, clusters_of(result.spec), np.random.default_rng(0)
    shape, observed = (_replicates(len(spec.y)), min(len(clusters.copies), _MOST_CLUSTERS)), np.eye(len(spec.levels))
    # The signs of a cluster's many copies add up to a nearly normal number.
    signs = rng.choice([-1.0, 1.0], shape) if clusters.copies.max() == 1 else rng.standard_normal(shape)

    def residuals(part: Increments) -> np.ndarray:
        rows, codes = part.rows, clusters.codes[part.rows]
        factors = np.vstack([np.ones(len(rows)), signs[:, codes % shape[1]] / np.sqrt(clusters.copies[codes])])
        return (factors * spec.frequency[rows])[..., None] * (observed[spec.y[rows]] - part.chances)

    marginal = Plan(spec.without_group_terms(), None)
    parameters = result.parameters.take([0])._replace(roots=())
    return _sum_up(marginal, parameters, [], np.arange(len(spec.y)), spec.frequency, residuals)


def scores_of(result: Result) -> Scores:
    """The same result always gets the same replicates."""
    return _robust_scores(result) if is_marginal(result) else _model_scores(result)
