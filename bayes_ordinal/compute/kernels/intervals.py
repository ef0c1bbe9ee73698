"""The row likelihood P = F(upper) - F(lower) of each link, on lanes.

Each function takes the bounds and odds = 1 / expm1(upper - lower), which no group effect changes. It returns

    mantissa, exponent   P = mantissa * exp(exponent), so that no tail underflows and rows multiply without a log
    d_lower, d_upper     the derivatives of log P
    curvature            minus the second derivative of log P as both bounds move together

The open end of the first or last category is a very large bound, whose derivative is zero.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from bayes_ordinal.compute.compile.jit import inlined, variant
from bayes_ordinal.compute.compile.lanes import Lanes, maximum, minimum, spread, where
from bayes_ordinal.compute.kernels.special import bounded_exp, exp, inverse_expm1, mills

type Interval = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]

# Past this, 1 + exp(-x) is 1 in double precision.
_FAR = 40.0
_PEAK = 1 / math.sqrt(2 * math.pi)


class RowLikelihood(NamedTuple):
    """Such a function, as the kernels take it. Its log must be concave as both bounds move together."""

    key: str  # names its compiled code, so it must change with any code that lies outside this folder
    interval: Callable[[Lanes, Lanes, Lanes], Interval]
    is_logit: bool = False  # whether `logit_factored` gives the same


@inlined
def logit(lower: Lanes, upper: Lanes, odds: Lanes) -> Interval:
    """With q = exp(near), P = q / ((1 + q)(1 + odds + q odds)). By symmetry, near is min(upper, -lower)."""
    flip = -lower < upper
    near = minimum(upper, -lower)
    q = bounded_exp(minimum(maximum(near, -_FAR), _FAR))
    first, second = 1.0 + q, 1.0 + odds + q * odds
    inverse = 1.0 / (first * second)
    above, below = second * inverse, q * odds * first * inverse
    d_near, d_far = above + odds, -below - odds
    return (
        q * inverse,
        minimum(near + _FAR, 0.0),
        where(flip, -d_near, d_far),
        where(flip, -d_far, d_near),
        above * (1.0 - above) + below * (1.0 - below),
    )


# While bounds and shifts stay within this, `logit_factored` cannot overflow.
MODERATE = _FAR / 2


@inlined
def logit_factored(a: Lanes, b: Lanes, odds: Lanes) -> Interval:
    """`logit` from a = exp(lower) and b = exp(-upper): P = (1 - ab) / ((1 + a)(1 + b)).

    A shift that a group's rows share only multiplies a and b, so a node costs no exp.
    """
    first, second = 1.0 + a, 1.0 + b
    inverse = 1.0 / (first * second)
    below, above = a * second * inverse, b * first * inverse
    curvature = above * (1.0 - above) + below * (1.0 - below)
    return (1.0 - a * b) * inverse, spread(0.0), -below - odds, above + odds, curvature


@inlined
def probit(lower: Lanes, upper: Lanes, odds: Lanes) -> Interval:
    """P = Phi(near) - Phi(far), through Mills ratios. In the tail, the density at near is factored out."""
    flip = -lower < upper
    near, far = minimum(upper, -lower), minimum(lower, -upper)
    in_tail = near < 0.0
    half_square = -0.5 * near * near
    exponent = where(in_tail, half_square, 0.0)
    f_near = _PEAK * exp(half_square - exponent)
    f_far = _PEAK * exp(-0.5 * far * far - exponent)
    beyond = f_near * mills(abs(near))
    mantissa = maximum(where(in_tail, beyond, 1.0 - beyond) - f_far * mills(-far), 1e-30)
    inverse = 1.0 / mantissa
    d_near, d_far = f_near * inverse, -f_far * inverse
    slope = d_near + d_far
    return (
        mantissa,
        exponent,
        where(flip, -d_near, d_far),
        where(flip, -d_far, d_near),
        maximum(near * d_near + far * d_far + slope * slope, 0.0),
    )


@inlined
def cloglog(lower: Lanes, upper: Lanes, odds: Lanes) -> Interval:
    """With a = exp(lower) and b = exp(upper), P = exp(-a) (1 - exp(a - b))."""
    underflow = minimum(upper + _FAR, 0.0)
    a = exp(minimum(lower - underflow, 200.0))
    b = bounded_exp(minimum(maximum(upper, -_FAR), 250.0))
    ratio = inverse_expm1(b / (1.0 + odds))
    d_lower, d_upper = -a * (1.0 + ratio), b * ratio
    inner = (b - a) * ratio
    return 1.0 / (1.0 + ratio), underflow - a, d_lower, d_upper, maximum(a + inner * (b - a + inner - 1.0), 0.0)


def mirrored(likelihood: RowLikelihood) -> RowLikelihood:
    """That of the negated error."""
    key, original = f"mirrored_{likelihood.key}", likelihood.interval

    @variant(key)
    def interval(lower: Lanes, upper: Lanes, odds: Lanes) -> Interval:
        mantissa, exponent, d_lower, d_upper, curvature = original(-upper, -lower, odds)
        return mantissa, exponent, -d_upper, -d_lower, curvature

    return RowLikelihood(key, interval)


LOGIT = RowLikelihood("logit", logit, is_logit=True)
PROBIT = RowLikelihood("probit", probit)
CLOGLOG = RowLikelihood("cloglog", cloglog)
