"""exp, log and the normal tail on lanes. A call into the C library would take one lane at a time.

Each is a polynomial that interpolates NumPy's or SciPy's function on a reduced range, to about 1e-13.
This module is also the `xp` that a link's formulas are given on lanes.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import erfcx, exprel

from bayes_ordinal.compute.compile.jit import inlined
from bayes_ordinal.compute.compile.lanes import Lanes, maximum, minimum, or_bits, polynomial, shift_bits, where


def _interpolate(function: Callable, degree: int, low: float, high: float) -> tuple[float, ...]:
    points = low + (high - low) * (np.polynomial.chebyshev.chebpts1(degree + 1) + 1) / 2
    return tuple(np.linalg.solve(np.vander(points, increasing=True), function(points)).tolist())


_LOG2 = math.log(2)
# Adding this rounds to a whole number k, and leaves the exponent field of 2^k in the lowest bits.
_ROUND = 1.5 * 2**52 + 1023
_EXP = _interpolate(np.exp, 9, -_LOG2 / 2, _LOG2 / 2)
_EXPREL = _interpolate(exprel, 5, 0, 0.05)
_ATANH = _interpolate(lambda s: 2 * np.arctanh(np.sqrt(s)) / np.sqrt(s), 6, 0, 0.03)
_MILLS = _interpolate(lambda s: erfcx(4 * (1 + s) / (1 - s) / 2**0.5) * (np.pi / 2) ** 0.5 * 8 / (1 - s), 19, -1, 1)


@inlined
def bounded_exp(x: Lanes) -> Lanes:
    """exp(x) for x within +-700."""
    rounded = x * (1 / _LOG2) + _ROUND
    return polynomial(x - (rounded - _ROUND) * _LOG2, _EXP) * shift_bits(rounded, 52, 0)


@inlined
def exp(x: Lanes) -> Lanes:
    """exp(x), at most exp(700), and exactly 0 below exp(-300): subnormal products are very slow."""
    return where(x < -300.0, 0.0, bounded_exp(minimum(maximum(x, -300.0), 700.0)))


@inlined
def inverse_expm1(x: Lanes) -> Lanes:
    """1 / (exp(x) - 1) for x > 0."""
    small, tail = x < 0.05, exp(-x)
    return where(small, 1.0, tail) / where(small, x * polynomial(minimum(x, 0.05), _EXPREL), 1.0 - tail)


@inlined
def log(x: Lanes) -> Lanes:
    """log(x) for x > 0, from x = m 2^k with m near 1, and log(m) = 2 atanh((m - 1) / (m + 1))."""
    field = or_bits(shift_bits(x * 2**0.5, 0, 52), 2.0**52)
    power = field - (2.0**52 + 1023)
    mantissa = x * shift_bits(_ROUND - power, 52, 0)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return power * _LOG2 + s * polynomial(s * s, _ATANH)


@inlined
def log1p(x: Lanes) -> Lanes:
    """log(1 + x). The ratio undoes the rounding of the sum."""
    total = 1.0 + x
    return where(abs(x) < 1e-15, x, log(total) * x / (total - 1.0))


@inlined
def logaddexp(x: Lanes, y: Lanes) -> Lanes:
    """log(exp(x) + exp(y))."""
    return maximum(x, y) + log1p(exp(-abs(x - y)))


@inlined
def mills(x: Lanes) -> Lanes:
    """The normal upper tail over the normal density, for x >= 0."""
    inverse = 1.0 / (x + 4.0)
    return inverse * polynomial(1.0 - 8.0 * inverse, _MILLS)
