"""The links: each is the distribution F of the latent error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_ordinal.errors import unknown

type Curve = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Link:
    """F with its upper tail, density, inverse and variance. `mirror` names the link of the negated error."""

    name: str
    cdf: Curve
    pdf: Curve
    quantile: Curve
    variance: float
    mirror: str

    def tail(self, x: np.ndarray) -> np.ndarray:
        """1 - F(x), accurate where it is small."""
        return LINKS[self.mirror].cdf(-x)

    def __reduce__(self) -> tuple:
        return link_named, (self.name,)


def _exp(x: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(x, 700))


def _logistic_pdf(x: np.ndarray) -> np.ndarray:
    return special.expit(x) * special.expit(-x)


def _logit(p: np.ndarray) -> np.ndarray:
    """SciPy's takes one number at a time, and would be most of the cost of drawing ratings."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(np.divide(p, np.subtract(1, p)))


def _normal_pdf(x: np.ndarray) -> np.ndarray:
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def _gumbel_pdf(x: np.ndarray) -> np.ndarray:
    return _exp(x) * np.exp(-_exp(x))


LINKS = {
    link.name: link
    for link in (
        Link("logit", special.expit, _logistic_pdf, _logit, np.pi**2 / 3, "logit"),
        Link("probit", special.ndtr, _normal_pdf, special.ndtri, 1.0, "probit"),
        Link(
            "cloglog",
            lambda x: -np.expm1(-_exp(x)),
            _gumbel_pdf,
            lambda p: np.log(-np.log1p(-p)),
            np.pi**2 / 6,
            "loglog",
        ),
        Link(
            "loglog",
            lambda x: np.exp(-_exp(-x)),
            lambda x: _gumbel_pdf(-x),
            lambda p: -np.log(-np.log(p)),
            np.pi**2 / 6,
            "cloglog",
        ),
    )
}


def link_named(name: str) -> Link:
    if not isinstance(name, str) or name not in LINKS:
        raise unknown("link", name, LINKS)
    return LINKS[name]
