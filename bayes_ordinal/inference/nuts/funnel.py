"""With few groups, the thresholds and between-group coefficients spread in proportion to the sd. Undo that."""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import brentq

from bayes_ordinal.inference.density.density import block_places, has_funnel
from bayes_ordinal.inference.density.mode import Frame, linear_columns, row_information
from bayes_ordinal.inference.density.problem import Funnel, sd_at
from bayes_ordinal.inference.density.warps import SdWarp, signed_sd
from bayes_ordinal.model.priors.scaling import sd_block
from bayes_ordinal.results.plan import Plan


def _coordinate(sd: float, warp: SdWarp) -> float:
    return brentq(lambda x: signed_sd(x, warp)[0] - sd, 0, warp.reach[0] + 50)


def find_funnel(plan: Plan, mode: Frame, held: np.ndarray) -> tuple[Funnel, Frame] | None:
    """The funnel, and a frame near the mode in its coordinates. The places in `held` keep their plain coordinates.

    The spreads are read off a linear mixed model with the same design. Any error there costs speed, never accuracy.
    """
    spec, unit = plan.spec, plan.integrated
    if unit is None or not has_funnel(plan):
        return None
    places = block_places(spec)
    linear, place = np.append(0, places["standard_beta"]), places[sd_block(unit, 0)][0]
    moving = ~np.isin(linear, held)
    linear, x = linear[moving], linear_columns(spec)[:, moving]
    information, groups, copies = spec.weights * row_information(spec), spec.codes[unit], spec.group_copies(unit)
    sizes = np.bincount(groups, information, len(copies)) + 1e-12
    means = np.column_stack([np.bincount(groups, information * column, len(copies)) for column in x.T]) / sizes[:, None]
    thresholds, coefficients = spec.scaling.blocks[:2]
    thresholds_precision = (spec.scaling.concentration.sum() - 1) / thresholds.scale[0] ** 2
    prior = np.diag(np.append(thresholds_precision, coefficients.scale**-2)[moving])
    without_means = prior + ((x - means[groups]).T * information * spec.copies) @ (x - means[groups])

    def precision(sd: float) -> np.ndarray:
        return without_means + (means.T * copies / (sd**2 + 1 / sizes)) @ means

    # Along each axis the variance is 1 at an sd of 0, and `widest` where the groups' means tell nothing.
    shares, axes = eigh(without_means, precision(0))
    axes, widest = axes[:, shares < 0.5], 1 / shares[shares < 0.5]
    middle = 1 / np.einsum("ik,ij,jk->k", axes, precision(0.5), axes)
    ceiling = (middle - 1) / (widest - middle) / 0.5**2
    rise, sd, size = ceiling * widest, sd_at(mode.centre[place]), len(mode.centre)
    out, back = np.zeros((2, size, len(widest)))
    out[linear], back[linear] = axes, precision(0) @ axes
    unit_at_mode = np.sqrt((1 + ceiling * sd**2) / (1 + rise * sd**2))

    # The sd's coordinate is flat at 0, where the search could not leave it.
    error, start, root = np.sqrt(1 / np.median(sizes)), mode.centre.copy(), mode.root.copy()
    if place in held:
        warp, start[place] = SdWarp(np.zeros(1), np.ones(1)), max(abs(start[place]), 0.05)
    else:
        spread = np.hypot(sd * np.sqrt(copies.sum()), error)
        warp = SdWarp(np.array([spread]), np.array([spread / error]))
        start[place] = _coordinate(max(sd, error / 2), warp)
        root[place] /= np.linalg.norm(root[place])
    funnel = Funnel(out, back, mode.centre @ back, rise, ceiling, unit_at_mode, np.eye(size)[place], warp)
    return funnel, Frame(start, root)
