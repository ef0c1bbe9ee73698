"""Uniform local odds ratios: two ratings of a group have P(j, k) = a_j b_k phi^(jk), whatever their margins.

This is the working association of Touloumis, Agresti and Kateri (2013), as in R's multgee.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from bayes_ordinal import limits
from bayes_ordinal.errors import InputError
from bayes_ordinal.inference.gee.clusters import Clusters
from bayes_ordinal.model.spec import Spec

# With more visits than this, all pairs of ratings share one table.
_SWEEPS, _TOLERANCE = 1000, 1e-10
# Past a local log odds ratio of this size, one rating all but fixes the other.
_STRONGEST = 8.0


def _distances(levels: int) -> np.ndarray:
    """-(j - k)^2 / 2, which differs from jk only by terms that the margins absorb, and cannot overflow."""
    return -(np.subtract.outer(np.arange(levels), np.arange(levels)) ** 2) / 2


def _joint(first: np.ndarray, second: np.ndarray, log_ratio: float) -> np.ndarray:
    """Pair by level by level: the tables with these margins (pair by level), by iterative proportional fitting."""
    exponent = log_ratio * _distances(first.shape[1])
    kernel, columns = np.exp(np.maximum(exponent - exponent.max(), -200)), second
    sums = columns @ kernel
    for _ in range(_SWEEPS // 4):
        for _ in range(4):
            rows = first / sums
            columns = second / (rows @ kernel)
            sums = columns @ kernel
        if abs(rows * sums - first).max() < _TOLERANCE:
            break
    return rows[:, :, None] * kernel * columns[:, None, :]


def _pair_tables(spec: Spec, clusters: Clusters) -> np.ndarray:
    """For each pair of visits, the counts of a group's pairs of ratings, level by level."""
    visits = np.zeros(len(spec.y), int)
    if spec.study.occasion is not None and spec.data[spec.study.occasion].nunique() <= limits.VISITS:
        visits = spec.data[spec.study.occasion].factorize(use_na_sentinel=False)[0]
    count, levels = visits.max() + 1, len(spec.levels)
    shape = len(clusters.copies), count * levels
    ratings = sparse.csr_array((clusters.weights, (clusters.codes, visits * levels + spec.y)), shape=shape)
    pairs = (ratings.T @ (ratings * clusters.copies[:, None])).toarray() - np.diag(clusters.copies @ ratings)
    earlier, later = np.triu_indices(count)
    tables = pairs.reshape(count, levels, count, levels)[earlier, :, later]
    # Two ratings at one visit were counted in both orders.
    tables[earlier == later] /= 2
    return tables[tables.any(axis=(1, 2))]


def local_log_odds_ratio(spec: Spec, clusters: Clusters) -> float:
    """The maximum-likelihood log(phi) of the tables of pairs, each with its own margins. Predictors play no part."""
    tables, distances = _pair_tables(spec, clusters), _distances(len(spec.levels))
    if not len(tables):
        raise InputError(
            'association="uniform" relates the ratings within a group, but no group has two. '
            'Add a group term such as (1 | patient), or use association="independence".'
        )
    totals = tables.sum(axis=(1, 2))
    shares = tables / totals[:, None, None]

    def excess(log_ratio: float) -> float:
        fitted = _joint(shares.sum(axis=2), shares.sum(axis=1), log_ratio)
        return np.average(((shares - fitted) * distances).sum(axis=(1, 2)), weights=totals)

    if abs(at_zero := excess(0.0)) < 1e-12:
        return 0.0
    near = 0.0
    for far in np.sign(at_zero) * _STRONGEST / 2.0 ** np.arange(8, -1, -1):
        if excess(far) * np.sign(at_zero) < -1e-8:
            return brentq(excess, near, far, xtol=1e-10)
        near = far if excess(far) * at_zero > 0 else near
    raise InputError(
        f"One rating of a {clusters.name!r} all but fixes the others, so their local odds ratio has no finite "
        'estimate. Use association="independence".'
    )


def working_correlation(probabilities: np.ndarray, log_ratio: float) -> np.ndarray:
    """By cluster, the covariance of (indicator - p) / sqrt(p) over its levels and, within each, its ratings.

    A rating's own block is I - sqrt(p) sqrt(p)'. Using I makes the matrix invertible and changes no equation, because
    residuals and derivatives are orthogonal to sqrt(p).
    """
    count, size, levels = probabilities.shape
    matrix = np.tile(np.eye(size * levels), (count, 1, 1))
    if size > 1:
        i, j = np.triu_indices(size, 1)
        first, second = (probabilities[:, place].swapaxes(0, 1).reshape(-1, levels) for place in (i, j))
        apart = np.sqrt(first)[:, :, None] * np.sqrt(second)[:, None, :]
        blocks = (_joint(first, second, log_ratio) / apart - apart).reshape(len(i), count, levels, levels)
        by_rating = matrix.reshape(count, levels, size, levels, size)
        by_rating[:, :, i, :, j], by_rating[:, :, j, :, i] = blocks, blocks.mT
    return matrix
