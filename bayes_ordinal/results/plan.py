"""How an engine treats a Spec's groupings. An engine makes the plan, and its result keeps it to draw the effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_ordinal.compute.blocks import Blocks, collapse, fingerprint
from bayes_ordinal.model.spec import Spec

# The kernel's rules have at most this many axes.
_MOST_EFFECTS = 2


@dataclass(frozen=True, eq=False)
class Plan:
    spec: Spec
    integrated: int | None  # the place of the grouping whose effects quadrature integrates out

    @property
    def explicit(self) -> list[int]:
        """The places of the other groupings, whose effects are sampled, or approximated by Laplace's method."""
        return [place for place in range(len(self.spec.groupings)) if place != self.integrated]

    @property
    def integrated_effects(self) -> int:
        """How many effects each integrated group has."""
        return 0 if self.integrated is None else len(self.spec.groupings[self.integrated].effects)

    @property
    def explicit_effects(self) -> int:
        """How many effects all the other groups have together."""
        groupings = [self.spec.groupings[place] for place in self.explicit]
        return sum(len(group.labels) * len(group.effects) for group in groupings)

    @cached_property
    def blocks(self) -> Blocks:
        """The rows as the kernel reads them, with equal groups collapsed. With nothing integrated, a row is a group."""
        spec = self.spec
        hashes = fingerprint([spec.y, *spec.design.all_columns(), *(spec.codes[place] for place in self.explicit)])
        if self.integrated is None:
            return collapse(np.arange(len(spec.y)), np.ones(len(spec.y)), spec.frequency, hashes)
        return collapse(spec.codes[self.integrated], spec.weights, spec.group_copies(self.integrated), hashes)

    def on(self, spec: Spec) -> "Plan":
        """The same choices for a variant of the Spec with the same group terms."""
        return self if spec is self.spec else Plan(spec, self.integrated)


def choose_plan(spec: Spec) -> Plan:
    """Integrate out the grouping with the most levels, if quadrature can.

    Saved fits do not record the choice, and draw their effects by it. So another rule needs a new format.
    """
    if spec.unit is not None and len(spec.groupings[spec.unit].effects) <= _MOST_EFFECTS:
        return Plan(spec, spec.unit)
    return Plan(spec, None)
