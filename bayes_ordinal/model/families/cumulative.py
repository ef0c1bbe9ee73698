"""The cumulative family: P(Y <= k) = F(cut_k). A rating is the count of cuts that a latent error exceeds."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_ordinal.model import predictor
from bayes_ordinal.model.design import Array, Design
from bayes_ordinal.model.families.family import Family, categories, count_below
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.links.normal_average import averaged_sides

if TYPE_CHECKING:
    from bayes_ordinal.compute.kernels.intervals import RowLikelihood

_TINY = 1e-300


class Cumulative(Family):
    name = "cumulative"
    ordered_thresholds = True

    @staticmethod
    def bounds(parameters: Parameters, design: Design, y: Array, shift: Array = 0, xp: Any = np) -> tuple[Array, Array]:
        """One row for each rating, between the two cuts around it."""
        return predictor.bounds(parameters, design, y, shift, xp)

    @property
    def row_likelihood(self) -> "RowLikelihood":
        return self.link.row_likelihood

    def log_probability(self, parameters: Parameters, design: Design, y: np.ndarray, shift: Array = 0) -> np.ndarray:
        """log(F(upper) - F(lower)), from the tail in which nothing cancels."""
        link = self.link
        lower, upper = self.bounds(parameters, design, y, shift)
        mass = np.where(lower + upper > 0, link.tail(lower) - link.tail(upper), link.cdf(upper) - link.cdf(lower))
        return np.log(np.maximum(mass, _TINY))

    def sides(self, cuts: np.ndarray, sd: np.ndarray) -> np.ndarray:
        return averaged_sides(self.link, cuts, sd)

    def probabilities(self, cuts: np.ndarray) -> np.ndarray:
        return categories([self.link.cdf(cuts), self.link.tail(cuts)])

    def quick_probabilities(self, cuts: np.ndarray) -> np.ndarray:
        """From F alone, which takes half as long."""
        return np.diff(self.link.cdf(cuts), prepend=0, append=1)

    def probability_slopes(self, cuts: np.ndarray, moves: np.ndarray) -> np.ndarray:
        rows, count, directions = moves.shape
        # In Fortran order NumPy's inner loops run over the many rows, and not over the few levels.
        slopes = np.empty((rows, count + 1, directions), order="F")
        np.multiply(moves, self.link.pdf(cuts)[:, :, None], out=slopes[:, :-1])
        slopes[:, -1] = 0
        for level in range(count, 0, -1):
            slopes[:, level] -= slopes[:, level - 1]
        return slopes

    def draw(self, cuts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        errors = self.link.quantile(np.maximum(rng.random(cuts.shape[1:]), _TINY))
        return count_below(errors, cuts)
