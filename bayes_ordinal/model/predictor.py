"""Where the cuts lie for a row: P(Y <= k) = F((theta_k - nominal' gamma_k - x' beta - offset - z' u) / exp(s' zeta)).

The functions take NumPy arrays, whose leading axes run over draws, or PyTensor variables with `xp=pytensor.tensor`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_ordinal.model.design import Array, Design
from bayes_ordinal.model.layout import Parameters

# Stands for infinity at the open end of the scale, without making 0 * inf of a gradient.
OPEN = 1e100


def group_shift(design: Design, codes: Sequence[Array], effects: Sequence[Array], xp: Any = np) -> Array:
    """z' u by row, summed over the groupings whose effects (group x effect) are not None."""
    parts = zip(design.z, codes, effects, strict=True)
    return sum((xp.take(u.mT, code, axis=-1) * z.T).sum(axis=-2) for z, code, u in parts if u is not None)


def location(parameters: Parameters, design: Design, shift: Array = 0) -> Array:
    """eta by row: x' beta, the offset, and any shift by group effects."""
    eta = parameters.beta @ design.x.T
    if design.offset is not None:
        eta = eta + design.offset
    return eta if isinstance(shift, int) and shift == 0 else eta + shift


def sharpness(parameters: Parameters, design: Design, xp: Any = np) -> Array:
    """1 / exp(s' zeta) by row, or None without scale effects."""
    return None if design.scale is None else xp.exp(-(parameters.log_scale @ design.scale.T))


def cuts(parameters: Parameters, design: Design, shift: Array = 0, xp: Any = np) -> Array:
    """F's argument by row and cut."""
    values = parameters.thresholds[..., None, :] - location(parameters, design, shift)[..., None]
    if design.nominal is not None:
        values = values - design.nominal @ parameters.nominal
    factor = sharpness(parameters, design, xp)
    return values if factor is None else values * factor[..., None]


def bounds(parameters: Parameters, design: Design, y: Array, shift: Array = 0, xp: Any = np) -> tuple[Array, Array]:
    """The two of `cuts` around each row's rating, at a cost that does not grow with the number of categories."""

    def around(table: Array, end: float) -> tuple[Array, Array]:
        edge = xp.zeros_like(table[..., :1]) + end
        below, above = xp.concatenate([-edge, table], axis=-1), xp.concatenate([table, edge], axis=-1)
        return xp.take(below, y, axis=-1), xp.take(above, y, axis=-1)

    eta = location(parameters, design, shift)
    lower, upper = (side - eta for side in around(parameters.thresholds, OPEN))
    if design.nominal is not None:
        below, above = ((side * design.nominal.T).sum(axis=-2) for side in around(parameters.nominal, 0.0))
        lower, upper = lower - below, upper - above
    factor = sharpness(parameters, design, xp)
    return (lower, upper) if factor is None else (lower * factor, upper * factor)


def loading(parameters: Parameters, design: Design, grouping: int, xp: Any = np) -> Array:
    """By effect and row, how far a standardised effect v of one grouping moves F's argument."""
    values = (parameters.roots[grouping][..., None] * design.z[grouping].T[:, None, :]).sum(axis=-3)
    factor = sharpness(parameters, design, xp)
    return values if factor is None else values * factor[..., None, :]
