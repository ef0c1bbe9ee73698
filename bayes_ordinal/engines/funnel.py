"""With few groups, the thresholds and between-group coefficients spread in proportion to the sd. Undo that."""

import numpy as np
from scipy.linalg import eigh

from bayes_ordinal.engines.density import block_places
from bayes_ordinal.engines.mode import linear_columns, row_information
from bayes_ordinal.engines.problem import Funnel, fold
from bayes_ordinal.spec.scaling import sd_block
from bayes_ordinal.spec.spec import Spec

# With more groups the sd is known well enough for its funnel and its skew to be slight.
FEW_GROUPS = 30


def find_funnel(spec: Spec, mode: np.ndarray) -> Funnel | None:
    """Read the spreads off a linear mixed model with the same design. Any error there costs speed, never accuracy."""
    unit = spec.integrated
    # Sampled effects carry the thresholds along in their own way.
    if unit is None or spec.explicit or spec.groupings[unit].effects[0] != "Intercept":
        return None
    if spec.group_copies(unit).sum() > FEW_GROUPS:
        return None
    places, x = block_places(spec), linear_columns(spec)
    linear, place = [0, *places["standard_beta"]], places[sd_block(unit, 0)]
    information, groups, copies = spec.weights * row_information(spec), spec.codes[unit], spec.group_copies(unit)
    sizes = np.bincount(groups, information, len(copies)) + 1e-12
    means = np.column_stack([np.bincount(groups, information * column, len(copies)) for column in x.T]) / sizes[:, None]
    thresholds, coefficients = spec.scaling.blocks[:2]
    prior = np.diag([(thresholds.scale**-2).sum(), *coefficients.scale**-2])
    without_means = prior + ((x - means[groups]).T * information * spec.copies) @ (x - means[groups])

    def precision(sd: float) -> np.ndarray:
        return without_means + (means.T * copies / (sd**2 + 1 / sizes)) @ means

    # Along each axis the variance is 1 at an sd of 0, and `widest` where the groups' means tell nothing.
    shares, axes = eigh(without_means, precision(0))
    axes, widest = axes[:, shares < 0.5], 1 / shares[shares < 0.5]
    middle = 1 / np.einsum("ik,ij,jk->k", axes, precision(0.5), axes)
    ceiling = (middle - 1) / (widest - middle) / 0.5**2
    rise, square = ceiling * widest, fold(mode[place]) ** 2
    out, back = np.zeros((2, len(mode), len(widest)))
    out[linear], back[linear] = axes, precision(0) @ axes
    unit_at_mode = np.sqrt((1 + ceiling * square) / (1 + rise * square))
    return Funnel(out, back, mode @ back, rise, ceiling, unit_at_mode, place)
