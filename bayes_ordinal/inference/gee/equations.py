"""The estimating equations, sum over groups of D' V^-1 (indicators - p) = 0, for the model without group effects.

Arrays are in Fortran order, so that NumPy's inner loops run over the many rows and not over the few levels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from bayes_ordinal.inference.gee.association import working_correlation
from bayes_ordinal.inference.gee.clusters import Batch
from bayes_ordinal.model import predictor
from bayes_ordinal.model.design import Design
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.priors.standardise import centred_root
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.working_model import location_columns

_LEAST_PROBABILITY = 1e-100


class Terms(NamedTuple):
    """A batch's part in the equations, in the free coordinates."""

    copies: np.ndarray  # by cluster
    scores: np.ndarray  # cluster x coordinate
    slopes: np.ndarray  # cluster x (level, rating) x coordinate: D, standardised
    weighted: np.ndarray  # the same: V^-1 D
    loglik: float  # as if the ratings were independent
    gap: float  # the least distance from a cut to the next


def whitening(columns: np.ndarray | None, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means, and the triangular B such that (columns - means) B is uncorrelated with unit variance."""
    if columns is None or not columns.shape[1]:
        return np.empty(0), np.empty((0, 0))
    means, root = centred_root(columns, weights)
    return means, solve_triangular(root, np.eye(len(root)))


def cut_slopes(parameters: Parameters, design: Design, cuts: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """Row by cut by coordinate: the derivative of `predictor.cuts`."""
    count, terms = cuts.shape[1], design.x.shape[1]
    shifts, rest = (jacobian[count : count + terms].T @ design.x.T).T, jacobian[count + terms :]
    slopes = np.subtract(jacobian[:count], shifts[:, None], order="F")
    if design.nominal is not None:
        per_cut, rest = np.split(rest, [design.nominal.shape[1] * count])
        slopes -= (design.nominal @ per_cut.reshape(design.nominal.shape[1], -1)).reshape(slopes.shape)
    if design.scale is not None:
        slopes *= predictor.inverse_scale(parameters, design)[:, None, None]
        slopes -= cuts[:, :, None] * (design.scale @ rest[: design.scale.shape[1]])[:, None]
    return slopes


@dataclass(frozen=True)
class Coordinates:
    """Free coordinates in which the predictors are centred and uncorrelated, so that their units do not matter."""

    start: np.ndarray
    origin: np.ndarray  # by name of the layout
    basis: np.ndarray  # name x coordinate
    stretch: np.ndarray  # by coordinate: how it moves the log scale at the mean of the scale predictors
    stretched: np.ndarray  # by name: whether it is on the latent scale

    @classmethod
    def of(cls, spec: Spec) -> "Coordinates":
        design, kinds, terms = spec.design, spec.layout.kinds, spec.design.x.shape[1]
        anchors = np.eye(len(spec.levels) - 1) if spec.scaling.structure is None else spec.scaling.structure
        means, white = whitening(location_columns(design), spec.frequency)
        scale_means, scale_white = whitening(design.scale, spec.frequency)
        cuts, count = anchors.shape
        # A whitened nominal column leans on the ordinary ones, which take its effect averaged over the anchors.
        common = np.hstack([white[:terms, :terms], np.kron(white[:terms, terms:], np.full(count, 1 / count))])
        own = np.kron(white[terms:, terms:], anchors)
        own = np.hstack([np.zeros((len(own), terms)), own])
        centring = means[:terms] @ common + np.kron(means[terms:], np.eye(cuts)) @ own
        located = block_diag(anchors, np.vstack([common, own]))
        located[:cuts, count:] = centring
        basis = np.zeros((len(kinds), located.shape[1] + len(scale_white)))
        basis[: len(located), : located.shape[1]] = located
        basis[kinds == "log_scale", located.shape[1] :] = scale_white

        shares = np.cumsum(spec.counts + 0.5) / (spec.counts + 0.5).sum()
        start = np.zeros(basis.shape[1])
        start[:count] = np.linalg.lstsq(anchors, spec.link.quantile(shares[:-1]))[0]
        offset = 0.0 if design.offset is None else np.average(design.offset, weights=spec.frequency)
        stretch = scale_means @ basis[kinds == "log_scale"]
        return cls(start, offset * (kinds == "thresholds"), basis, stretch, np.arange(len(kinds)) < len(located))

    def at(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The parameters by name, and their derivative by coordinate."""
        units = np.exp(self.stretch @ free * self.stretched)
        values = units * (self.basis @ free)
        return self.origin + values, units[:, None] * self.basis + np.outer(values * self.stretched, self.stretch)


@dataclass(frozen=True)
class Equations:
    """`log_ratio` is the working local log odds ratio between a group's ratings; 0 is independence."""

    spec: Spec
    batches: list[Batch]
    log_ratio: float

    @cached_property
    def _designs(self) -> list[Design]:
        return [self.spec.design._replace(z=()).take(batch.rows.ravel("F")) for batch in self.batches]

    def terms(self, vector: np.ndarray, jacobian: np.ndarray) -> Iterator[Terms]:
        """At parameters by name, along the columns of `jacobian`."""
        family, parameters = self.spec.family, self.spec.layout.unflatten(vector)
        for batch, design in zip(self.batches, self._designs, strict=True):
            cuts, (clusters, ratings) = np.asfortranarray(predictor.cuts(parameters, design)), batch.rows.shape
            p = np.maximum(family.probabilities(cuts), _LEAST_PROBABILITY)
            rated = np.arange(len(p)), self.spec.y[batch.rows.ravel("F")]
            residuals, units = -p, np.sqrt(batch.weights.ravel("F")[:, None] / p)
            slopes = family.probability_slopes(cuts, cut_slopes(parameters, design, cuts, jacobian))
            slopes *= units[:, :, None]
            residuals[rated] += 1
            weighted = slopes = slopes.reshape(clusters, -1, jacobian.shape[1], order="F")
            if self.log_ratio:
                correlation = working_correlation(p.reshape(clusters, ratings, -1, order="F"), self.log_ratio)
                weighted = np.linalg.solve(correlation, slopes)
            scores = np.einsum("cv,cvp->cp", (residuals * units).reshape(clusters, -1, order="F"), weighted)
            loglik = (batch.copies[:, None] * batch.weights).ravel("F") @ np.log(p[rated])
            gap = np.diff(cuts).min(initial=np.inf) if family.ordered_thresholds else np.inf
            yield Terms(batch.copies, scores, slopes, weighted, loglik, gap)


class Totals(NamedTuple):
    score: np.ndarray
    information: np.ndarray
    spread: np.ndarray  # the sum of the clusters' squared scores
    loglik: float
    gap: float


def totals(terms: Iterator[Terms]) -> Totals:
    """The sums over all clusters."""
    total = Totals(np.zeros(()), np.zeros(()), np.zeros(()), 0.0, np.inf)
    for part in terms:
        size = part.scores.shape[1]
        repeated = part.slopes if part.copies.max() == 1 else part.slopes * part.copies[:, None, None]
        total = Totals(
            score=total.score + part.copies @ part.scores,
            information=total.information + repeated.T.reshape(size, -1) @ part.weighted.T.reshape(size, -1).T,
            spread=total.spread + (part.scores.T * part.copies) @ part.scores,
            loglik=total.loglik + part.loglik,
            gap=min(total.gap, part.gap),
        )
    return total
