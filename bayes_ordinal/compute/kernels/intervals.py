"""The row likelihood P = F(upper) - F(lower) of each link, on lanes.

Each function takes the bounds and odds = 1 / expm1(upper - lower), which no group effect changes. It returns

    mantissa, exponent   P = mantissa * exp(exponent), so that no tail underflows and rows multiply without a log
    d_lower, d_upper     the derivatives of log P
    curvature            minus the second derivative of log P as both bounds move together

The open end of the first or last category is a very large bound, whose derivative is zero.
"""

import math

from bayes_ordinal.compute.compile.jit import inlined
from bayes_ordinal.compute.compile.lanes import Lanes, maximum, minimum, spread, where
from bayes_ordinal.compute.kernels.special import bounded_exp, exp, inverse_expm1, mills

type Interval = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]

# Past this, 1 + exp(-x) is 1 in double precision.
_FAR = 40.0
_PEAK = 1 / math.sqrt(2 * math.pi)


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


@inlined
def loglog(lower: Lanes, upper: Lanes, odds: Lanes) -> Interval:
    """The mirror image of cloglog."""
    mantissa, exponent, d_lower, d_upper, curvature = cloglog(-upper, -lower, odds)
    return mantissa, exponent, -d_upper, -d_lower, curvature


INTERVALS = {"logit": logit, "probit": probit, "cloglog": cloglog, "loglog": loglog}
