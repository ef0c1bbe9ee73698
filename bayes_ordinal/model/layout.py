"""The parameters on the user's scale: as a record, as a named vector, and as posterior variables."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from bayes_ordinal.model.design import Array, Encoder, Grouping

# A grouping column becomes a dimension of the posterior, so it cannot share one of these names.
RESERVED = (
    *("chain", "draw", "cut", "category", "row", "term", "nominal_term", "scale_term"),
    *("thresholds", "beta", "nominal", "log_scale"),
)


class Parameters(NamedTuple):
    """Any leading axes run over draws. A part that the model lacks is None."""

    thresholds: Array  # cut
    beta: Array  # term
    nominal: Array  # nominal term x cut
    log_scale: Array  # scale term
    roots: tuple[Array, ...]  # by grouping, effect x effect: u = root v with v ~ Normal(0, I)

    def take(self, draws: Any) -> "Parameters":
        thresholds, beta, nominal, log_scale = (None if part is None else part[draws] for part in self[:4])
        return Parameters(thresholds, beta, nominal, log_scale, tuple(root[draws] for root in self.roots))


class Variable(NamedTuple):
    """A posterior variable, and the names of its values in flat order."""

    kind: str
    coords: dict[str, list[str]]
    names: list[str]


def variable_name(grouping: Grouping, prefix: str = "") -> str:
    # NetCDF reads a slash as a path.
    return prefix + grouping.name.replace("/", "_")


def pairs(grouping: Grouping) -> list[tuple[int, int]]:
    """The places of the effects that are correlated."""
    return [pair for block in grouping.blocks for pair in combinations(block, 2)]


def _correlation_matrix(grouping: Grouping, values: np.ndarray) -> np.ndarray:
    matrix = np.tile(np.eye(len(grouping.effects)), (*values.shape[:-1], 1, 1))
    for place, (i, j) in enumerate(pairs(grouping)):
        matrix[..., i, j] = matrix[..., j, i] = values[..., place]
    return matrix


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
        encoder, cuts = self.encoder, self.cuts
        columns = list(zip(encoder.fixed.names, encoder.is_nominal, strict=True))
        terms, nominal = ([name for name, per_cut in columns if per_cut == wanted] for wanted in (False, True))
        found = {
            "thresholds": Variable("thresholds", {"cut": cuts}, cuts),
            "beta": Variable("beta", {"term": terms}, terms),
        }
        if nominal:
            names = [f"{name} at {cut}" for name in nominal for cut in cuts]
            found["nominal"] = Variable("nominal", {"nominal_term": nominal, "cut": cuts}, names)
        if scale := list(encoder.scale.names):
            found["log_scale"] = Variable("log_scale", {"scale_term": scale}, [f"log_scale({name})" for name in scale])
        for group in encoder.groupings:
            effects = list(group.effects)
            labels = [f"{effects[i]}, {effects[j]}" for i, j in pairs(group)]
            for kind, dimension, values in (("sd", "effect_", effects), ("cor", "pair_", labels)):
                if values:
                    names = [f"{kind}({value} | {group.name})" for value in values]
                    found[variable_name(group, f"{kind}_")] = Variable(
                        kind, {variable_name(group, dimension): values}, names
                    )
        return found

    @cached_property
    def names(self) -> list[str]:
        return [name for variable in self.variables.values() for name in variable.names]

    @cached_property
    def kinds(self) -> np.ndarray:
        """By name: thresholds, beta, nominal, log_scale, sd or cor."""
        return np.array([variable.kind for variable in self.variables.values() for _ in variable.names])

    def values(self, parameters: Parameters, xp: Any = np) -> dict[str, Array]:
        """The value of each of the variables."""
        found = dict(zip(parameters._fields[:4], parameters, strict=False))
        for group, root in zip(self.encoder.groupings, parameters.roots, strict=True):
            sd = found[variable_name(group, "sd_")] = xp.sqrt((root * root).sum(axis=-1))
            if pairs(group):
                i, j = map(list, zip(*pairs(group), strict=True))
                covariance = (root[..., i, :] * root[..., j, :]).sum(axis=-1)
                found[variable_name(group, "cor_")] = covariance / xp.maximum(sd[..., i] * sd[..., j], 1e-300)
        return {name: found[name] for name in self.variables}

    def flatten(self, parameters: Parameters) -> np.ndarray:
        """The values in the order of `names`, along the last axis."""
        lead, values = parameters.thresholds.shape[:-1], self.values(parameters)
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
        found, roots = self._parts(vector), []
        for group in self.encoder.groupings:
            factor = np.eye(len(group.effects))
            if pairs(group):
                # Shrunk by a hair, so that a singular matrix still has a Cholesky factor.
                values = found[variable_name(group, "cor_")].clip(-1, 1) * (1 - 1e-9)
                factor = np.linalg.cholesky(_correlation_matrix(group, values))
            roots.append(found[variable_name(group, "sd_")][..., None] * factor)
        return Parameters(
            found["thresholds"], found["beta"], found.get("nominal"), found.get("log_scale"), tuple(roots)
        )

    def admissible(self, vector: np.ndarray) -> np.ndarray:
        """The same values, with any correlations that cannot all hold at once shrunk towards 0 until they can."""
        found = self._parts(vector)
        for group in filter(pairs, self.encoder.groupings):
            name = variable_name(group, "cor_")
            least = np.linalg.eigvalsh(_correlation_matrix(group, found[name]))[..., :1]
            found[name] = found[name] / (1 - np.minimum(least, 0))
        lead = vector.shape[:-1]
        return np.concatenate([found[key].reshape(*lead, len(v.names)) for key, v in self.variables.items()], axis=-1)
