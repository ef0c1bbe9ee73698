"""Group effects, z' u. The parameters are the roots of their covariances, reported as sds and correlations.

The effects themselves are integrated out or sampled, so `predictor` takes them as an argument of their own.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.design import Array, Encoder, Grouping
from bayes_ordinal.model.layout import Parameters, pairs, variable_name
from bayes_ordinal.model.priors.prior import Assigned, Prior, PriorRule, Wanted
from bayes_ordinal.model.priors.scaling import Block, Scaling, cor_block, sd_block
from bayes_ordinal.model.priors.standardise import Sample, block_of
from bayes_ordinal.model.terms.term import Term, Variable

_POSITIVE_FAMILIES = ("half_normal", "half_student_t", "half_cauchy", "exponential")


class GroupScaling(NamedTuple):
    basis: Array  # effect x standardised effect
    blocks: tuple[tuple[int, ...], ...]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [pair for block in self.blocks for pair in combinations(block, 2)]


def _variables(group: Grouping) -> dict[str, Variable]:
    effects = list(group.effects)
    correlated = [f"{effects[i]}, {effects[j]}" for i, j in pairs(group)]
    found = {}
    for kind, dimension, labels in (("sd", "effect_", effects), ("cor", "pair_", correlated)):
        if labels:
            names = [f"{kind}({label} | {group.name})" for label in labels]
            found[variable_name(group, f"{kind}_")] = Variable(kind, {variable_name(group, dimension): labels}, names)
    return found


def _correlation_matrix(group: Grouping, values: np.ndarray) -> np.ndarray:
    matrix = np.tile(np.eye(len(group.effects)), (*values.shape[:-1], 1, 1))
    for place, (i, j) in enumerate(pairs(group)):
        matrix[..., i, j] = matrix[..., j, i] = values[..., place]
    return matrix


def _scaling(group: Grouping, z: np.ndarray, weights: np.ndarray, priors: list[Assigned]) -> GroupScaling:
    """Slopes are per sd of their column, and centred only where a correlated intercept makes that the same model."""
    means = np.average(z, axis=0, weights=weights)
    sds = np.sqrt(np.average((z - means) ** 2, axis=0, weights=weights))
    basis = np.eye(len(means))
    for block in group.blocks:
        intercept = [place for place in block if group.effects[place] == "Intercept"]
        centred = intercept and not any(prior.by_user for prior in priors)
        for place in set(block) - set(intercept):
            if sds[place] <= 1e-12 * abs(means[place]):
                raise InputError(
                    f"{group.effects[place]!r} is constant, so it cannot be a slope for {group.name!r}. Leave it out."
                )
            if not priors[place].by_user:
                basis[place, place] = 1 / sds[place]
            if centred:
                basis[intercept[0], place] = -means[place] / sds[place]
    return GroupScaling(basis, group.blocks)


def _lkj_block(name: str, group: Grouping, eta: float) -> Block:
    """Under LKJ(eta) the partial correlations are independent, each a symmetric beta stretched to (-1, 1)."""
    shapes = np.array([eta + (len(b) - 2 - b.index(i)) / 2 for i, _ in pairs(group) for b in group.blocks if i in b])
    return Block(name, "beta", shapes, np.zeros_like(shapes), np.ones_like(shapes))


def _correlation_root(partials: Array, record: GroupScaling, xp: Any) -> Array:
    """The Cholesky factor of a correlation matrix, from its partial correlations."""
    size, zero = sum(map(len, record.blocks)), xp.zeros_like(partials[..., 0])
    entries, left = [[zero] * size for _ in range(size)], [zero + 1] * size
    for place, (i, j) in enumerate(record.pairs):
        entries[j][i] = partials[..., place] * left[j]
        left[j] = left[j] * xp.sqrt(1 - partials[..., place] ** 2)
    for j in range(size):
        entries[j][j] = left[j]
    return xp.stack([xp.stack(row, axis=-1) for row in entries], axis=-2)


def _root(standard: Mapping[str, Array], grouping: int, record: GroupScaling, xp: Any) -> Array:
    sds = [standard[sd_block(grouping, effect)] for block in record.blocks for effect in block]
    root = record.basis * xp.concatenate(sds, axis=-1)[..., None, :]
    if record.pairs:
        return root @ _correlation_root(2 * standard[cor_block(grouping)] - 1, record, xp)
    return root


def _blocks_of_root(root: np.ndarray, grouping: int, record: GroupScaling) -> dict[str, np.ndarray]:
    """The inverse of `_root`."""
    standard = np.linalg.inv(record.basis) @ root
    sds = np.linalg.norm(standard, axis=-1)
    values = {sd_block(grouping, effect): sds[..., [effect]] for effect in range(sds.shape[-1])}
    if record.pairs:
        factor = np.linalg.qr(standard.mT, mode="r").mT
        factor = factor * np.sign(np.diagonal(factor, axis1=-2, axis2=-1))[..., None, :]
        partials = [factor[..., j, i] / np.linalg.norm(factor[..., j, i:], axis=-1) for i, j in record.pairs]
        values[cor_block(grouping)] = (np.stack(partials, axis=-1) + 1) / 2
    return values


class GroupEffects(Term):
    """All of a model's groupings, of which there may be none."""

    kind = "groups"
    prior_rules: ClassVar = {
        "sd": PriorRule(Prior("half_student_t", (3, 2.5)), "slopes per sd of their column", _POSITIVE_FAMILIES),
        "cor": PriorRule(Prior("lkj", (2,)), "with slopes centred", ("lkj",)),
    }

    def is_in(self, encoder: Encoder) -> bool:
        return True

    def design(self, matrices: Mapping[str, np.ndarray], encoder: Encoder) -> None:
        return None

    def variables(self, encoder: Encoder, cuts: list[str]) -> dict[str, Variable]:
        return {name: variable for group in encoder.groupings for name, variable in _variables(group).items()}

    def to_variables(self, parameters: Parameters, encoder: Encoder, xp: Any) -> dict[str, Array]:
        found = {}
        for group, root in zip(encoder.groupings, parameters.roots, strict=True):
            sd = found[variable_name(group, "sd_")] = xp.sqrt((root * root).sum(axis=-1))
            if pairs(group):
                i, j = map(list, zip(*pairs(group), strict=True))
                covariance = (root[..., i, :] * root[..., j, :]).sum(axis=-1)
                found[variable_name(group, "cor_")] = covariance / xp.maximum(sd[..., i] * sd[..., j], 1e-300)
        return found

    def from_variables(self, parameters: Parameters, values: Mapping[str, np.ndarray], encoder: Encoder) -> Parameters:
        roots = []
        for group in encoder.groupings:
            factor = np.eye(len(group.effects))
            if pairs(group):
                # Shrunk by a hair, so that a singular matrix still has a Cholesky factor.
                correlations = values[variable_name(group, "cor_")].clip(-1, 1) * (1 - 1e-9)
                factor = np.linalg.cholesky(_correlation_matrix(group, correlations))
            roots.append(values[variable_name(group, "sd_")][..., None] * factor)
        return parameters._replace(roots=tuple(roots))

    def admissible(self, values: Mapping[str, np.ndarray], encoder: Encoder) -> dict[str, np.ndarray]:
        """Correlations that cannot all hold at once are shrunk towards 0 until they can."""
        found = {}
        for group in filter(pairs, encoder.groupings):
            name = variable_name(group, "cor_")
            least = np.linalg.eigvalsh(_correlation_matrix(group, values[name]))[..., :1]
            found[name] = values[name] / (1 - np.minimum(least, 0))
        return found

    def wanted_priors(self, encoder: Encoder) -> list[Wanted]:
        wanted = []
        for group in encoder.groupings:
            for key, variable in _variables(group).items():
                if variable.kind == "sd":
                    wanted += [Wanted("sd", [name, key]) for name in variable.names]
                else:
                    wanted.append(Wanted("cor", [key, *variable.names]))
        return wanted

    def standardise(self, scaling: Scaling, sample: Sample) -> Scaling:
        records, blocks = [], []
        of_sds, of_correlations = iter(sample.priors_of("sd")), iter(sample.priors_of("cor"))
        for place, (group, z) in enumerate(zip(sample.encoder.groupings, sample.design.z, strict=True)):
            priors = [next(of_sds) for _ in group.effects]
            blocks += [block_of(sd_block(place, effect), [item.prior]) for effect, item in enumerate(priors)]
            if pairs(group):
                lkj = next(of_correlations)
                priors.append(lkj)
                blocks.append(_lkj_block(cor_block(place), group, lkj.prior.arguments[0]))
            records.append(_scaling(group, z, sample.weights, priors))
        return scaling.with_term(self.kind, tuple(records), blocks)

    def to_user(self, parameters: Parameters, standard: Mapping[str, Array], scaling: Scaling, xp: Any) -> Parameters:
        roots = [_root(standard, place, record, xp) for place, record in enumerate(scaling.spreads)]
        return parameters._replace(roots=tuple(roots))

    def to_standard(self, parameters: Parameters, standard: dict[str, np.ndarray], scaling: Scaling) -> Parameters:
        for place, (root, record) in enumerate(zip(parameters.roots, scaling.spreads, strict=True)):
            standard.update(_blocks_of_root(root, place, record))
        return parameters

    def symbols(self, encoder: Encoder) -> list[str]:
        return [f"u[{g.name}]" if g.effects == ("Intercept",) else f"z'u[{g.name}]" for g in encoder.groupings]
