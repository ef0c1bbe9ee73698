"""Offsets: a known part of eta, with no parameter."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.columns import Columns
from bayes_ordinal.model.design import Array, Encoder
from bayes_ordinal.model.formula.evaluate import Evaluator
from bayes_ordinal.model.formula.terms import FormulaTerm, ModelTerms, variables_of
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.priors.scaling import Scaling
from bayes_ordinal.model.priors.standardise import Sample
from bayes_ordinal.model.terms.term import Term


class Offset(Term):
    """Its entry in a Design is the sum of the offsets by row. In a Scaling it is their mean, as the origin."""

    kind = "offset"

    def formula_terms(self, formula: ModelTerms) -> list[FormulaTerm]:
        return formula.offsets

    def encode(self, written: list[FormulaTerm], evaluator: Evaluator) -> Columns:
        columns = super().encode(written, evaluator)
        if not all(map(evaluator.is_one_number, variables_of(written))):
            raise InputError("An offset must be one number a row. Convert its column to numbers.")
        return columns

    def design(self, matrices: Mapping[str, np.ndarray], encoder: Encoder) -> np.ndarray:
        return matrices[self.kind].sum(axis=1)

    def to_variables(self, parameters: Parameters, encoder: Encoder, xp: Any) -> dict[str, Array]:
        return {}

    def from_variables(self, parameters: Parameters, values: Mapping[str, np.ndarray], encoder: Encoder) -> Parameters:
        return parameters

    def standardise(self, scaling: Scaling, sample: Sample) -> Scaling:
        origin = sample.centring * np.average(sample.design.offset, weights=sample.weights)
        return scaling.with_term(self.kind, np.array([origin]), [])

    def adjust(self, parameters: Parameters, standard: Mapping[str, Array], scaling: Scaling, xp: Any) -> Parameters:
        return parameters._replace(thresholds=parameters.thresholds + scaling.origin[0])

    def unadjust(self, parameters: Parameters, scaling: Scaling) -> Parameters:
        return parameters._replace(thresholds=parameters.thresholds - scaling.origin[0])

    def by_row(self, parameters: Parameters, columns: Array) -> Array:
        return columns

    def symbols(self, encoder: Encoder) -> list[str]:
        return ["offset"]
