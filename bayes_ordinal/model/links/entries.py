"""The links by name. To add one, add an entry to `LINKS`: `Link.from_formulas` makes it from the least.

These four have curves and kernels of their own, for speed.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from bayes_ordinal.errors import unknown
from bayes_ordinal.model.links.link import Link, kernels


def _exp(x: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(x, 700))


def _logit(p: np.ndarray) -> np.ndarray:
    """SciPy's takes one number at a time, and would be most of the cost of drawing ratings."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(np.divide(p, np.subtract(1, p)))


def _normal_log_cdf(x: Any) -> Any:
    import pymc as pm

    return pm.logcdf(pm.Normal.dist(), x)


_LOGIT = Link(
    name="logit",
    cdf=special.expit,
    tail=lambda x: special.expit(-x),
    pdf=lambda x: special.expit(x) * special.expit(-x),
    quantile=_logit,
    tail_quantile=lambda p: -_logit(p),
    variance=np.pi**2 / 3,
    log_cdf=lambda x, pt: -pt.softplus(-x),
    log_tail=lambda x, pt: -pt.softplus(x),
    make_row_likelihood=lambda: kernels("intervals").LOGIT,
    step=0.9,
    smoothness=1.4,
    symmetric=True,
    gives_odds_ratios=True,
    instead_in_bambi=None,
    compiled_average=lambda *grid: kernels("logistic_normal").logistic_sides(*grid),
)

_PROBIT = Link(
    name="probit",
    cdf=special.ndtr,
    tail=lambda x: special.ndtr(-x),
    pdf=lambda x: np.exp(-x * x / 2) / np.sqrt(2 * np.pi),
    quantile=special.ndtri,
    tail_quantile=lambda p: -special.ndtri(p),
    variance=1.0,
    log_cdf=lambda x, pt: _normal_log_cdf(x),
    log_tail=lambda x, pt: _normal_log_cdf(-x),
    make_row_likelihood=lambda: kernels("intervals").PROBIT,
    step=1.0,
    smoothness=1.0,
    symmetric=True,
    instead_in_bambi=None,
    exact_average=lambda cuts, sd: special.ndtr(cuts / np.hypot(1, sd)),
)

_CLOGLOG = Link(
    name="cloglog",
    cdf=lambda x: -np.expm1(-_exp(x)),
    tail=lambda x: np.exp(-_exp(x)),
    pdf=lambda x: _exp(x) * np.exp(-_exp(x)),
    quantile=lambda p: np.log(-np.log1p(-p)),
    tail_quantile=lambda p: np.log(-np.log(p)),
    variance=np.pi**2 / 6,
    log_cdf=lambda x, pt: pt.log1mexp(-pt.exp(pt.clip(x, -700, 700))),
    log_tail=lambda x, pt: -pt.exp(pt.minimum(x, 700)),
    make_row_likelihood=lambda: kernels("intervals").CLOGLOG,
    step=0.5,
    smoothness=0.7,
    instead_in_bambi=None,
)

_LOGLOG = replace(_CLOGLOG.mirror, name="loglog", instead_in_bambi="Reverse the levels and use cloglog")

LINKS = {link.name: link for link in (_LOGIT, _PROBIT, _CLOGLOG, _LOGLOG)}


def link_named(name: str) -> Link:
    if not isinstance(name, str) or name not in LINKS:
        raise unknown("link", name, LINKS)
    return LINKS[name]
