"""The parameters on the user's scale: as a record, as a named vector, and as posterior variables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from bayes_ordinal.model.design import Array, Encoder, Grouping
from bayes_ordinal.model.terms.term import Variable

# A grouping column becomes a dimension of the posterior, so it cannot share one of these names.
RESERVED = (
    *("chain", "draw", "cut", "category", "row", "term", "nominal_term", "scale_term"),
    *("thresholds", "beta", "nominal", "log_scale"),
)


class Parameters(NamedTuple):
    """Any leading axes run over draws."""

    thresholds: Array  # cut
    blocks: dict[str, Array]  # by kind, for the model's other terms that have parameters
    roots: tuple[Array, ...]  # by grouping, effect x effect: u = root v with v ~ Normal(0, I)

    @property
    def beta(self) -> Array:
        return self.blocks["beta"]

    @property
    def nominal(self) -> Array:
        """Nominal term x cut, or None."""
        return self.blocks.get("nominal")

    @property
    def log_scale(self) -> Array:
        """By scale term, or None."""
        return self.blocks.get("log_scale")

    def with_blocks(self, blocks: dict[str, Array]) -> "Parameters":
        return self._replace(blocks=self.blocks | blocks)

    def map(self, function: Callable[[Array], Array]) -> "Parameters":
        blocks = {kind: function(block) for kind, block in self.blocks.items()}
        return Parameters(function(self.thresholds), blocks, tuple(function(root) for root in self.roots))

    def take(self, draws: Any) -> "Parameters":
        return self.map(lambda part: part[draws])


def variable_name(grouping: Grouping, prefix: str = "") -> str:
    # NetCDF reads a slash as a path.
    return prefix + grouping.name.replace("/", "_")


def pairs(grouping: Grouping) -> list[tuple[int, int]]:
    """The places of the effects that are correlated."""
    return [pair for block in grouping.blocks for pair in combinations(block, 2)]


@dataclass(frozen=True)
class Layout:
    """The order and the names of the parameters, the same in every engine."""

    levels: tuple
    encoder: Encoder

    @cached_property
    def cuts(self) -> list[str]:
        return [f"{low}|{high}" for low, high in pairwise(self.levels)]

    @cached_property
    def variables(self) -> dict[str, Variable]:
        found: dict[str, Variable] = {}
        for term in self.encoder.terms:
            found |= term.variables(self.encoder, self.cuts)
        return found

    @cached_property
    def names(self) -> list[str]:
        return [name for variable in self.variables.values() for name in variable.names]

    @cached_property
    def kinds(self) -> np.ndarray:
        """By name, its variable's kind, such as thresholds, beta or sd."""
        return np.array([variable.kind for variable in self.variables.values() for _ in variable.names])

    def values(self, parameters: Parameters, xp: Any = np) -> dict[str, Array]:
        """The value of each of the variables."""
        found: dict[str, Array] = {}
        for term in self.encoder.terms:
            found |= term.to_variables(parameters, self.encoder, xp)
        return found

    def flatten(self, parameters: Parameters) -> np.ndarray:
        """The values in the order of `names`, along the last axis."""
        return self._joined(self.values(parameters), parameters.thresholds.shape[:-1])

    def _joined(self, values: dict[str, np.ndarray], lead: tuple[int, ...]) -> np.ndarray:
        return np.concatenate([values[key].reshape(*lead, len(v.names)) for key, v in self.variables.items()], axis=-1)

    def _parts(self, vector: np.ndarray) -> dict[str, np.ndarray]:
        lead, found, start = vector.shape[:-1], {}, 0
        for name, variable in self.variables.items():
            stop = start + len(variable.names)
            found[name] = vector[..., start:stop].reshape(*lead, *map(len, variable.coords.values()))
            start = stop
        return found

    def unflatten(self, vector: np.ndarray) -> Parameters:
        """The inverse of `flatten`. Correlations that cannot all hold at once raise a `LinAlgError`."""
        values, parameters = self._parts(vector), Parameters(None, {}, ())
        for term in self.encoder.terms:
            parameters = term.from_variables(parameters, values, self.encoder)
        return parameters

    def admissible(self, vector: np.ndarray) -> np.ndarray:
        """The same values, mended where no parameters have them, as with correlations that cannot all hold at once."""
        values = self._parts(vector)
        for term in self.encoder.terms:
            values |= term.admissible(values, self.encoder)
        return self._joined(values, vector.shape[:-1])
