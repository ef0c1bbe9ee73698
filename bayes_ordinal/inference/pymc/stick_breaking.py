"""The textbook model's induced Dirichlet prior, as independent betas. It shares no density with the fast path.

The first beta is the share below the median cut. Each of the others is one level's part of what is left on its side,
going outwards.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_ordinal.inference.density.warps import GapWarp, from_log_gaps, log_gaps
from bayes_ordinal.inference.nuts.empty_levels import gap_warp, ratings_by_gap
from bayes_ordinal.model.priors.induced_dirichlet import DF, apart
from bayes_ordinal.model.spec import Spec

# From the series' start, these reach full precision.
_NEWTON_STEPS = 3
# The angle's equation loses its digits in a smaller tail, which lies tens of thousands of scales out.
_LEAST_TAIL = 1e-15


class _WarpedOdds(pm.distributions.transforms.Transform):
    """The log odds, in the coordinates that `log_gaps` gives a level with no rating."""

    name = "warped"
    ndim_supp = 1

    def __init__(self, warp: GapWarp) -> None:
        self.warp = warp

    def forward(self, value: Any, *inputs: Any) -> Any:
        return from_log_gaps(pt.log(value) - pt.log1p(-value), self.warp, pt)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.sigmoid(log_gaps(value, self.warp, pt)[0])

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        log_odds, log_jacobian = log_gaps(value, self.warp, pt)
        return log_jacobian - (pt.softplus(log_odds) + pt.softplus(-log_odds)).sum(axis=-1)


def student_quantile(below: Any) -> Any:
    """Of Student-t with 3 degrees of freedom: -sqrt(3) cot(a), where a - sin(a) cos(a) is pi times the tail."""
    lower = below < 0.5
    target = np.pi * pt.maximum(pt.switch(lower, below, 1 - below), _LEAST_TAIL)
    angle = (1.5 * target) ** (1 / 3)
    angle = angle * (1 + angle**2 / 15 + 2 * angle**4 / 175)
    for _ in range(_NEWTON_STEPS):
        angle = angle - (angle - pt.sin(2 * angle) / 2 - target) / (2 * pt.sin(angle) ** 2)
    return pt.switch(lower, -1, 1) * DF**0.5 / pt.tan(angle)


def induced_dirichlet_prior(spec: Spec) -> Any:
    """Declare the betas in the model in context, and return the centred thresholds."""
    block, concentration, steps = spec.scaling.blocks[0], spec.scaling.concentration, spec.scaling.steps
    pivot = np.flatnonzero(~steps.any(axis=1))[0]

    def beyond(by_level: np.ndarray) -> np.ndarray:
        """By inner level, the total of the levels further out."""
        under, over = np.cumsum(by_level)[:-2], np.cumsum(by_level[::-1])[-3::-1]
        return np.where(np.arange(len(under)) < pivot, under, over)

    alpha = np.append(concentration[: pivot + 1].sum(), concentration[1:-1])
    beta = np.append(concentration[pivot + 1 :].sum(), beyond(concentration))
    options = {}
    if (warp := gap_warp(spec)) is not None:
        left = beyond(concentration + np.r_[spec.counts[0], ratings_by_gap(spec), spec.counts[-1]])
        options["default_transform"] = _WarpedOdds(GapWarp(np.append(1, warp.shape), np.append(0, -np.log(left))))
    splits = pm.Beta("threshold_splits", alpha, beta, **options)

    kept = pt.exp(abs(steps) @ pt.log(pt.maximum(1 - splits[1:], _LEAST_TAIL)))
    upper = np.arange(len(steps)) > pivot
    standard = np.where(upper, -1, 1) * student_quantile(pt.switch(upper, 1 - splits[0], splits[0]) * kept)
    return apart(block.location + block.scale * standard, pt)
