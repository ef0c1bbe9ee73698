"""Let a polynomial stand in for the log-density where the posterior lies, if one is true to it and cheaper.

The more rows there are, the more a gradient costs and the nearer the log-density is to a polynomial.
"""

from itertools import combinations_with_replacement, product
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from bayes_ordinal.compute.kernels.polynomial import Region, Term, fit_polynomial
from bayes_ordinal.inference.density.accuracy import AIMED_ERROR
from bayes_ordinal.inference.density.density import Density, sd_places
from bayes_ordinal.inference.density.mode import Frame, evaluate
from bayes_ordinal.inference.nuts.whitened import Whitened


class _Rung(NamedTuple):
    """The degrees of a log-density's terms. Its gradient's are one lower."""

    degree: int
    sd_degree: int  # of terms in an sd, whose posterior is skewed
    beside_sd: int  # of the other coordinates within those
    hopeless: float  # past this error, the later rungs fail too


_LADDER = (_Rung(3, 3, 2, np.inf), _Rung(3, 10, 2, 0.3), _Rung(4, 10, 2, 0.15), _Rung(5, 10, 3, 0))
# Points that the polynomial is tested at, and not fitted to.
_TRIALS = 60
# The region leaves out about this share of the posterior, and reaches this many normal deviates along an sd.
_LEFT_OUT, _REACH = 0.002, 3.3
_POINTS_PER_TERM = 2
# The most points to fit to, as a share of the gradients that sampling takes.
_BUDGET = 1 / 8


def _terms(size: int, sds: int, rung: _Rung) -> list[Term]:
    """The gradient's terms: all below the degree, one more power of each coordinate, and higher powers of the sds."""
    terms = {term for count in range(rung.degree) for term in combinations_with_replacement(range(size), count)}
    terms.update((axis,) * rung.degree for axis in range(size))
    for sd, count in product(range(sds), range(rung.beside_sd)):
        others = combinations_with_replacement(range(sd + 1, size), count)
        terms.update((sd,) * power + rest for rest, power in product(others, range(rung.sd_degree - count)))
    return sorted(terms, key=lambda term: (len(term), term))


def _most_terms(density: Density, size: int, gradients: int) -> float:
    """Fitting must cost far less than sampling, and a polynomial under a quarter of what the quadrature does."""
    multiplications = 8 * len(density.problem.y) * density.problem.rule.shape[1] + 40_000
    return min((_BUDGET * gradients - _TRIALS) / _POINTS_PER_TERM, multiplications / 4 / size)


def _ends(density: Whitened, axis: int) -> np.ndarray:
    """The two places along an axis where the log-density has fallen as far as a normal's at the reach."""
    places = np.append(0, np.geomspace(0.6, 12, 8))
    ends = []
    for side in (-1, 1):
        points = np.outer(side * places, np.eye(len(density.frame.centre))[axis])
        heights = np.nan_to_num(evaluate(density, points, density.density.plan)[0], nan=-1e300, neginf=-1e300)
        deviates = np.sqrt(2 * np.clip(heights[0] - np.minimum.accumulate(heights), 0, 1e4))
        ends.append(side * np.interp(_REACH, deviates, places))
    return np.array(ends)


def _scatter(region: Region, size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Points out to the region's edge, where a polynomial errs most and the posterior seldom goes."""
    rest = rng.standard_normal((count, size - len(region.low)))
    rest *= region.radius * np.sqrt(rng.random((count, 1))) / np.linalg.norm(rest, axis=1, keepdims=True)
    return np.hstack([rng.uniform(region.low, region.high, (count, len(region.low))), rest])


def interpolated(density: Density, frame: Frame, gradients: int) -> Whitened | None:
    """For a run that takes so many gradients. None if no polynomial that is worth its cost is accurate enough."""
    plan, size, sds = density.plan, len(frame.centre), sd_places(density.spec)
    most = _most_terms(density, size, gradients)
    # Counting first spares listing millions of terms.
    ladder = [rung for rung in _LADDER if comb(size + rung.degree - 1, size) < most]
    if not ladder:
        return None
    # Turn the frame so that only its leading coordinates move the sds.
    frame = Frame(frame.centre, frame.root @ np.linalg.qr(frame.root[sds].T, "complete")[0])
    plain, finer = Whitened(density, frame), Whitened(density.with_nodes(2 * density.nodes), frame)
    low, high = np.reshape([_ends(plain, axis) for axis in range(len(sds))], (-1, 2)).T
    region, rng = Region(low, high, np.sqrt([chdtri(size - len(sds), _LEFT_OUT)])), np.random.default_rng(0)
    # With this, the polynomial meets the quadrature that takes over outside the region.
    offset = plain(np.zeros(size))[0] - finer(np.zeros(size))[0]

    def measured(count: int) -> tuple[np.ndarray, ...]:
        points = _scatter(region, size, count, rng)
        values, slopes = evaluate(finer, points, plan)
        return points, values + offset, slopes

    (trials, truth, _), known = measured(_TRIALS), measured(1)
    for rung in ladder:
        terms = _terms(size, len(sds), rung)
        if len(terms) > most:
            break
        if count := _POINTS_PER_TERM * len(terms) - len(known[0]):
            known = tuple(map(np.concatenate, zip(known, measured(count), strict=True)))
        found = Whitened(density, frame, region, fit_polynomial(terms, len(sds), *known))
        error = np.std([found(x)[0] for x in trials] - truth)
        if error <= AIMED_ERROR:
            return found
        if not error < rung.hopeless:
            break
    return None
