"""Ratings given the parameters and every group's effect: their likelihood, and draws of them."""

from collections.abc import Sequence

import numpy as np

from bayes_ordinal.model.design import Array, Design
from bayes_ordinal.model.families.family import Family, count_below
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.predictor import cuts, group_shift, map_cuts
from bayes_ordinal.results.group_effects import Known


def row_loglik(
    family: Family, parameters: Parameters, design: Design, codes: Sequence[np.ndarray], effects: Known, y: np.ndarray
) -> np.ndarray:
    """By set and row: the log probability of the rating. It uses no kernel."""
    return family.log_probability(parameters, design, y, group_shift(design, codes, effects))


def each_cut(parameters: Parameters, design: Design, shift: Array = 0) -> np.ndarray:
    """`cuts` with the cut as the first axis. NumPy is several times slower along a short last one."""

    def apart(table: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(table, -1, 0))[..., None]

    return cuts(map_cuts(apart, parameters), design, shift)[..., 0]


def draw_codes(chances: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """By replicate and row, from chances by row and category."""
    return count_below(rng.random((count, len(chances))), chances.T.cumsum(axis=0)[:-1])


def draw_ratings(
    family: Family, parameters: Parameters, design: Design, shift: Array, rng: np.random.Generator
) -> np.ndarray:
    """By set and row: a rating's code. `shift` is that of the group effects."""
    return family.draw(each_cut(parameters, design, shift), rng)
