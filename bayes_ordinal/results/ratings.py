"""Ratings given the parameters and every group's effect: their likelihood, and draws of them."""

from collections.abc import Iterable, Sequence

import numpy as np

from bayes_ordinal.model.design import Array, Design
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.links import Link
from bayes_ordinal.model.predictor import bounds, cuts, group_shift, map_cuts
from bayes_ordinal.results.group_effects import Known


def row_loglik(
    link: Link, parameters: Parameters, design: Design, codes: Sequence[np.ndarray], effects: Known, y: np.ndarray
) -> np.ndarray:
    """By set and row: log(F(upper) - F(lower)), from the tail in which nothing cancels. It uses no kernel."""
    lower, upper = bounds(parameters, design, y, group_shift(design, codes, effects))
    mass = np.where(lower + upper > 0, link.tail(lower) - link.tail(upper), link.cdf(upper) - link.cdf(lower))
    return np.log(np.maximum(mass, 1e-300))


def each_cut(parameters: Parameters, design: Design, shift: Array = 0) -> np.ndarray:
    """`cuts` with the cut as the first axis. NumPy is several times slower along a short last one."""

    def apart(table: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(table, -1, 0))[..., None]

    return cuts(map_cuts(apart, parameters), design, shift)[..., 0]


def count_below(values: np.ndarray, edges: Iterable[np.ndarray]) -> np.ndarray:
    """How many of its edges each value exceeds: a code from 0 to K - 1."""
    codes = np.zeros(values.shape, np.int8)
    for edge in edges:
        codes += (values > edge).view(np.int8)
    return codes


def draw_codes(chances: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """By replicate and row, from chances by row and category."""
    return count_below(rng.random((count, len(chances))), chances.T.cumsum(axis=0)[:-1])


def draw_ratings(
    link: Link, parameters: Parameters, design: Design, shift: Array, rng: np.random.Generator
) -> np.ndarray:
    """By set and row: the count of cuts that a latent error exceeds. `shift` is that of the group effects."""
    edges = each_cut(parameters, design, shift)
    return count_below(link.quantile(np.maximum(rng.random(edges.shape[1:]), 1e-300)), edges)
