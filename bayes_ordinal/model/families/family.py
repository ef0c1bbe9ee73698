"""What the rest of the package may ask of a family, and what is the same for all.

A row's cuts are F's K - 1 arguments, theta_k - eta, as `model.predictor` gives them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayes_ordinal.model.design import Array, Design
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.links import Link

if TYPE_CHECKING:
    from bayes_ordinal.compute.kernels.intervals import RowLikelihood


@dataclass(frozen=True)
class Family(ABC):
    link: Link

    name: ClassVar[str]
    ordered_thresholds: ClassVar[bool]  # whether each row's cuts must increase

    @staticmethod
    @abstractmethod
    def bounds(parameters: Parameters, design: Design, y: Array, shift: Array = 0, xp: Any = np) -> tuple[Array, Array]:
        """The rows that the kernel sees, as lower and upper bounds. One compiled graph of it serves every link."""

    @property
    @abstractmethod
    def row_likelihood(self) -> "RowLikelihood":
        """What the kernel makes of those bounds."""

    @abstractmethod
    def log_probability(self, parameters: Parameters, design: Design, y: np.ndarray, shift: Array = 0) -> np.ndarray:
        """Of each row's rating, by set and row. It uses no kernel."""

    @abstractmethod
    def sides(self, cuts: np.ndarray, sd: np.ndarray) -> np.ndarray:
        """P(Y <= k) and P(Y > k) along a new first axis, each accurate where it is small.

        They are averaged over a normal shift of all cuts, whose `sd` broadcasts to their shape and may be 0.
        """

    @abstractmethod
    def probabilities(self, cuts: np.ndarray) -> np.ndarray:
        """P(Y = k) along the last axis, from the cuts along it. Each is accurate however small it is."""

    def quick_probabilities(self, cuts: np.ndarray) -> np.ndarray:
        """The same, for a caller that can bear an absolute error of 1e-16. A family may have a cheaper way."""
        return self.probabilities(cuts)

    @abstractmethod
    def probability_slopes(self, cuts: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Row by level by direction: how `probabilities` follow `moves` of the cuts (row by cut by direction)."""

    @abstractmethod
    def draw(self, cuts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A rating's code for each row, from the cuts along the first axis."""


def categories(both: np.ndarray | Sequence[np.ndarray]) -> np.ndarray:
    """P(Y = k) along the last axis, from P(Y <= k) and P(Y > k). Each comes from the tail in which nothing cancels."""
    below, above = both
    chances = np.empty_like(below, shape=(*below.shape[:-1], below.shape[-1] + 1))
    chances[..., 0], chances[..., -1] = below[..., 0], above[..., -1]
    middle = np.subtract(above[..., :-1], above[..., 1:], out=chances[..., 1:-1])
    np.subtract(below[..., 1:], below[..., :-1], out=middle, where=below[..., :-1] < 0.5)
    return chances.clip(0, 1, out=chances)


def count_below(values: np.ndarray, edges: Iterable[np.ndarray]) -> np.ndarray:
    """How many of its edges each value exceeds: a code from 0 to K - 1."""
    codes = np.zeros(values.shape, np.int8)
    for edge in edges:
        codes += (values > edge).view(np.int8)
    return codes
