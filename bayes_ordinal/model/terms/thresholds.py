"""The thresholds, theta_k. Their anchors are the free ones: all of them, unless they are equidistant or symmetric."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from bayes_ordinal.errors import unknown
from bayes_ordinal.model.design import Array, Encoder
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.priors.induced_dirichlet import concentrations
from bayes_ordinal.model.priors.prior import REAL_FAMILIES, Prior, PriorRule, Wanted
from bayes_ordinal.model.priors.scaling import Scaling
from bayes_ordinal.model.priors.standardise import Sample, block_of, steps_from_median
from bayes_ordinal.model.terms.term import Term, Variable

STRUCTURES = ("flexible", "equidistant", "symmetric")


def threshold_structure(name: str, cuts: int) -> np.ndarray | None:
    """Cut by anchor. Ordered anchors give ordered thresholds, and each row adds up to 1, so a shift carries over."""
    if name not in STRUCTURES:
        raise unknown("threshold structure", name, STRUCTURES)
    if name == "flexible" or cuts < 3:
        return None
    if name == "equidistant":
        return np.column_stack([np.linspace(1, 0, cuts), np.linspace(0, 1, cuts)])
    # The anchors run from the middle cut, or the lower of the middle two, up. The rest mirror them.
    below = (cuts - 1) // 2
    anchors = np.eye(cuts - below)
    return np.vstack([anchors[0] + anchors[1 - cuts % 2] - anchors[: -below - 1 : -1], anchors])


def at_cuts(by_anchor: Array, scaling: Scaling) -> Array:
    return by_anchor if scaling.structure is None else by_anchor @ scaling.structure.T


def at_anchors(by_cut: np.ndarray, scaling: Scaling) -> np.ndarray:
    return by_cut if scaling.structure is None else by_cut @ np.linalg.pinv(scaling.structure).T


class Thresholds(Term):
    """Until `adjust`, the parameters' thresholds are the anchors."""

    kind = "thresholds"
    prior_rules: ClassVar = {
        "thresholds": PriorRule(
            Prior("induced_dirichlet", (4, 0, 2.5)),
            "at the mean of the predictors",
            ("induced_dirichlet", *REAL_FAMILIES),
        )
    }

    def is_in(self, encoder: Encoder) -> bool:
        return True

    def design(self, matrices: Mapping[str, np.ndarray], encoder: Encoder) -> None:
        return None

    def variables(self, encoder: Encoder, cuts: list[str]) -> dict[str, Variable]:
        return {self.kind: Variable(self.kind, {"cut": cuts}, cuts)}

    def to_variables(self, parameters: Parameters, encoder: Encoder, xp: Any) -> dict[str, Array]:
        return {self.kind: parameters.thresholds}

    def from_variables(self, parameters: Parameters, values: Mapping[str, np.ndarray], encoder: Encoder) -> Parameters:
        return parameters._replace(thresholds=values[self.kind])

    def wanted_priors(self, encoder: Encoder) -> list[Wanted]:
        return [Wanted(self.kind, [self.kind])]

    def standardise(self, scaling: Scaling, sample: Sample) -> Scaling:
        cuts, prior = len(sample.counts) - 1, sample.priors_of(self.kind)[0].prior
        structure = threshold_structure(sample.structure, cuts)
        anchors = cuts if structure is None else structure.shape[1]
        steps = steps_from_median(sample.counts) if structure is None else np.tri(anchors, anchors - 1, -1)
        concentration = np.ones(anchors + 1)
        if prior.family == "induced_dirichlet":
            concentration = concentrations(prior.arguments[0], anchors + 1)
        scaling = scaling._replace(concentration=concentration, steps=steps, structure=structure)
        return scaling.with_term(self.kind, None, [block_of("centred_thresholds", [prior] * anchors)])

    def to_user(self, parameters: Parameters, standard: Mapping[str, Array], scaling: Scaling, xp: Any) -> Parameters:
        return parameters._replace(thresholds=standard["centred_thresholds"])

    def to_standard(self, parameters: Parameters, standard: dict[str, np.ndarray], scaling: Scaling) -> Parameters:
        standard["centred_thresholds"] = parameters.thresholds
        return parameters

    def adjust(self, parameters: Parameters, standard: Mapping[str, Array], scaling: Scaling, xp: Any) -> Parameters:
        return parameters._replace(thresholds=at_cuts(parameters.thresholds, scaling))

    def unadjust(self, parameters: Parameters, scaling: Scaling) -> Parameters:
        return parameters._replace(thresholds=at_anchors(parameters.thresholds, scaling))

    def symbols(self, encoder: Encoder) -> list[str]:
        return ["theta_k"]
