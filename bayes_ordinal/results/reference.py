"""The distribution to which a Wald statistic is referred."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_ordinal.results.result import tails

# From this many groups on, the normal will do.
FEW_GROUPS = 50


class Reference(NamedTuple):
    """By quantity: z / stretch has a t distribution. `df` is infinite for the normal, and NaN where none are left.

    It never gives a narrower interval or a smaller p than the normal would.
    """

    df: np.ndarray | float
    stretch: np.ndarray | float

    def reach(self, prob: float) -> np.ndarray:
        """Half an interval's width, in standard errors."""
        upper = tails(prob)[1]
        if np.isinf(self.df).all():
            return special.ndtri(upper)
        return np.maximum(special.ndtri(upper), special.stdtrit(self.df, upper) * self.stretch)

    def two_sided_p(self, z: np.ndarray) -> np.ndarray:
        normal = 2 * special.ndtr(-abs(z))
        if np.isinf(self.df).all():
            return normal
        return np.maximum(normal, 2 * special.stdtr(self.df, -abs(z) / self.stretch))


NORMAL = Reference(np.inf, 1.0)
