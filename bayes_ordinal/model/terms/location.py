"""Plain coefficients, x' beta.

Nominal columns are encoded and standardised together with these, so that the two span each term once. Their common
coefficients are therefore among the standardised ones here.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayes_ordinal.model.design import Array, Encoder
from bayes_ordinal.model.formula.terms import FormulaTerm, ModelTerms
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.priors.prior import Prior, PriorRule, Wanted
from bayes_ordinal.model.priors.scaling import Scaling
from bayes_ordinal.model.priors.standardise import Sample, block_of
from bayes_ordinal.model.terms.term import Term, Variable
from bayes_ordinal.model.terms.thresholds import at_anchors


class LocationScaling(NamedTuple):
    basis: Array  # column x standardised coefficient
    shift: Array  # by standardised coefficient, how far the centring moves the thresholds


def _standardised(parameters: Parameters, scaling: Scaling) -> np.ndarray:
    coefficients, basis = parameters.beta, scaling.basis
    if scaling.nominal is not None:
        common = at_anchors(parameters.nominal, scaling).mean(axis=-1)
        coefficients = np.concatenate([coefficients, common], axis=-1)
        basis = np.vstack([basis, scaling.nominal.common])
    return coefficients @ np.linalg.inv(basis).T


class Location(Term):
    """Every model has it, if with no column."""

    kind = "beta"
    prior_rules: ClassVar = {"beta": PriorRule(Prior("normal", (0, 2.5)), "per sd of the centred column")}

    def formula_terms(self, formula: ModelTerms) -> list[FormulaTerm]:
        return formula.fixed + formula.nominal

    def is_in(self, encoder: Encoder) -> bool:
        return True

    def design(self, matrices: Mapping[str, np.ndarray], encoder: Encoder) -> np.ndarray:
        return matrices[self.kind][:, ~encoder.is_nominal] if encoder.is_nominal.any() else matrices[self.kind]

    def variables(self, encoder: Encoder, cuts: list[str]) -> dict[str, Variable]:
        names = [encoder.fixed.names[place] for place in np.flatnonzero(~encoder.is_nominal)]
        return {self.kind: Variable(self.kind, {"term": names}, names)}

    def wanted_priors(self, encoder: Encoder) -> list[Wanted]:
        return [Wanted(self.kind, list(keys)) for keys in zip(encoder.fixed.names, encoder.fixed.terms, strict=True)]

    def standardise(self, scaling: Scaling, sample: Sample) -> Scaling:
        fixed = sample.fixed
        record = LocationScaling(fixed.basis[~sample.encoder.is_nominal], sample.centring * fixed.means @ fixed.basis)
        block = block_of("standard_beta", [item.prior for item in sample.priors_of(self.kind)])
        return scaling.with_term(self.kind, record, [block])

    def block_dims(self, encoder: Encoder) -> dict[str, str]:
        return {} if encoder.is_nominal.any() else {"standard_beta": "term"}

    def to_user(self, parameters: Parameters, standard: Mapping[str, Array], scaling: Scaling, xp: Any) -> Parameters:
        return parameters.with_blocks({self.kind: standard["standard_beta"] @ scaling.basis.T})

    def to_standard(self, parameters: Parameters, standard: dict[str, np.ndarray], scaling: Scaling) -> Parameters:
        standard["standard_beta"] = _standardised(parameters, scaling)
        return parameters

    def adjust(self, parameters: Parameters, standard: Mapping[str, Array], scaling: Scaling, xp: Any) -> Parameters:
        shift = (standard["standard_beta"] * scaling.shift).sum(axis=-1, keepdims=True)
        return parameters._replace(thresholds=parameters.thresholds + shift)

    def unadjust(self, parameters: Parameters, scaling: Scaling) -> Parameters:
        shift = _standardised(parameters, scaling) @ scaling.shift
        return parameters._replace(thresholds=parameters.thresholds - shift[..., None])

    def symbols(self, encoder: Encoder) -> list[str]:
        return ["x'beta"]
