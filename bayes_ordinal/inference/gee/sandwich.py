"""What robust errors need when groups are few: a correction, degrees of freedom, and more than one group a term."""

from collections.abc import Iterator

import numpy as np

from bayes_ordinal.data.partitions import varies_within
from bayes_ordinal.errors import InputError
from bayes_ordinal.inference.gee.clusters import Clusters
from bayes_ordinal.inference.gee.equations import Terms, whitening
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.working_model import location_columns

_WHOLE, _VANISHED = 1 - 1e-8, 1e-5
# Small, so that an average to which the lone group adds little keeps its interval.
_LONE_STEP = 0.03


def corrected_spread(terms: Iterator[Terms]) -> np.ndarray:
    """Mancl and DeRouen's (2001) filling, in coordinates where the information is I.

    A cluster pulls the fit towards itself, so its score is too small by I - H, with H its share of the information.
    """
    spread: np.ndarray = np.zeros(())
    for part in terms:
        shares, axes = np.linalg.eigh(part.slopes.mT @ part.weighted)
        gains = np.where(shares < _WHOLE, 1 / (1 - shares), 0)
        scores = (((part.scores[:, None] @ axes) * gains[:, None]) @ axes.mT)[:, 0]
        spread = spread + (scores.T * part.copies) @ scores
    return spread


def degrees_of_freedom(spec: Spec, clusters: Clusters) -> int:
    """The groups, less one for the thresholds and one for each column that only differs between groups."""
    between = sum(not varies_within(column, clusters.codes) for column in location_columns(spec.design).T)
    if clusters.total <= 1 + between:
        raise InputError(
            f"Robust errors come from the spread between groups, and {clusters.total} of {clusters.name or 'row'!r} "
            f"leave none after the thresholds and {between} coefficients. Use fewer predictors, or model.fit()."
        )
    return clusters.total - 1 - between


def lone_directions(spec: Spec, clusters: Clusters) -> np.ndarray:
    """Name by direction that moves one cluster alone. Its residuals add up to 0, so the sandwich misses its error."""
    columns, cuts, terms = location_columns(spec.design), len(spec.levels) - 1, spec.design.x.shape[1]
    means, white = whitening(columns, spec.frequency)
    rows = np.column_stack([np.ones(len(columns)), (columns - means) @ white])
    shares = clusters.weights / spec.frequency.sum()
    leverages = np.bincount(clusters.codes, shares * (rows**2).sum(axis=1))
    found = []
    for cluster in np.flatnonzero(leverages > _WHOLE):
        its = clusters.codes == cluster
        values, axes = np.linalg.eigh((rows[its].T * shares[its]) @ rows[its])
        for axis in axes.T[values > _WHOLE]:
            step = axis / abs(rows[its] @ axis).max()
            beta = white @ step[1:]
            beta[abs(beta) < 1e-7 * np.linalg.norm(white, axis=1)] = 0
            shift = np.round(means @ beta - step[0], 6)
            moves = np.concatenate([np.full(cuts, shift), beta[:terms], np.repeat(beta[terms:], cuts)])
            found.append(np.pad(_LONE_STEP * moves, (0, len(spec.layout.names) - len(moves))))
    return np.array(found).reshape(-1, len(spec.layout.names)).T


def spreadless_directions(robust: np.ndarray, model_based: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Name by direction: each parameter whose robust error vanishes, other than those that `known` directions move."""
    errors, expected = (np.linalg.norm(root, axis=1) for root in (robust, model_based))
    return np.diag(_LONE_STEP * expected)[:, (errors < _VANISHED * expected) & ~known.any(axis=1)]
