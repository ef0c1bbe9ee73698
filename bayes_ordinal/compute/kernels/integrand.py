"""One block's integrands, and their peaks.

A group's effects are v ~ Normal(0, I), of 0, 1 or 2 dimensions. Each row's bounds move by its loading a:

    f(v) = exp(-v'v / 2) * product over rows of (F(upper - a'v) - F(lower - a'v)) ^ weight

log f is concave for every link. The code is written for two effects; the compiler drops what fewer do not need.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from bayes_ordinal.compute.blocks import WIDTH
from bayes_ordinal.compute.compile.jit import variant
from bayes_ordinal.compute.compile.lanes import Lanes, any_lane, load, maximum, spread, sqrt, store, where
from bayes_ordinal.compute.kernels.intervals import MODERATE, RowLikelihood, logit_factored
from bayes_ordinal.compute.kernels.special import bounded_exp, exp, inverse_expm1, log

# So many mantissas can be multiplied without underflow.
_RUN = 8 * WIDTH
# Scratch holds these lanes for each row of a block.
SCRATCH = 5
ODDS, D_LOWER, D_UPPER, EXP_LOWER, EXP_UPPER = range(0, SCRATCH * WIDTH, WIDTH)


@register_jitable
def new_scratch(starts: np.ndarray) -> np.ndarray:
    """Room for the first block, which is the longest."""
    return np.empty(SCRATCH * starts[1])


class Integrand(NamedTuple):
    open_block: Callable
    evaluate: Callable
    peak: Callable


@cache
def integrand(likelihood: RowLikelihood, effects: int) -> Integrand:
    interval, can_factor = likelihood.interval, likelihood.is_logit and effects == 1
    key = f"{likelihood.key}{effects}"

    @variant(key)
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
        weighted, factored = False, can_factor
        for slot in range(first, last, WIDTH):
            row, low, high = SCRATCH * (slot - first), load(lower, slot), load(upper, slot)
            weighted |= any_lane(load(weights, slot) > 1.0)
            if can_factor:
                a, b = exp(low), exp(-high)
                store(scratch, row + EXP_LOWER, a)
                store(scratch, row + EXP_UPPER, b)
                store(scratch, row + ODDS, a * b / (1.0 - a * b))
                unshared = any_lane(abs(load(loading, slot) - load(loading, first)) > 0.0)
                factored &= not (unshared or any_lane(maximum(low, -high) > MODERATE) or any_lane(high - low < 1e-3))
        if not factored:
            for slot in range(first, last, WIDTH):
                gap = maximum(load(upper, slot) - load(lower, slot), 1e-15)
                store(scratch, SCRATCH * (slot - first) + ODDS, inverse_expm1(gap))
        return lower, upper, loading, weights, first, last, scratch, weighted, factored

    @variant(key)
    def evaluate(block: tuple, v0: Lanes, v1: Lanes, keep: bool) -> tuple:
        """f(v) as mantissa and exponent, the gradient of log f, and minus its Hessian.

        With `keep`, each row's derivatives are left in scratch.
        """
        lower, upper, loading, weights, first, last, scratch, weighted, factored = block
        zero, one = spread(0.0), spread(1.0)
        product, exponent = one, -0.5 * (v0 * v0 + v1 * v1)
        g0, g1, h00, h01, h11 = -v0, -v1, one, zero, one
        up, down = one, one
        if can_factor and factored:
            shift = load(loading, first) * v0
            factored = not any_lane(abs(shift) > MODERATE)
            up = bounded_exp(shift)
            down = 1.0 / up
        for slot in range(first, last, WIDTH):
            a0 = load(loading, slot) if effects > 0 else zero
            a1 = load(loading, len(lower) + slot) if effects > 1 else zero
            row, weight = SCRATCH * (slot - first), load(weights, slot)
            odds = load(scratch, row + ODDS)
            if can_factor and factored:
                parts = logit_factored(load(scratch, row + EXP_LOWER) * down, load(scratch, row + EXP_UPPER) * up, odds)
            else:
                shift = a0 * v0 + a1 * v1 if effects > 1 else a0 * v0
                parts = interval(load(lower, slot) - shift, load(upper, slot) - shift, odds)
            mantissa, power, d_lower, d_upper, curvature = parts
            if keep:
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

    @variant(key)
    def peak(block: tuple, v0: Lanes, v1: Lanes, tolerance: float) -> tuple:
        """The mode of f, log f near it, and the lower triangle of R, where RR' is the inverse curvature there.

        Newton steps from v, halved where they overshoot.
        """
        zero, one = spread(0.0), spread(1.0)
        step0, step1, best, gain = zero, zero, spread(-np.inf), one
        p00, p01, p11 = one, zero, one
        for _ in range(100):
            product, exponent, g0, g1, h00, h01, h11 = evaluate(block, v0 + step0, v1 + step1, False)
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

    return Integrand(open_block, evaluate, peak)
