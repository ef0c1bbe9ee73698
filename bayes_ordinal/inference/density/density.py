"""A Spec's log-density over the unconstrained position."""

from functools import cached_property
from typing import Any

import numpy as np

from bayes_ordinal.compute.arrays import map_arrays
from bayes_ordinal.compute.compile.jit import Callback, address_of
from bayes_ordinal.compute.compile.native import Native, density_callback
from bayes_ordinal.compute.kernels.integrate import SIGNATURE, integrate, integration_kernel
from bayes_ordinal.compute.quadrature import LADDERS, rule
from bayes_ordinal.compute.sources import source_hash
from bayes_ordinal.inference.density.problem import EffectCoordinates, Funnel, Problem, parameters_at
from bayes_ordinal.inference.density.warps import SdWarp
from bayes_ordinal.model.priors.scaling import sd_block
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.group_effects import Slots
from bayes_ordinal.results.plan import Plan

# The powers of the prior and of the Jacobian.
POSTERIOR, PENALISED, LIKELIHOOD = np.array([1.0, 1.0]), np.array([1.0, 0.0]), np.array([0.0, 0.0])
_FIRST_NODES = {0: 1, 1: 9, 2: 6}
# With more groups the sd is known well enough for its funnel and its skew to be slight.
FEW_GROUPS = 30
# The graph's key covers all that its file imports, apart from these: they reach it only as arrays and structure.
NOT_IN_THE_GRAPH = ("data", "errors.py", "limits.py", "model/formula", "model/spec.py")
_SOURCES = source_hash("inference/density/graph.py", apart_from=NOT_IN_THE_GRAPH)


def block_places(spec: Spec) -> dict[str, np.ndarray]:
    """Where each block of the prior stands in the position. Sampled effects come after them all."""
    ends = np.cumsum([len(block.scale) for block in spec.scaling.blocks])
    return {
        block.name: np.arange(end - len(block.scale), end) for block, end in zip(spec.scaling.blocks, ends, strict=True)
    }


def sd_places(spec: Spec) -> list[int]:
    return [place for name, places in block_places(spec).items() if name.startswith("standard_sd") for place in places]


def non_centred(plan: Plan) -> tuple[tuple[EffectCoordinates, ...], ...]:
    spec, places = plan.spec, block_places(plan.spec)
    free = sum(map(len, places.values()))

    def plain(place: int, effect: int) -> EffectCoordinates:
        size = len(spec.groupings[place].labels)
        return EffectCoordinates(
            np.eye(size), np.zeros(size), np.zeros(size), np.zeros((free, size)), places[sd_block(place, effect)]
        )

    coordinates: list[tuple[EffectCoordinates, ...]] = [()] * len(spec.groupings)
    for place in plan.explicit:
        coordinates[place] = tuple(plain(place, effect) for effect in range(len(spec.groupings[place].effects)))
    return tuple(coordinates)


def has_funnel(plan: Plan) -> bool:
    spec = plan.spec
    # Sampled effects carry the thresholds along in their own way.
    if plan.integrated is None or plan.explicit or spec.groupings[plan.integrated].effects[0] != "Intercept":
        return False
    return bool(spec.group_copies(plan.integrated).sum() <= FEW_GROUPS)


def _no_funnel(plan: Plan) -> Funnel | None:
    """One that changes nothing where one will be needed, so that the search and the sampler share compiled code."""
    if not has_funnel(plan):
        return None
    axes, none = np.zeros((sum(len(block.scale) for block in plan.spec.scaling.blocks), 0)), np.zeros(0)
    return Funnel(axes, axes, none, none, none, none, np.zeros(len(axes)), SdWarp(np.zeros(1), np.ones(1)))


def _compile(problem: Problem, view: Any, structure: str) -> Callback:
    def make_function() -> Any:
        # This imports PyMC, which a process that finds the code on disk can do without.
        from bayes_ordinal.inference.density.graph import density_function

        return density_function(problem)

    return density_callback(make_function, view, f"{structure}{_SOURCES}")


class Density:
    """Call it on a position for the value and the gradient. Its variants share the data and the compiled code."""

    def __init__(self, plan: Plan, problem: Problem, nodes: int) -> None:
        self.plan, self.spec, self.problem, self.nodes = plan, plan.spec, problem, nodes

    @classmethod
    def of(cls, plan: Plan, powers: np.ndarray) -> "Density":
        spec, blocks, effects = plan.spec, plan.blocks, plan.integrated_effects
        address = address_of(integration_kernel(spec.family.row_likelihood, effects), SIGNATURE)
        nodes = _FIRST_NODES[effects]
        codes = tuple(code[blocks.rows] if place in plan.explicit else None for place, code in enumerate(spec.codes))
        problem = Problem(
            spec.scaling, spec.design.take(blocks.rows), spec.y[blocks.rows], codes, blocks.weights, blocks.starts,
            blocks.copies, rule(effects, nodes).T, np.zeros((len(blocks.copies), effects)),
            np.array([address]), powers, non_centred(plan), _no_funnel(plan), plan.integrated, spec.family.name,
        )  # fmt: skip
        return cls(plan, map_arrays(np.asfortranarray, problem), nodes)

    @cached_property
    def native(self) -> Native:
        return Native(self.problem, _compile)

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        return self.native(position)

    @property
    def ladder(self) -> tuple[int, ...]:
        return LADDERS[self.plan.integrated_effects]

    def with_nodes(self, nodes: int) -> "Density":
        return Density(self.plan, self.problem._replace(rule=rule(self.plan.integrated_effects, nodes).T), nodes)

    def tuned_to(self, position: np.ndarray) -> "Density":
        """The same density, quicker near the position: each group's search starts from its mode there."""
        parameters, known = parameters_at(position[None], self.problem)
        arguments = Slots(self.plan, self.plan.blocks).arguments(parameters, known, slice(1))
        return self.with_inputs(guess=integrate(*arguments, self.nodes).mode)

    def with_inputs(self, **changes: Any) -> "Density":
        """With other values for some fields of the Problem."""
        return Density(self.plan, self.problem._replace(**changes), self.nodes)
