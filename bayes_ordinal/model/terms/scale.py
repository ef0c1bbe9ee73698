"""Scale effects: the latent scale of a row is exp(s' zeta)."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayes_ordinal.model.design import Array, Encoder
from bayes_ordinal.model.formula.terms import FormulaTerm, ModelTerms
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.priors.prior import Prior, PriorRule, Wanted
from bayes_ordinal.model.priors.scaling import Scaling
from bayes_ordinal.model.priors.standardise import Sample, block_of, standardised
from bayes_ordinal.model.terms.term import Term, Variable


class ScaleScaling(NamedTuple):
    basis: Array  # column x standardised coefficient
    means: Array


class Scale(Term):
    """The standardised values of the others hold at the mean of its columns; the user's hold where those are 0."""

    kind = "log_scale"
    argument = "scale"
    acts_on = "log_scale"
    prior_rules: ClassVar = {"log_scale": PriorRule(Prior("normal", (0, 0.5)), "per sd of the centred column")}

    def formula_terms(self, formula: ModelTerms) -> list[FormulaTerm]:
        return formula.scale

    def variables(self, encoder: Encoder, cuts: list[str]) -> dict[str, Variable]:
        columns = list(encoder.scale.names)
        return {self.kind: Variable(self.kind, {"scale_term": columns}, [f"log_scale({name})" for name in columns])}

    def wanted_priors(self, encoder: Encoder) -> list[Wanted]:
        columns = zip(encoder.scale.names, encoder.scale.terms, strict=True)
        return [Wanted(self.kind, [f"log_scale({name})", f"log_scale({term})"]) for name, term in columns]

    def standardise(self, scaling: Scaling, sample: Sample) -> Scaling:
        priors = sample.priors_of(self.kind)
        means, _, basis = standardised(sample.design.scale, sample.weights, sample.encoder.scale, priors)
        # A user's prior on anything in the latent scale's units holds where the columns are 0.
        if any(item.by_user and item.kind not in (self.kind, "cor") for item in sample.priors):
            means = np.zeros_like(means)
        block = block_of("standard_log_scale", [item.prior for item in priors])
        return scaling.with_term(self.kind, ScaleScaling(basis, means), [block])

    def to_user(self, parameters: Parameters, standard: Mapping[str, Array], scaling: Scaling, xp: Any) -> Parameters:
        return parameters.with_blocks({self.kind: standard["standard_log_scale"] @ scaling.terms[self.kind].basis.T})

    def to_standard(self, parameters: Parameters, standard: dict[str, np.ndarray], scaling: Scaling) -> Parameters:
        standard["standard_log_scale"] = parameters.log_scale @ np.linalg.inv(scaling.terms[self.kind].basis).T
        return parameters

    def adjust(self, parameters: Parameters, standard: Mapping[str, Array], scaling: Scaling, xp: Any) -> Parameters:
        return self._stretched(parameters, xp.exp(self._log_unit(parameters, scaling)))

    def unadjust(self, parameters: Parameters, scaling: Scaling) -> Parameters:
        return self._stretched(parameters, np.exp(-self._log_unit(parameters, scaling)))

    def _log_unit(self, parameters: Parameters, scaling: Scaling) -> Array:
        return (parameters.log_scale * scaling.terms[self.kind].means).sum(axis=-1, keepdims=True)

    def _stretched(self, parameters: Parameters, unit: Array) -> Parameters:
        def stretch(part: Array) -> Array:
            """A vector or a matrix by draw."""
            return part * (unit if part.ndim == unit.ndim else unit[..., None])

        return parameters.map(stretch).with_blocks({self.kind: parameters.log_scale})

    def divisors(self) -> list[str]:
        return ["exp(s'zeta)"]
