"""All that the package knows of a link."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from bayes_ordinal.compute.kernels.intervals import RowLikelihood

type Curve = Callable[[np.ndarray], np.ndarray]
# A function of x and of a module `xp`, which is NumPy, PyTensor's `tensor` or the kernels' `special`.
type Formula = Callable[[Any, Any], Any]


def kernels(name: str) -> Any:
    """A module of `compute.kernels`. They import Numba, which building a model must not wait for."""
    return import_module(f"bayes_ordinal.compute.kernels.{name}")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Link:
    """The distribution F of the latent error. Its density must be log-concave, with tails no longer than exp(-|x|)."""

    name: str
    cdf: Curve
    tail: Curve  # 1 - F, accurate where it is small
    pdf: Curve
    quantile: Curve
    tail_quantile: Curve  # the inverse of `tail`
    variance: float
    log_cdf: Formula  # these two are the textbook model's
    log_tail: Formula
    make_row_likelihood: Callable[[], "RowLikelihood"]
    # On a grid of this step, the trapezoid rule integrates the density to within 1e-7.
    step: float
    # A width h at which |F''''| h^4 is at most 0.56, as it is for the standard normal at a width of 1.
    smoothness: float
    symmetric: bool = False
    # Whether F is logistic, so that a shift is a log odds ratio, the same at every cut.
    gives_odds_ratios: bool = False
    # What to do instead if Bambi lacks the link; None if Bambi has it under this name.
    instead_in_bambi: str | None = "Choose another link"
    # Two shortcuts for `normal_average`: E F(cut - u) from the cuts and u's sd, and its sum over a grid, compiled.
    exact_average: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    compiled_average: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None

    @classmethod
    def from_formulas(
        cls, *, log_cdf: Formula, log_tail: Formula, log_pdf: Formula, log_pdf_slope: Formula, **fields: Any
    ) -> "Link":
        """A link whose curves and kernel all follow from four formulas, which must be finite for every finite x.

        They may use arithmetic, `abs`, and `xp`'s exp, log, log1p, logaddexp, minimum, maximum and where.
        """

        def curve(formula: Formula, x: np.ndarray) -> np.ndarray:
            return np.exp(formula(x, np))

        return cls(
            cdf=partial(curve, log_cdf),
            tail=partial(curve, log_tail),
            pdf=partial(curve, log_pdf),
            log_cdf=log_cdf,
            log_tail=log_tail,
            make_row_likelihood=lambda: kernels("from_formulas").likelihood(log_cdf, log_tail, log_pdf, log_pdf_slope),
            **fields,
        )

    @cached_property
    def row_likelihood(self) -> "RowLikelihood":
        """F(upper) - F(lower), as the kernels take it."""
        return self.make_row_likelihood()

    @cached_property
    def mirror(self) -> "Link":
        """The link of the negated error."""
        if self.symmetric:
            return self
        return Link(
            name=f"mirrored {self.name}",
            cdf=lambda x: self.tail(-x),
            tail=lambda x: self.cdf(-x),
            pdf=lambda x: self.pdf(-x),
            quantile=lambda p: -self.tail_quantile(p),
            tail_quantile=lambda p: -self.quantile(p),
            variance=self.variance,
            log_cdf=lambda x, xp: self.log_tail(-x, xp),
            log_tail=lambda x, xp: self.log_cdf(-x, xp),
            make_row_likelihood=lambda: kernels("intervals").mirrored(self.row_likelihood),
            step=self.step,
            smoothness=self.smoothness,
        )

    def inverse(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        """The x at which F is `below` and 1 - F is `above`, from whichever is smaller."""
        return np.where(below < 0.5, self.quantile(below), self.tail_quantile(above))

    @property
    def shifts(self) -> str:
        """What coefficients are, in words."""
        return "log odds ratios" if self.gives_odds_ratios else f"shifts on the {self.name} scale"

    def __repr__(self) -> str:
        return f"Link({self.name!r})"

    def __reduce__(self) -> tuple:
        from bayes_ordinal.model.links.entries import link_named

        return link_named, (self.name,)
