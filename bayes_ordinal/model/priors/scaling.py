"""The priors sit on a standardised design. This is the way from there to the user's scale.

As in `predictor`, the functions take NumPy arrays with leading axes of draws, or PyTensor variables.
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from bayes_ordinal.model.design import Array
from bayes_ordinal.model.layout import Parameters


class Block(NamedTuple):
    """A vector of standardised values, with the family and the numbers of their prior."""

    name: str
    family: str
    df: Array
    location: Array
    scale: Array


class Nominal(NamedTuple):
    """Per-cut effects are a common coefficient plus departures from it that add up to 0 over the cuts."""

    common: Array  # nominal column x standardised coefficient
    basis: Array  # nominal column x standardised nominal column
    contrasts: Array  # (anchor - 1) x anchor, orthonormal
    means: Array
    corners: Array  # the centred rows among which the extreme ones are


class Spread(NamedTuple):
    basis: Array  # effect x standardised effect
    blocks: tuple[tuple[int, ...], ...]


class Scaling(NamedTuple):
    """`anchors` are the free thresholds: all of them, unless they are equidistant or symmetric."""

    blocks: tuple[Block, ...]
    concentration: Array  # around and between the anchors, of the induced Dirichlet prior. Sorted draws have 1
    steps: Array  # anchor x gap: how the gaps lead from a middle anchor to each of the others
    structure: Array  # cut x anchor, or None where they are the same
    basis: Array  # column x standardised coefficient
    shift: Array  # by standardised coefficient, how far the centring moves the thresholds
    origin: Array  # the mean offset, or None
    nominal: Nominal | None
    scale_basis: Array
    scale_means: Array
    spreads: tuple[Spread, ...]


def sd_block(grouping: int, effect: int) -> str:
    return f"standard_sd_{grouping}_{effect}"


def cor_block(grouping: int) -> str:
    return f"standard_cor_{grouping}"


def _correlation_root(partials: Array, blocks: tuple[tuple[int, ...], ...], xp: Any) -> Array:
    """The Cholesky factor of a correlation matrix, from its partial correlations."""
    size, zero = sum(map(len, blocks)), xp.zeros_like(partials[..., 0])
    entries, left = [[zero] * size for _ in range(size)], [zero + 1] * size
    for place, (i, j) in enumerate(pair for block in blocks for pair in combinations(block, 2)):
        entries[j][i] = partials[..., place] * left[j]
        left[j] = left[j] * xp.sqrt(1 - partials[..., place] ** 2)
    for j in range(size):
        entries[j][j] = left[j]
    return xp.stack([xp.stack(row, axis=-1) for row in entries], axis=-2)


def _root(values: dict[str, Array], grouping: int, spread: Spread, xp: Any) -> Array:
    sds = [values[sd_block(grouping, effect)] for block in spread.blocks for effect in block]
    root = spread.basis * xp.concatenate(sds, axis=-1)[..., None, :]
    if cor_block(grouping) in values:
        return root @ _correlation_root(2 * values[cor_block(grouping)] - 1, spread.blocks, xp)
    return root


def _per_cut(values: dict[str, Array], scaling: Scaling, nominal: Nominal, xp: Any) -> tuple[Array, Array]:
    """The anchors, and the nominal effects at each.

    Each gap widens to hypot(gap, need), where need is the most that any row's nominal effects take from it. That is
    a smooth map onto exactly the thresholds that stay ordered in every row, so no sampler meets a wall.
    """
    anchors, flat = values["centred_thresholds"], values["standard_nominal"]
    lead = [flat.shape[axis] for axis in range(flat.ndim - 1)]
    departures = (
        nominal.basis @ flat.reshape((*lead, nominal.basis.shape[0], nominal.contrasts.shape[0])) @ nominal.contrasts
    )
    need = (nominal.corners @ (departures[..., 1:] - departures[..., :-1])).max(axis=-2)
    gaps = anchors[..., 1:] - anchors[..., :-1]
    anchors = anchors + (xp.sqrt(gaps**2 + need**2) - gaps) @ scaling.steps.T
    common = values["standard_beta"] @ nominal.common.T
    return anchors + (departures * nominal.means[:, None]).sum(axis=-2), departures + common[..., None]


def to_user(values: dict[str, Array], scaling: Scaling, xp: Any = np) -> Parameters:
    """The parameters, from the values of the blocks."""
    thresholds, coefficients, nominal = values["centred_thresholds"], values["standard_beta"], None
    if scaling.nominal is not None:
        thresholds, nominal = _per_cut(values, scaling, scaling.nominal, xp)
    if scaling.structure is not None:
        thresholds = thresholds @ scaling.structure.T
        nominal = None if nominal is None else nominal @ scaling.structure.T
    thresholds = thresholds + (coefficients * scaling.shift).sum(axis=-1, keepdims=True)
    beta, log_scale = coefficients @ scaling.basis.T, None
    roots = tuple(_root(values, index, spread, xp) for index, spread in enumerate(scaling.spreads))
    if scaling.scale_basis is not None:
        # The standardised values hold at the mean of the scale predictors; the user's hold where those are 0.
        log_scale = values["standard_log_scale"] @ scaling.scale_basis.T
        unit = xp.exp((log_scale * scaling.scale_means).sum(axis=-1, keepdims=True))
        thresholds, beta, roots = thresholds * unit, beta * unit, tuple(root * unit[..., None] for root in roots)
        nominal = None if nominal is None else nominal * unit[..., None]
    if scaling.origin is not None:
        thresholds = thresholds + scaling.origin[0]
    return Parameters(thresholds, beta, nominal, log_scale, roots)
