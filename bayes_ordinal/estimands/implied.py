"""The population-averaged coefficients that a mixed model implies: those that GEE estimates if that model is true.

Averaging over the group effects gives each row's P(Y <= k). On the link scale these are very nearly linear in the
predictors (exactly, for a probit link with group intercepts), and the coefficients are their least-squares fit, with
the weights of GEE under independence.
"""

import numpy as np

from bayes_ordinal.compute.blocks import fingerprint
from bayes_ordinal.compute.threads import thread_map
from bayes_ordinal.estimands.population.reference import reference_population
from bayes_ordinal.inference.gee.equations import (
    Coordinates,
    cut_slopes,
    location_columns,
    whitening,
)
from bayes_ordinal.model.design import Design
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.predictor import cuts, loading
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.ratings import each_cut
from bayes_ordinal.results.result import Result

_ROWS, _ROWS_PER_COLUMN = 1000, 30
_CHUNK = 2**16


def _rows(spec: Spec) -> tuple[Design, np.ndarray]:
    """The reference population's distinct rows and their weights, or a sample of them if they are many.

    The fit leaves almost no residual, so a sample changes little. Sampling by leverage keeps rare levels in it.
    """
    population = reference_population(spec, (), ())
    design = spec.encoder.design(population.frame)
    hashes = fingerprint(design.all_columns())
    _, first, kind = np.unique(hashes, return_index=True, return_inverse=True)
    design, weights = design.take(first), np.bincount(kind, population.weights)
    columns = location_columns(design)
    if len(weights) <= (most := max(_ROWS, _ROWS_PER_COLUMN * columns.shape[1])):
        return design, weights
    means, white = whitening(columns, weights)
    leverage = weights * (1 + (((columns - means) @ white) ** 2).sum(axis=1))
    edges = np.cumsum(leverage) / leverage.sum()
    chosen, times = np.unique(np.searchsorted(edges, (np.arange(most) + 0.5) / most), return_counts=True)
    return design.take(chosen), times * weights[chosen] / leverage[chosen]


def _averaged_cuts(spec: Spec, parameters: Parameters, design: Design) -> np.ndarray:
    """Set by row by cut: the link of the population-averaged P(Y <= k)."""
    variance = sum((loading(parameters, design, place) ** 2).sum(axis=-2) for place in range(len(design.z)))
    values = np.moveaxis(each_cut(parameters, design), 0, -1)
    below, above = spec.family.sides(values, np.sqrt(variance)[..., None]).clip(1e-300)
    return spec.link.inverse(below, above)


def implied_parameters(result: Result) -> np.ndarray:
    """Set by name of the layout, for a mixed model without scale effects. The sds and correlations are 0."""
    spec, sets = result.spec, result.parameters
    (design, weights), coordinates = _rows(spec), Coordinates.of(spec)
    vectors = spec.layout.flatten(sets)
    centre = result.centre
    origin = spec.layout.unflatten(coordinates.origin)
    with np.errstate(all="ignore"):
        central, at_origin = _averaged_cuts(spec, centre, design)[0], cuts(origin, design)
        # The floor keeps a level that nominal effects have closed from taking all the weight.
        units = np.sqrt(weights[:, None] / spec.family.probabilities(central).clip(1e-12))
        slopes = spec.family.probability_slopes(central, cut_slopes(origin, design, central, coordinates.basis))
        slopes *= units[:, :, None]
        solver = np.linalg.pinv(slopes.reshape(-1, slopes.shape[2])).reshape(-1, *units.shape) * units
        # Summation by parts: the same solver, for moves of the cuts instead of the levels' probabilities.
        solver = (-np.diff(solver) * spec.link.pdf(central)).reshape(len(solver), -1)

    def part(chosen: slice) -> np.ndarray:
        with np.errstate(all="ignore"):
            moves = _averaged_cuts(spec, sets.take(chosen), design) - at_origin
        return moves.reshape(len(moves), -1) @ solver.T

    size = max(1, _CHUNK // central.size)
    free = np.concatenate(thread_map(part, [slice(start, start + size) for start in range(0, len(vectors), size)]))
    return coordinates.origin + free @ coordinates.basis.T
