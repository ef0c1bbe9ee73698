"""One block's integrands, and their peaks.

A group's effects are v ~ Normal(0, I), of 0, 1 or 2 dimensions. Each row's bounds move by its loading a:

    f(v) = exp(-v'v / 2) * product over rows of (F(upper - a'v) - F(lower - a'v)) ^ weight

log f is concave for every link. The code is written for two effects; the compiler drops what fewer do not need.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from bayes_ordinal.core.blocks import WIDTH
from bayes_ordinal.core.intervals import INTERVALS
from bayes_ordinal.core.jit import inlined, variant
from bayes_ordinal.core.lanes import Lanes, any_lane, load, maximum, spread, sqrt, store, where
from bayes_ordinal.core.special import inverse_expm1, log

# So many mantissas can be multiplied without underflow.
_RUN = 8 * WIDTH
# Scratch holds three lanes for each row of a block.
ODDS, D_LOWER, D_UPPER = 0, WIDTH, 2 * WIDTH


def new_scratch(starts: np.ndarray) -> np.ndarray:
    """Room for the first block, which is the longest."""
    return np.empty(3 * starts[1])


@inlined
def open_block(
    lower: np.ndarray,
    upper: np.ndarray,
    loading: np.ndarray,
    weights: np.ndarray,
    first: int,
    last: int,
    scratch: np.ndarray,
) -> tuple:
    """Work out what is the same at every v, and return the block as the other functions take it."""
    weighted = False
    for slot in range(first, last, WIDTH):
        gap = maximum(load(upper, slot) - load(lower, slot), 1e-15)
        store(scratch, 3 * (slot - first) + ODDS, inverse_expm1(gap))
        weighted |= any_lane(load(weights, slot) > 1.0)
    return lower, upper, loading, weights, first, last, scratch, weighted


class Integrand(NamedTuple):
    evaluate: Callable
    peak: Callable


@cache
def integrand(link: str, effects: int) -> Integrand:
    interval = INTERVALS[link]

    @variant(f"{link}{effects}")
    def evaluate(block: tuple, v0: Lanes, v1: Lanes) -> tuple:
        """f(v) as mantissa and exponent, the gradient of log f, and minus its Hessian.

        Each row's derivatives are left in scratch.
        """
        lower, upper, loading, weights, first, last, scratch, weighted = block
        zero, one = spread(0.0), spread(1.0)
        product, exponent = one, -0.5 * (v0 * v0 + v1 * v1)
        g0, g1, h00, h01, h11 = -v0, -v1, one, zero, one
        for slot in range(first, last, WIDTH):
            a0 = load(loading, slot) if effects > 0 else zero
            a1 = load(loading, len(lower) + slot) if effects > 1 else zero
            shift = a0 * v0 + a1 * v1 if effects > 1 else a0 * v0
            row, weight = 3 * (slot - first), load(weights, slot)
            mantissa, power, d_lower, d_upper, curvature = interval(
                load(lower, slot) - shift, load(upper, slot) - shift, load(scratch, row + ODDS)
            )
            store(scratch, row + D_LOWER, d_lower)
            store(scratch, row + D_UPPER, d_upper)
            if weighted:
                power += log(mantissa)
            else:
                if slot > first and (slot - first) % _RUN == 0:
                    product, exponent = one, exponent + log(product)
                product = where(weight > 0.0, product * mantissa, product)
            exponent += weight * power
            slope, curvature = weight * (d_lower + d_upper), weight * curvature
            g0 -= slope * a0
            h00 += curvature * a0 * a0
            if effects > 1:
                g1 -= slope * a1
                h01 += curvature * a0 * a1
                h11 += curvature * a1 * a1
        return product, exponent, g0, g1, h00, h01, h11

    @variant(f"{link}{effects}")
    def peak(block: tuple, tolerance: float) -> tuple:
        """The mode of f, log f near it, and the lower triangle of R, where RR' is the inverse curvature there.

        Newton steps, halved where they overshoot. They always start at 0, so the result depends on the rows alone.
        """
        zero, one = spread(0.0), spread(1.0)
        v0, v1, step0, step1, best, gain = zero, zero, zero, zero, spread(-np.inf), one
        p00, p01, p11 = one, zero, one
        for _ in range(100):
            product, exponent, g0, g1, h00, h01, h11 = evaluate(block, v0 + step0, v1 + step1)
            height = log(product) + exponent
            rose = height > best - 1e-11 * (1.0 + abs(height))
            v0, v1, best = where(rose, v0 + step0, v0), where(rose, v1 + step1, v1), where(rose, height, best)
            p00, p01, p11 = where(rose, h00, p00), where(rose, h01, p01), where(rose, h11, p11)
            inverse = 1.0 / (h00 * h11 - h01 * h01)
            step0 = where(rose, (h11 * g0 - h01 * g1) * inverse, 0.5 * step0)
            step1 = where(rose, (h00 * g1 - h01 * g0) * inverse, 0.5 * step1) if effects > 1 else zero
            gain = where(rose, g0 * step0 + g1 * step1, gain)
            if not any_lane(gain > tolerance):
                break
        r00 = 1.0 / sqrt(p00 - p01 * p01 / p11)
        return v0 + step0, v1 + step1, best, r00, -r00 * p01 / p11, 1.0 / sqrt(p11)

    return Integrand(evaluate, peak)
