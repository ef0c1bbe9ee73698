"""A function of several coordinates whose gradient is a polynomial, within a region.

A few leading coordinates may have high powers. A point's projection keeps those, and has 0 for the rest.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from scipy.linalg import cho_factor, cho_solve

type Term = tuple[int, ...]  # the coordinates that it multiplies, in order and with repeats


class Region(NamedTuple):
    """An interval for each leading coordinate, and a ball for the rest."""

    low: np.ndarray
    high: np.ndarray
    radius: np.ndarray  # one value


class Polynomial(NamedTuple):
    """Each term but the first, which is 1, is an earlier term times a coordinate."""

    parents: np.ndarray
    factors: np.ndarray
    slopes: np.ndarray  # term x coordinate: the gradient's coefficients
    shares: np.ndarray  # by term: its mean from a point's projection to the point, over its value there
    levels: np.ndarray  # by term: the coefficients of the value at the projection


@register_jitable
def contains(region: Region, x: np.ndarray) -> bool:
    square = 0.0
    for place in range(len(x)):
        if place >= len(region.low):
            square += x[place] ** 2
        elif not region.low[place] < x[place] < region.high[place]:
            return False
    return square < region.radius[0] ** 2


@register_jitable
def _fill_terms(parents: np.ndarray, factors: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """For one point, or for many along the last axes of `x` and `out`."""
    out[0] = 1.0
    for term in range(1, len(out)):
        out[term] = out[parents[term]] * x[factors[term]]


@register_jitable(fastmath={"reassoc", "contract"})
def value_at(polynomial: Polynomial, leading: int, x: np.ndarray, gradient: np.ndarray) -> float:
    """Fills the gradient. The value is that at the projection of x, plus the gradient's integral from there."""
    terms, value = np.empty(len(polynomial.shares)), 0.0
    _fill_terms(polynomial.parents, polynomial.factors, x, terms)
    for term in range(len(terms)):
        value += polynomial.levels[term] * terms[term]
    for place in range(len(x)):
        slope, mean_slope = 0.0, 0.0
        for term in range(len(terms)):
            part = polynomial.slopes[term, place] * terms[term]
            slope += part
            mean_slope += part * polynomial.shares[term]
        gradient[place] = slope
        if place >= leading:
            value += mean_slope * x[place]
    return value


def _least_squares(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The weights of the rows. Normal equations are many times quicker here than a QR."""
    gram = rows @ rows.T
    # High powers of one coordinate are nearly collinear.
    gram[np.diag_indices_from(gram)] *= 1 + 1e-12
    return cho_solve(cho_factor(gram, check_finite=False), rows @ targets, check_finite=False)


def fit_polynomial(
    terms: list[Term], leading: int, points: np.ndarray, values: np.ndarray, gradients: np.ndarray
) -> Polynomial:
    """The terms are sorted by length, and hold each term without its last coordinate too."""
    places = {term: place for place, term in enumerate(terms)}
    parents, factors = np.array([(places[term[:-1]], term[-1] if term else 0) for term in terms]).T
    shares = 1 / (1 + np.array([sum(axis >= leading for axis in term) for term in terms]))
    rows, levels = np.empty((len(terms), len(points))), np.zeros(len(terms))
    _fill_terms(parents, factors, points.T.copy(), rows)
    slopes = _least_squares(rows, gradients)
    integrals = (rows.T @ (slopes.T * shares).T * points)[:, leading:].sum(axis=1)
    leading_only = shares == 1
    levels[leading_only] = _least_squares(rows[leading_only], values - integrals)
    return Polynomial(parents, factors, slopes, shares, levels)
