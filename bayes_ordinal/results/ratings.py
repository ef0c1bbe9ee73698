"""Ratings given the parameters and every group's effect: their likelihood, and draws of them."""

from collections.abc import Sequence

import numpy as np

from bayes_ordinal.core.links import Link
from bayes_ordinal.results.group_effects import Known
from bayes_ordinal.spec.design import Design
from bayes_ordinal.spec.layout import Parameters
from bayes_ordinal.spec.predictor import bounds, cuts, group_shift


def row_loglik(
    link: Link, parameters: Parameters, design: Design, codes: Sequence[np.ndarray], effects: Known, y: np.ndarray
) -> np.ndarray:
    """By set and row: log(F(upper) - F(lower)), from the tail in which nothing cancels. It uses no kernel."""
    lower, upper = bounds(parameters, design, y, group_shift(design, codes, effects))
    mass = np.where(lower + upper > 0, link.tail(lower) - link.tail(upper), link.cdf(upper) - link.cdf(lower))
    return np.log(np.maximum(mass, 1e-300))


def draw_codes(cumulative: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A rating is the count of cuts, along the last axis, whose P(Y <= k) a uniform number exceeds."""
    return (rng.random((*cumulative.shape[:-1], 1)) > cumulative).sum(axis=-1)


def draw_ratings(
    link: Link,
    parameters: Parameters,
    design: Design,
    codes: Sequence[np.ndarray],
    effects: Known,
    rng: np.random.Generator,
) -> np.ndarray:
    """By set and row: a code from 0 to K - 1."""
    return draw_codes(link.cdf(cuts(parameters, design, group_shift(design, codes, effects))), rng)
