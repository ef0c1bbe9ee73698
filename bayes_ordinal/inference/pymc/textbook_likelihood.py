"""The textbook model's likelihood, in plain PyTensor and in log space. It shares no code with the kernels."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_ordinal.model.links import Link


def _log_probability(link: Link, y: Any, cuts: Any, weights: Any) -> Any:
    """weights * log(F(upper) - F(lower)), taken from the tail in which nothing cancels."""
    last = cuts.shape[-1]
    lower, upper = (pt.take_along_axis(cuts, pt.clip(k, 0, last - 1)[..., None], axis=-1)[..., 0] for k in (y - 1, y))
    inner = (y > 0) & (y < last)
    from_right = pt.eq(y, last) | (inner & (lower + upper > 0))
    whole = pt.switch(from_right, link.log_tail(lower, pt), link.log_cdf(upper, pt))
    rest = pt.switch(from_right, link.log_tail(upper, pt), link.log_cdf(lower, pt))
    return weights * (whole + inner * pt.log1mexp(pt.switch(inner, rest - whole, -1.0)))


def _draw(link: Link, cuts: Any, weights: Any, size: Any) -> Any:
    """A rating is the count of cuts whose probability a uniform number exceeds."""
    return (pt.log(pm.Uniform.dist(size=cuts.shape[:-1]))[..., None] > link.log_cdf(cuts, pt)).sum(axis=-1)


def observe_ratings(name: str, link: Link, cuts: Any, weights: np.ndarray, y: np.ndarray) -> None:
    """Add the observed codes 0..K-1 to the model in context. `cuts` is F's argument by row and cut."""
    pm.CustomDist(
        name, cuts, weights, logp=partial(_log_probability, link), dist=partial(_draw, link),
        signature="(k),()->()", support_point=lambda y, *_: pt.zeros_like(y), observed=y, dims="row",
    )  # fmt: skip
