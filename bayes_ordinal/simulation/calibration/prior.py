"""A Spec's prior in NumPy: the one that the samplers use, without PyMC."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.priors.induced_dirichlet import apart, draw_between, log_tilt
from bayes_ordinal.model.priors.scaling import Block, Nominal, Scaling, Spread, cor_block, sd_block, to_user
from bayes_ordinal.model.spec import Spec

_FAMILIES = {"normal": stats.norm, "student_t": stats.t, "exponential": stats.expon, "beta": stats.beta}


def _unfolded(block: Block) -> tuple[Any, tuple]:
    """SciPy's distribution and its arguments. A half family is the absolute value of this."""
    family = _FAMILIES[block.family.removeprefix("half_")]
    return family, (*[block.df] * family.numargs, block.location, block.scale)


def draw_prior(spec: Spec, count: int, rng: np.random.Generator) -> Parameters:
    """`count` sets of parameters from the prior, on the user's scale."""
    values = {}
    for block in spec.scaling.blocks:
        family, arguments = _unfolded(block)
        draws = family.rvs(*arguments, size=(count, len(block.scale)), random_state=rng)
        values[block.name] = abs(draws) if block.family.startswith("half_") else draws
    values["centred_thresholds"].sort(axis=-1)
    if (concentration := spec.scaling.concentration).min() < 1:
        block, end = spec.scaling.blocks[0], np.full(count, np.inf)
        values[block.name] = apart(block.location + block.scale * draw_between(-end, end, concentration, rng))
    return to_user(values, spec.scaling)


def _standard_spread(root: np.ndarray, grouping: int, spread: Spread) -> dict[str, np.ndarray]:
    standard = np.linalg.inv(spread.basis) @ root
    sds = np.linalg.norm(standard, axis=-1)
    values = {sd_block(grouping, effect): sds[..., [effect]] for effect in range(sds.shape[-1])}
    if pairs := [pair for block in spread.blocks for pair in combinations(block, 2)]:
        factor = np.linalg.qr(standard.mT, mode="r").mT
        factor = factor * np.sign(np.diagonal(factor, axis1=-2, axis2=-1))[..., None, :]
        partials = [factor[..., j, i] / np.linalg.norm(factor[..., j, i:], axis=-1) for i, j in pairs]
        values[cor_block(grouping)] = (np.stack(partials, axis=-1) + 1) / 2
    return values


def _narrowed(anchors: np.ndarray, departures: np.ndarray, scaling: Scaling, nominal: Nominal) -> np.ndarray:
    """The anchors before their gaps widened to make room for the per-cut effects."""
    anchors = anchors - (departures * nominal.means[:, None]).sum(axis=-2)
    gaps, need = np.diff(anchors), (nominal.corners @ np.diff(departures)).max(axis=-2)
    return anchors - (gaps - np.sqrt(np.maximum(gaps**2 - need**2, 0))) @ scaling.steps.T


def to_standard(parameters: Parameters, scaling: Scaling) -> dict[str, np.ndarray]:
    """The values of the blocks, on which the priors sit: the inverse of `to_user`."""
    values, unit = {}, np.ones(1)
    if scaling.scale_basis is not None:
        values["standard_log_scale"] = parameters.log_scale @ np.linalg.inv(scaling.scale_basis).T
        unit = np.exp(parameters.log_scale @ scaling.scale_means)[..., None]
    for grouping, (root, spread) in enumerate(zip(parameters.roots, scaling.spreads, strict=True)):
        values |= _standard_spread(root / unit[..., None], grouping, spread)

    to_anchors = np.eye(len(scaling.steps)) if scaling.structure is None else np.linalg.pinv(scaling.structure).T
    anchors = (parameters.thresholds - (0 if scaling.origin is None else scaling.origin[0])) / unit @ to_anchors
    coefficients, basis = parameters.beta / unit, scaling.basis
    if (nominal := scaling.nominal) is not None:
        per_cut = parameters.nominal / unit[..., None] @ to_anchors
        common = per_cut.mean(axis=-1)
        coefficients, basis = np.concatenate([coefficients, common], axis=-1), np.vstack([basis, nominal.common])
        anchors = _narrowed(anchors, per_cut - common[..., None], scaling, nominal)
        flat = np.linalg.inv(nominal.basis) @ per_cut @ nominal.contrasts.T
        values["standard_nominal"] = flat.reshape(*flat.shape[:-2], -1)
    standard = coefficients @ np.linalg.inv(basis).T
    return values | {"standard_beta": standard, "centred_thresholds": anchors - (standard @ scaling.shift)[..., None]}


def log_prior(spec: Spec, parameters: Parameters) -> dict[str, np.ndarray]:
    """By block: the log density of each of its values, up to a constant, on the scale where that prior is stated.

    That of the thresholds is a density of each gap to the power of its concentration, in which it is bounded.
    """
    values, found = to_standard(parameters, spec.scaling), {}
    for block in spec.scaling.blocks:
        family, arguments = _unfolded(block)
        found[block.name] = family.logpdf(values[block.name], *arguments)
    block = spec.scaling.blocks[0]
    if ((concentration := spec.scaling.concentration) != 1).any():
        # The normal draws of a Wald fit can be out of order.
        tilt = log_tilt(np.sort(values[block.name] - block.location) / block.scale, concentration)
        found[block.name] += tilt.sum(axis=-1, keepdims=True) / len(block.scale)
    return found
