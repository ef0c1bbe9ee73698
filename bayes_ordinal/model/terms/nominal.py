"""Coefficients for each cut, w' gamma_k: a common one, plus departures from it that add up to 0 over the cuts."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.design import Array, Encoder
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.priors.prior import Prior, PriorRule, Wanted
from bayes_ordinal.model.priors.scaling import Scaling
from bayes_ordinal.model.priors.standardise import Sample, block_of, column_basis
from bayes_ordinal.model.terms.location import Location
from bayes_ordinal.model.terms.term import Term, Variable
from bayes_ordinal.model.terms.thresholds import at_anchors, at_cuts


class NominalScaling(NamedTuple):
    common: Array  # nominal column x standardised coefficient
    basis: Array  # nominal column x standardised nominal column
    contrasts: Array  # (anchor - 1) x anchor, orthonormal
    means: Array
    corners: Array  # the centred rows among which the extreme ones are


def _corners(values: np.ndarray) -> np.ndarray:
    """Rows that include every extreme one: the two ends of the most varied column, wherever the others agree."""
    frame = pd.DataFrame(values).drop_duplicates()
    varied = frame.nunique().idxmax()
    others = [frame[name] for name in frame if name != varied]
    ends = frame[varied].groupby([*others, np.zeros(len(frame))]).agg(["idxmin", "idxmax"])
    return values[np.unique(ends)]


def _need(departures: Array, record: NominalScaling) -> Array:
    """By gap, the most that any row's nominal effects take from it."""
    return (record.corners @ (departures[..., 1:] - departures[..., :-1])).max(axis=-2)


class Nominal(Term):
    """Its columns are those of `Location`'s encoding that the encoder marks with `is_nominal`."""

    kind = "nominal"
    argument = "nominal"
    acts_on = "cuts"
    prior_rules: ClassVar = {
        "nominal": PriorRule(Prior("normal", (0, 0.5)), "on departures from a common coefficient, per sd of the column")
    }

    def is_in(self, encoder: Encoder) -> bool:
        return bool(encoder.is_nominal.any())

    def design(self, matrices: Mapping[str, np.ndarray], encoder: Encoder) -> np.ndarray:
        return matrices[Location.kind][:, encoder.is_nominal]

    def variables(self, encoder: Encoder, cuts: list[str]) -> dict[str, Variable]:
        columns = [encoder.fixed.names[place] for place in np.flatnonzero(encoder.is_nominal)]
        names = [f"{name} at {cut}" for name in columns for cut in cuts]
        return {self.kind: Variable(self.kind, {"nominal_term": columns, "cut": cuts}, names)}

    def wanted_priors(self, encoder: Encoder) -> list[Wanted]:
        return [
            Wanted(self.kind, [f"nominal({encoder.fixed.names[place]})", f"nominal({encoder.fixed.terms[place]})"])
            for place in np.flatnonzero(encoder.is_nominal)
        ]

    def standardise(self, scaling: Scaling, sample: Sample) -> Scaling:
        anchors, fixed, own = len(scaling.steps), sample.fixed, sample.encoder.is_nominal
        if anchors < 2:
            raise InputError(
                "With two levels there is one cut, so nominal= has no meaning. Put those terms in the formula."
            )
        priors, means = sample.priors_of(self.kind), fixed.means[own]
        basis = column_basis(fixed.root[:, own], sample.encoder.fixed, np.flatnonzero(own).tolist(), priors)
        corners = _corners(sample.design.nominal) - means
        record = NominalScaling(fixed.basis[own], basis, helmert(anchors), means, corners)
        block = block_of("standard_nominal", [item.prior for item in priors for _ in range(anchors - 1)])
        return scaling.with_term(self.kind, record, [block])

    def to_user(self, parameters: Parameters, standard: Mapping[str, Array], scaling: Scaling, xp: Any) -> Parameters:
        """Each gap between anchors also widens to hypot(gap, need).

        That is a smooth map onto exactly the thresholds that stay ordered in every row, so no sampler meets a wall.
        """
        record, anchors, flat = scaling.terms[self.kind], parameters.thresholds, standard["standard_nominal"]
        lead = [flat.shape[axis] for axis in range(flat.ndim - 1)]
        table = flat.reshape((*lead, record.basis.shape[0], record.contrasts.shape[0]))
        departures = record.basis @ table @ record.contrasts
        gaps = anchors[..., 1:] - anchors[..., :-1]
        anchors = anchors + (xp.sqrt(gaps**2 + _need(departures, record) ** 2) - gaps) @ scaling.steps.T
        anchors = anchors + (departures * record.means[:, None]).sum(axis=-2)
        common = standard["standard_beta"] @ record.common.T
        effects = at_cuts(departures + common[..., None], scaling)
        return parameters._replace(thresholds=anchors).with_blocks({self.kind: effects})

    def to_standard(self, parameters: Parameters, standard: dict[str, np.ndarray], scaling: Scaling) -> Parameters:
        record, effects = scaling.terms[self.kind], at_anchors(parameters.nominal, scaling)
        table = np.linalg.inv(record.basis) @ effects @ record.contrasts.T
        standard["standard_nominal"] = table.reshape(*table.shape[:-2], -1)
        departures = effects - effects.mean(axis=-1, keepdims=True)
        anchors = parameters.thresholds - (departures * record.means[:, None]).sum(axis=-2)
        gaps = np.diff(anchors)
        narrowed = np.sqrt(np.maximum(gaps**2 - _need(departures, record) ** 2, 0))
        return parameters._replace(thresholds=anchors - (gaps - narrowed) @ scaling.steps.T)

    def symbols(self, encoder: Encoder) -> list[str]:
        return ["w'gamma_k"]
