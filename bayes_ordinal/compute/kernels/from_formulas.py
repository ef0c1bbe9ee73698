"""The row likelihood of any link, from its formulas for log F, log(1 - F), log f and the slope of log f."""

import hashlib
import pickle
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

from bayes_ordinal.compute.compile.jit import variant
from bayes_ordinal.compute.compile.lanes import Lanes, maximum, where
from bayes_ordinal.compute.kernels import special
from bayes_ordinal.compute.kernels.intervals import Interval, RowLikelihood
from bayes_ordinal.compute.kernels.special import exp, inverse_expm1

# A bound past this is the open end of the scale, even after a scale effect has shrunk it.
_OPEN = 1e50


def _identity(value: Any) -> Any:
    """All that compiling a formula would build in: its code, and the values that it reads from outside."""
    if isinstance(value, FunctionType):
        names = value.__code__.co_names
        read = [cell.cell_contents for cell in value.__closure__ or ()]
        read += [value.__globals__[name] for name in names if name in value.__globals__]
        members = [vars(part).get(name) for part in read if isinstance(part, ModuleType) for name in names]
        return [_identity(part) for part in (value.__code__, value.__defaults__, *read, *members)]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, *map(_identity, value.co_consts)]
    if isinstance(value, ModuleType):
        return value.__name__
    return pickle.dumps(value)


def _compiled(formula: Callable, key: str) -> Callable:
    """From a copy, as `variant` renames what it is given."""
    copy = FunctionType(formula.__code__, formula.__globals__, "formula", formula.__defaults__, formula.__closure__)
    return variant(key)(copy)


def likelihood(*formulas: Callable) -> RowLikelihood:
    """The formulas lie outside the files whose hash keys the cache, so the key is a hash of their own code."""
    key = hashlib.sha256(repr([_identity(formula) for formula in formulas]).encode()).hexdigest()[:32]
    log_cdf, log_tail, log_pdf, log_pdf_slope = (
        _compiled(formula, f"{key}_{place}") for place, formula in enumerate(formulas)
    )

    @variant(key)
    def interval(lower: Lanes, upper: Lanes, odds: Lanes) -> Interval:
        """P = exp(whole) - exp(rest), where both are values of log F, or in the right half of log(1 - F)."""
        has_lower, has_upper, on_right = lower > -_OPEN, upper < _OPEN, lower + upper > 0.0
        low, high = where(has_lower, lower, 0.0), where(has_upper, upper, 0.0)
        whole = where(on_right, log_tail(low, special), log_cdf(high, special))
        rest = where(on_right, log_tail(high, special), log_cdf(low, special))
        inverse = 1.0 + where(has_lower & has_upper, inverse_expm1(maximum(whole - rest, 1e-15)), 0.0)
        d_lower = where(has_lower, -exp(log_pdf(low, special) - whole) * inverse, 0.0)
        d_upper = where(has_upper, exp(log_pdf(high, special) - whole) * inverse, 0.0)
        slope = d_lower + d_upper
        bend = d_lower * log_pdf_slope(low, special) + d_upper * log_pdf_slope(high, special)
        return 1.0 / inverse, whole, d_lower, d_upper, maximum(slope * slope - bend, 0.0)

    return RowLikelihood(key, interval)
