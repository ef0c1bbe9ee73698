"""The one interface through which later stages read a result of any engine.

An effect is a function of the parameters. Apply it to every one of a result's `parameters`, and hand the values to
`summarise`: for a posterior they are draws, and for Wald and GEE the steps of the delta method.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from scipy import special

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.table import Table

type Scale = Literal["identity", "log", "logit"]
type Effects = tuple[np.ndarray, ...]  # by grouping: set x group x effect, on the user's scale

# Each scale's function, and its inverse.
SCALES = {"identity": (np.asarray, np.asarray), "log": (np.log, np.exp), "logit": (special.logit, special.expit)}


class Summary(NamedTuple):
    """The columns that every table has."""

    estimate: np.ndarray
    std_error: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def tails(prob: float) -> np.ndarray:
    """The quantiles at which an equal-tailed interval ends."""
    if not (isinstance(prob, Real) and 0 < prob < 1):
        raise InputError(f"prob= is the interval's probability, between 0 and 1, such as 0.95; got {prob!r}.")
    return np.array([1 - prob, 1 + prob]) / 2


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    """`spec` is the model's, less any empty levels that the engine could not fit."""

    engine: ClassVar[str]
    model: Any
    spec: Spec

    @property
    @abstractmethod
    def parameters(self) -> Parameters:
        """The sets of parameters, along one leading axis."""

    @abstractmethod
    def with_effects(self) -> Iterator[tuple[Parameters, Effects]]:
        """Sets with each group's own effects, in chunks. Join a function's values on them along the first axis."""

    @abstractmethod
    def summarise(self, values: np.ndarray, scale: Scale = "identity", prob: float = 0.95) -> Summary:
        """Reduce the first axis, which runs over the sets. Give ratios the log scale, and probabilities the logit."""

    @property
    @abstractmethod
    def problems(self) -> list[str]:
        """Reasons not to trust the numbers, each with what to do."""

    @abstractmethod
    def summary(self, prob: float = 0.95) -> Table:
        """A row for each parameter."""

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def coefficient_meaning(spec: Spec) -> str:
    """The target, scale and direction of a mixed model's coefficients."""
    scale = "log odds ratios" if spec.link.name == "logit" else f"shifts on the {spec.link.name} scale"
    scale += " where the scale predictors are 0" * (spec.design.scale is not None)
    if not spec.groupings:
        return f"Coefficients are {scale}, conditional on the other predictors; positive means higher {spec.outcome}."
    names = " and ".join(group.name for group in spec.groupings)
    return (
        f"Coefficients are {scale}, conditional on the {names} effect, not population-averaged; "
        f"positive means higher {spec.outcome}."
    )
