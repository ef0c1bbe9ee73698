"""The two PyMC models. They share the priors and the way to the user's scale, and differ in the likelihood."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_ordinal.compute.arrays import map_arrays
from bayes_ordinal.compute.compile.likelihood import IntegratedLikelihood
from bayes_ordinal.inference.density.problem import Problem
from bayes_ordinal.inference.pymc.stick_breaking import induced_dirichlet_prior
from bayes_ordinal.inference.pymc.textbook_likelihood import observe_ratings
from bayes_ordinal.model.families import FAMILIES
from bayes_ordinal.model.layout import Parameters, variable_name
from bayes_ordinal.model.predictor import cuts, group_shift, loading
from bayes_ordinal.model.priors.induced_dirichlet import log_tilt
from bayes_ordinal.model.priors.scaling import Block, Scaling
from bayes_ordinal.model.priors.user_scale import to_user
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.weighted_groups import repeat_groups


def distribution(family: str, df: Any, location: Any, scale: Any) -> tuple[Any, dict[str, Any]]:
    return {
        "normal": (pm.Normal, {"mu": location, "sigma": scale}),
        "student_t": (pm.StudentT, {"nu": df, "mu": location, "sigma": scale}),
        "half_normal": (pm.HalfNormal, {"sigma": scale}),
        "half_student_t": (pm.HalfStudentT, {"nu": df, "sigma": scale}),
        "exponential": (pm.Exponential, {"scale": scale}),
        "beta": (pm.Beta, {"alpha": df, "beta": df}),
    }[family]


def _bounded_prior(scaling: Scaling) -> Any:
    """The fast path's thresholds. Their density lacks each gap's power, which `constrain` adds from the log gaps."""
    block = scaling.blocks[0]

    def logp(value: Any, df: Any, location: Any, scale: Any, concentration: Any) -> Any:
        family, arguments = distribution(block.family, df, location, scale)
        tilt = log_tilt((value - location) / scale, concentration, pt)
        return pm.logp(family.dist(**arguments), value).sum(axis=-1) + tilt.sum(axis=-1)

    numbers = (block.df, block.location, block.scale, scaling.concentration)
    return pm.CustomDist(block.name, *numbers, logp=logp, signature="(k),(k),(k),(l)->(k)")


def ordered_prior(block: Block, **options: Any) -> Any:
    """Sorted draws from one prior. PyMC's transform alone would leave prior draws unordered."""

    def unordered(*numbers: Any) -> Any:
        family, arguments = distribution(block.family, *numbers[:3])
        return family.dist(**arguments)

    def start(value: Any, size: Any, df: Any, location: Any, scale: Any) -> Any:
        return location + 2 * (pt.arange(location.shape[0]) + 0.5) / location.shape[0] - 1

    return pm.CustomDist(
        block.name, block.df, block.location, block.scale, dist=lambda *numbers: pt.sort(unordered(*numbers)),
        logp=lambda value, *numbers: pm.logp(unordered(*numbers), value).sum(axis=-1), support_point=start,
        signature="(k),(k),(k)->(k)", **{"default_transform": pm.distributions.transforms.ordered} | options,
    )  # fmt: skip


def _parameters(scaling: Scaling, thresholds: Any, dims: dict[str, str], **options: Any) -> Parameters:
    """Declare the other priors, and return the parameters on the user's scale."""
    values = {"centred_thresholds": thresholds}
    for block in scaling.blocks[1:]:
        family, arguments = distribution(block.family, block.df, block.location, block.scale)
        if block.scale.type.shape == (0,):
            values[block.name] = pt.zeros(0)
        else:
            values[block.name] = family(block.name, **arguments, dims=dims.get(block.name), **options)
    return to_user(values, scaling, pt)


def integrated_model(problem: Problem) -> pm.Model:
    """The model that the fast path samples, on a Problem of symbolic arrays. It holds no data and no size."""
    with pm.Model(check_bounds=False, model=None) as model:
        parameters = _parameters(problem.scaling, _bounded_prior(problem.scaling), {}, default_transform=None)
        effects = [
            pm.Normal(f"v_{place}", shape=(its[0].score.shape[0], len(its))) @ root.mT if its else None
            for place, (its, root) in enumerate(zip(problem.coordinates, parameters.roots, strict=True))
        ]
        design = problem.design
        shift = group_shift(design, problem.codes, effects, pt)
        lower, upper = FAMILIES[problem.family].bounds(parameters, design, problem.y, shift, pt)
        loads = pt.zeros((0, 0)) if problem.integrated is None else loading(parameters, design, problem.integrated, pt)
        data = (problem.weights, problem.starts, problem.copies, problem.rule, problem.guess, problem.kernel)
        pm.Potential("ratings", IntegratedLikelihood()(lower, upper, loads, *data)[0])
    return model


def _constant(array: np.ndarray) -> Any:
    """PyTensor takes an empty constant for a selection matrix, and logs a traceback for each product with it."""
    return pt.constant(array) if array.size else pt.zeros(array.shape)


def textbook_model(spec: Spec) -> pm.Model:
    """The model with every group effect explicit and non-centred."""
    spec = repeat_groups(spec)
    rows, codes, labels = np.arange(len(spec.y)), spec.codes, [group.labels for group in spec.groupings]
    layout, names = spec.layout, [variable_name(group) for group in spec.groupings]
    coords = {key: values for variable in layout.variables.values() for key, values in variable.coords.items()}
    cut = "cut" if spec.scaling.structure is None else None
    dims = {block: dim for term in spec.encoder.terms for block, dim in term.block_dims(spec.encoder).items()}
    with pm.Model(
        coords=coords | dict(zip(names, labels, strict=True)) | {"row": np.arange(len(rows))}, model=None
    ) as model:
        scaling = map_arrays(_constant, spec.scaling)
        if spec.scaling.concentration.min() < 1:
            thresholds = pm.Deterministic("centred_thresholds", induced_dirichlet_prior(spec), dims=cut)
        else:
            thresholds = ordered_prior(scaling.blocks[0], dims=cut)
        parameters = _parameters(scaling, thresholds, dims)
        for name, value in layout.values(parameters, pt).items():
            pm.Deterministic(name, value, dims=tuple(layout.variables[name].coords))
        effects = []
        for name, root in zip(names, parameters.roots, strict=True):
            v = pm.Normal(f"v_{name}", dims=(name, f"effect_{name}"))
            effects.append(pm.Deterministic(f"u_{name}", v @ root.mT, dims=(name, f"effect_{name}")))
        design = map_arrays(_constant, spec.design.take(rows))
        row_cuts = cuts(parameters, design, group_shift(design, codes, effects, pt), pt)
        observe_ratings(spec.outcome_variable, spec.link, row_cuts, spec.weights[rows], spec.y[rows])
    return model
