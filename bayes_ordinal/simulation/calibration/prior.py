"""A Spec's prior in NumPy: the one that the samplers use, without PyMC."""

from typing import Any

import numpy as np
from scipy import stats

from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.priors.induced_dirichlet import apart, draw_between, log_tilt
from bayes_ordinal.model.priors.scaling import Block
from bayes_ordinal.model.priors.user_scale import to_standard, to_user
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
