"""From the values of the priors' blocks to the parameters on the user's scale, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_ordinal.model.design import Array
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.priors.scaling import Scaling
from bayes_ordinal.model.terms.kinds import TERMS


def to_user(standard: Mapping[str, Array], scaling: Scaling, xp: Any = np) -> Parameters:
    """As in `predictor`, the values are NumPy arrays with leading axes of draws, or PyTensor variables."""
    terms, parameters = [TERMS[kind] for kind in scaling.terms], Parameters(None, {}, ())
    for term in terms:
        parameters = term.to_user(parameters, standard, scaling, xp)
    for term in terms:
        parameters = term.adjust(parameters, standard, scaling, xp)
    return parameters


def to_standard(parameters: Parameters, scaling: Scaling) -> dict[str, np.ndarray]:
    """The inverse of `to_user`."""
    terms = [TERMS[kind] for kind in reversed(scaling.terms)]
    standard: dict[str, np.ndarray] = {}
    for term in terms:
        parameters = term.unadjust(parameters, scaling)
    for term in terms:
        parameters = term.to_standard(parameters, standard, scaling)
    return standard
