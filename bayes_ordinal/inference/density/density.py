"""A Spec's log-density over the unconstrained position."""

from functools import cached_property
from typing import Any

import numpy as np

from bayes_ordinal.compute.compile.jit import address_of
from bayes_ordinal.compute.kernels.integrate import SIGNATURE, integrate, integration_kernel
from bayes_ordinal.compute.quadrature import LADDERS, rule
from bayes_ordinal.inference.density.native import Native, compile_density
from bayes_ordinal.inference.density.problem import Funnel, Problem, Shaping, map_arrays, parameters_at
from bayes_ordinal.inference.density.warps import SdWarp
from bayes_ordinal.model.priors.scaling import sd_block
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.group_effects import Slots

# The factors on the log prior and the log Jacobian.
POSTERIOR, PENALISED, LIKELIHOOD = np.array([1.0, 1.0]), np.array([1.0, 0.0]), np.array([0.0, 0.0])
_FIRST_NODES = {0: 1, 1: 9, 2: 6}
# With more groups the sd is known well enough for its funnel and its skew to be slight.
FEW_GROUPS = 30


def block_places(spec: Spec) -> dict[str, np.ndarray]:
    """Where each block of the prior stands in the position. Sampled effects come after them all."""
    ends = np.cumsum([len(block.scale) for block in spec.scaling.blocks])
    return {
        block.name: np.arange(end - len(block.scale), end) for block, end in zip(spec.scaling.blocks, ends, strict=True)
    }


def sd_places(spec: Spec) -> list[int]:
    return [place for name, places in block_places(spec).items() if name.startswith("standard_sd") for place in places]


def sampled_effects(spec: Spec) -> int:
    return sum(len(spec.groupings[place].labels) * len(spec.groupings[place].effects) for place in spec.explicit)


def non_centred(spec: Spec) -> tuple[tuple[Shaping, ...], ...]:
    places = block_places(spec)
    free = sum(map(len, places.values()))

    def plain(place: int, effect: int) -> Shaping:
        size = len(spec.groupings[place].labels)
        return Shaping(
            np.eye(size), np.zeros(size), np.zeros(size), np.zeros((free, size)), places[sd_block(place, effect)]
        )

    return tuple(
        tuple(plain(place, effect) for effect in range(len(group.effects) * (place in spec.explicit)))
        for place, group in enumerate(spec.groupings)
    )


def has_funnel(spec: Spec) -> bool:
    # Sampled effects carry the thresholds along in their own way.
    if spec.integrated is None or spec.explicit or spec.groupings[spec.integrated].effects[0] != "Intercept":
        return False
    return bool(spec.group_copies(spec.integrated).sum() <= FEW_GROUPS)


def _no_funnel(spec: Spec) -> Funnel | None:
    """One that changes nothing where one will be needed, so that the search and the sampler share compiled code."""
    if not has_funnel(spec):
        return None
    axes, none = np.zeros((sum(len(block.scale) for block in spec.scaling.blocks), 0)), np.zeros(0)
    return Funnel(axes, axes, none, none, none, none, np.zeros(len(axes)), SdWarp(np.zeros(1), np.ones(1)))


class Density:
    """Call it on a position for the value and the gradient. Its variants share the data and the compiled code."""

    def __init__(self, spec: Spec, problem: Problem, nodes: int) -> None:
        self.spec, self.problem, self.nodes = spec, problem, nodes

    @classmethod
    def of(cls, spec: Spec, emphasis: np.ndarray) -> "Density":
        blocks, effects = spec.blocks, integrated_effects(spec)
        address = address_of(integration_kernel(spec.family.row_likelihood, effects), SIGNATURE)
        nodes = _FIRST_NODES[effects]
        codes = tuple(code[blocks.rows] if place in spec.explicit else None for place, code in enumerate(spec.codes))
        problem = Problem(
            spec.scaling, spec.design.take(blocks.rows), spec.y[blocks.rows], codes, blocks.weights, blocks.starts,
            blocks.copies, rule(effects, nodes).T, np.zeros((len(blocks.copies), effects)),
            np.array([address]), emphasis, non_centred(spec), _no_funnel(spec), spec.integrated, spec.family.name,
        )  # fmt: skip
        return cls(spec, map_arrays(np.asfortranarray, problem), nodes)

    @cached_property
    def native(self) -> Native:
        return Native(self.problem, compile_density)

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        return self.native(position)

    @property
    def ladder(self) -> tuple[int, ...]:
        return LADDERS[integrated_effects(self.spec)]

    def with_nodes(self, nodes: int) -> "Density":
        return Density(self.spec, self.problem._replace(rule=rule(integrated_effects(self.spec), nodes).T), nodes)

    def tuned_to(self, position: np.ndarray) -> "Density":
        """The same density, quicker near the position: each group's search starts from its mode there."""
        parameters, known = parameters_at(position[None], self.problem)
        arguments = Slots(self.spec, self.spec.blocks).arguments(parameters, known, slice(1))
        return self.with_inputs(guess=integrate(*arguments, self.nodes).mode)

    def with_inputs(self, **changes: Any) -> "Density":
        """With other values for some fields of the Problem."""
        return Density(self.spec, self.problem._replace(**changes), self.nodes)


def integrated_effects(spec: Spec) -> int:
    return 0 if spec.integrated is None else len(spec.groupings[spec.integrated].effects)
