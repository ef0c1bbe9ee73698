"""What every kind of term knows: its columns, its parameters' names and priors, and what it adds to the bounds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from bayes_ordinal.model.columns import Columns, encode_without_intercept

if TYPE_CHECKING:
    from bayes_ordinal.model.design import Array, Encoder
    from bayes_ordinal.model.formula.evaluate import Evaluator
    from bayes_ordinal.model.formula.terms import FormulaTerm, ModelTerms
    from bayes_ordinal.model.layout import Parameters
    from bayes_ordinal.model.priors.prior import PriorRule, Wanted
    from bayes_ordinal.model.priors.scaling import Scaling
    from bayes_ordinal.model.priors.standardise import Sample


class Variable(NamedTuple):
    """A posterior variable, and the names of its values in flat order."""

    kind: str
    coords: dict[str, list[str]]
    names: list[str]


class Term:
    """A kind of term. It holds no data: an Encoder, a Design, a Scaling and Parameters keep that under its `kind`.

    Its block of Parameters is in the units of the latent scale. Methods that may reach the compiled density take NumPy
    arrays with leading axes of draws, or PyTensor variables with `xp=pytensor.tensor`.
    """

    kind: ClassVar[str]
    argument: ClassVar[str | None] = None  # of Model, if its formula stands there
    prior_rules: ClassVar[dict[str, PriorRule]] = {}  # by the key that `priors=` takes
    # `by_row` adds to eta or to the log scale. On the cuts, its block is column x cut, and they lose columns @ block.
    acts_on: ClassVar[Literal["eta", "cuts", "log_scale"]] = "eta"

    # Its columns

    def claims(self, written: FormulaTerm) -> bool:
        """Whether a term of the main formula is of this kind, and so gets no plain coefficient."""
        return False

    def formula_terms(self, formula: ModelTerms) -> list[FormulaTerm]:
        """Those that it encodes, besides the ones that it claims."""
        return []

    def encode(self, written: list[FormulaTerm], evaluator: Evaluator) -> Columns:
        return encode_without_intercept(written, evaluator) if written else Columns()

    def is_in(self, encoder: Encoder) -> bool:
        return bool(encoder.columns[self.kind].names)

    def design(self, matrices: Mapping[str, np.ndarray], encoder: Encoder) -> np.ndarray | None:
        """Its entry in a Design, if it has one, from the matrices of the encoder's columns."""
        return matrices[self.kind]

    # Its parameters' names

    def variables(self, encoder: Encoder, cuts: list[str]) -> dict[str, Variable]:
        return {}

    def to_variables(self, parameters: Parameters, encoder: Encoder, xp: Any) -> dict[str, Array]:
        """The values of its `variables`."""
        return {self.kind: parameters.blocks[self.kind]}

    def from_variables(self, parameters: Parameters, values: Mapping[str, np.ndarray], encoder: Encoder) -> Parameters:
        """With its own parameters added: the inverse of `to_variables`."""
        return parameters.with_blocks({self.kind: values[self.kind]})

    def admissible(self, values: Mapping[str, np.ndarray], encoder: Encoder) -> dict[str, np.ndarray]:
        """Replacements for values of its variables that no parameters could have."""
        return {}

    # Their priors

    def wanted_priors(self, encoder: Encoder) -> list[Wanted]:
        return []

    def standardise(self, scaling: Scaling, sample: Sample) -> Scaling:
        """With the blocks on which its priors sit, and the record that `to_user` needs."""
        raise NotImplementedError

    def block_dims(self, encoder: Encoder) -> dict[str, str]:
        """For blocks that have one in the textbook model, their dimension."""
        return {}

    def to_user(self, parameters: Parameters, standard: Mapping[str, Array], scaling: Scaling, xp: Any) -> Parameters:
        """With its own parameters added, from the values of the priors' blocks."""
        return parameters

    def to_standard(self, parameters: Parameters, standard: dict[str, np.ndarray], scaling: Scaling) -> Parameters:
        """The inverse of `to_user`, which writes its blocks into `standard`."""
        return parameters

    def adjust(self, parameters: Parameters, standard: Mapping[str, Array], scaling: Scaling, xp: Any) -> Parameters:
        """What its standardising does to the parameters as a whole, once every term has added its own."""
        return parameters

    def unadjust(self, parameters: Parameters, scaling: Scaling) -> Parameters:
        """The inverse of `adjust`."""
        return parameters

    # What it adds to the bounds

    def by_row(self, parameters: Parameters, columns: Array) -> Array:
        """Its part of what it `acts_on`, from its entry in a Design."""
        return parameters.blocks[self.kind] @ columns.T

    def symbols(self, encoder: Encoder) -> list[str]:
        """Its parts of the printed equation's difference."""
        return []

    def divisors(self) -> list[str]:
        """What the printed equation divides that difference by."""
        return []
