"""Where the cuts lie for a row: P(Y <= k) = F((theta_k - per-cut terms - eta) / scale). The terms give the parts.

The functions take NumPy arrays, whose leading axes run over draws, or PyTensor variables with `xp=pytensor.tensor`.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from bayes_ordinal.model.design import Array, Design
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.terms.kinds import TERMS

# Stands for infinity at the open end of the scale, without making 0 * inf of a gradient.
OPEN = 1e100


def group_shift(design: Design, codes: Sequence[Array], effects: Sequence[Array], xp: Any = np) -> Array:
    """z' u by row, summed over the groupings whose effects (group x effect) are not None."""
    parts = zip(design.z, codes, effects, strict=True)
    return sum((xp.take(u.mT, code, axis=-1) * z.T).sum(axis=-2) for z, code, u in parts if u is not None)


def _acting_on(part: str, design: Design) -> list[str]:
    return [kind for kind in design.columns if TERMS[kind].acts_on == part]


def _total(part: str, parameters: Parameters, design: Design) -> Array:
    """By row, or None where no term acts on the part."""
    values = [TERMS[kind].by_row(parameters, design.columns[kind]) for kind in _acting_on(part, design)]
    return reduce(add, values) if values else None


def location(parameters: Parameters, design: Design, shift: Array = 0) -> Array:
    """eta by row, with any shift by group effects."""
    eta = _total("eta", parameters, design)
    if eta is None:
        return shift
    return eta if isinstance(shift, int) and shift == 0 else eta + shift


def without_location(design: Design) -> Design:
    """For rows whose whole eta is given as the `shift`."""
    return design.with_columns(**dict.fromkeys(_acting_on("eta", design)))


def inverse_scale(parameters: Parameters, design: Design, xp: Any = np) -> Array:
    """1 / the latent scale by row, or None where no term changes that."""
    log_scale = _total("log_scale", parameters, design)
    return None if log_scale is None else xp.exp(-log_scale)


def map_cuts(function: Callable[[Array], Array], parameters: Parameters) -> Parameters:
    """With the function applied to each part whose last axis runs over the cuts."""
    blocks = {kind: function(block) for kind, block in parameters.blocks.items() if TERMS[kind].acts_on == "cuts"}
    return parameters._replace(thresholds=function(parameters.thresholds)).with_blocks(blocks)


def cuts(parameters: Parameters, design: Design, shift: Array = 0, xp: Any = np) -> Array:
    """F's argument by row and cut."""
    values = parameters.thresholds[..., None, :] - location(parameters, design, shift)[..., None]
    for kind in _acting_on("cuts", design):
        values = values - design.columns[kind] @ parameters.blocks[kind]
    factor = inverse_scale(parameters, design, xp)
    return values if factor is None else values * factor[..., None]


def bounds(parameters: Parameters, design: Design, y: Array, shift: Array = 0, xp: Any = np) -> tuple[Array, Array]:
    """The two of `cuts` around each row's rating, at a cost that does not grow with the number of categories."""

    def around(table: Array, end: float) -> tuple[Array, Array]:
        edge = xp.zeros_like(table[..., :1]) + end
        below, above = xp.concatenate([-edge, table], axis=-1), xp.concatenate([table, edge], axis=-1)
        return xp.take(below, y, axis=-1), xp.take(above, y, axis=-1)

    eta = location(parameters, design, shift)
    lower, upper = (side - eta for side in around(parameters.thresholds, OPEN))
    for kind in _acting_on("cuts", design):
        below, above = ((side * design.columns[kind].T).sum(axis=-2) for side in around(parameters.blocks[kind], 0.0))
        lower, upper = lower - below, upper - above
    factor = inverse_scale(parameters, design, xp)
    return (lower, upper) if factor is None else (lower * factor, upper * factor)


def loading(parameters: Parameters, design: Design, grouping: int, xp: Any = np) -> Array:
    """By effect and row, how far a standardised effect v of one grouping moves F's argument."""
    values = (parameters.roots[grouping][..., None] * design.z[grouping].T[:, None, :]).sum(axis=-3)
    factor = inverse_scale(parameters, design, xp)
    return values if factor is None else values * factor[..., None, :]
