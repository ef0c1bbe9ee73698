"""A maximum on the edge of the parameter space: an sd of 0, a correlation of 1, or any other singular covariance."""

from typing import NamedTuple

import numpy as np

from bayes_ordinal.errors import listing
from bayes_ordinal.inference.density.mode import Frame
from bayes_ordinal.inference.wald.profile import linearise, named_values, user_parameters
from bayes_ordinal.model.design import Grouping
from bayes_ordinal.model.layout import pairs, variable_name
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.delta import STEP, either_way

# A standardised sd below this is 0.
_VANISHED = 0.003
# So is an eigenvalue of a correlation matrix below this. For two effects, that is a correlation beyond 0.999.
_SINGULAR = 0.001
# Effects of a singular covariance. With more, each of dozens of limits takes as long as the fit.
_MOST_PROFILED = 2


class Settled(NamedTuple):
    """The estimate by name and the root of its covariance, whose rows are 0 for what lies on its boundary."""

    estimate: np.ndarray
    root: np.ndarray
    factors: tuple[np.ndarray, ...]  # as in WaldFit
    findings: list[str]
    profiled: list[int]  # the places of the sds and correlations that get a profile interval


def _rank(factor: np.ndarray) -> int:
    """Of the covariance of standardised effects. On the user's scale, a slope far from its origin would mislead."""
    sds = np.linalg.norm(factor, axis=1)
    rows = factor[sds > _VANISHED] / sds[sds > _VANISHED, None]
    return int((np.linalg.eigvalsh(rows @ rows.T) > _SINGULAR).sum())


def _places(spec: Spec, group: Grouping, prefix: str) -> np.ndarray:
    variable = spec.layout.variables.get(variable_name(group, prefix))
    return np.array([] if variable is None else [spec.layout.names.index(name) for name in variable.names], int)


def _singular(group: Grouping, rank: int, perfect: np.ndarray) -> str:
    where = f", with {listing(perfect)} at 1 or -1" if len(perfect) else ""
    return (
        f"The covariance of the {group.name!r} effects is estimated at its boundary: it is singular, of rank {rank} "
        f"for {len(group.effects)} effects{where}. Use fewer slopes, || for independent effects, or model.fit()."
    )


def settle(spec: Spec, mode: Frame) -> Settled:
    """The mode on the user's scale, with a finding for each boundary that it lies on."""
    (estimate, root), names, findings = linearise(spec, mode), np.array(spec.layout.names), []
    factors = user_parameters(spec, mode.centre + either_way(STEP * mode.root)).roots
    zero = (spec.layout.kinds == "sd") & (estimate < _VANISHED * named_values(spec, np.ones(len(mode.centre))))
    if zero.any():
        estimate[zero], root[zero] = 0, 0
        findings.append(
            f"{listing(names[zero])} is estimated at 0, its boundary: the groups differ no more than chance would make "
            "them. The other estimates are those of the model without it. model.fit() keeps the uncertainty about it."
        )
    profiled = np.isin(spec.layout.kinds, ("sd", "cor"))
    for group, spread, factor in zip(spec.groupings, spec.scaling.spreads, factors, strict=True):
        sds, cors = _places(spec, group, "sd_"), _places(spec, group, "cor_")
        gone = zero[sds]
        factor[:, gone] = 0
        if not len(cors):
            continue
        # An effect that does not vary has no correlation with another.
        undefined = cors[[gone[i] or gone[j] for i, j in pairs(group)]]
        estimate[undefined], root[undefined] = 0, 0
        if (rank := _rank(np.linalg.solve(spread.basis, factor[0]))) < (~gone).sum():
            perfect = cors[abs(estimate[cors]) > 1 - _SINGULAR]
            root[perfect] = 0
            findings.append(_singular(group, rank, names[perfect]))
            if len(sds) > _MOST_PROFILED:
                profiled[sds] = profiled[cors] = False
    return Settled(estimate, root, factors, findings, np.flatnonzero(profiled).tolist())
