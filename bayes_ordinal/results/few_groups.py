"""What a Wald test must allow for when groups are few: their variance is estimated too low, and only roughly.

In the working model, a quantity's variance v has a derivative d by the variances and covariances of the group effects.
With their restricted (REML) score s and information I at the fit, one scoring step corrects v to v + d' I^-1 s, and
Satterthwaite's degrees of freedom are 2 v^2 / d' I^-1 d. In a balanced design that is the t test of the groups' means.
"""

from typing import NamedTuple

import numpy as np

from bayes_ordinal.data.partitions import varies_within
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.reference import FEW_GROUPS, Reference
from bayes_ordinal.results.working_model import Component, WorkingModel, location_columns

# Past this many degrees of freedom, t's 97.5% point is within 0.6% of the normal's, and nothing is adjusted.
_NORMAL_DF = 200
# Below this, no group is left over to tell how much groups differ, as with one site in each arm.
_FEWEST_DF = 0.5
# A standardised sd below this is on its boundary, where the likelihood's own score need not vanish.
_BOUNDARY = 0.03
# Keeps the information invertible where the predictors leave no groups over. The degrees of freedom are then about 0.
_RIDGE = 1e-8


class Allowance(NamedTuple):
    """b are the working model's coefficients, and a component is a variance or covariance of group effects."""

    directions: np.ndarray  # direction of the fit's root x b: the steps that make up a unit of each
    covariance: np.ndarray  # of b
    derivatives: np.ndarray  # component x b x b: of that covariance
    correction: np.ndarray  # by component: the step from maximum likelihood to REML
    spread: np.ndarray  # component x component: their covariance
    prior: bool

    def reference(self, slopes: np.ndarray) -> Reference:
        """For quantities with these slopes, whose first axis runs along the fit's root and any further errors."""
        shape, slopes = slopes.shape[1:], slopes.reshape(len(slopes), slopes[0].size)
        variance, along = (slopes**2).sum(axis=0), self.directions.T @ slopes[: len(self.directions)]
        d = np.array([(along * (matrix @ along)).sum(axis=0) for matrix in self.derivatives])
        with np.errstate(all="ignore"):
            if self.prior:
                # Where a prior has shrunk the variance, the groups' part of it shrinks with the square.
                d *= np.minimum(1, variance / (along * (self.covariance @ along)).sum(axis=0)) ** 2
            df = 2 * variance**2 / (d * (self.spread @ d)).sum(axis=0)
            stretch = np.sqrt(np.maximum(1 + self.correction @ d / variance, 1e-12))
        few = df < _NORMAL_DF
        df = np.where(df < _FEWEST_DF, np.nan, df)
        return Reference(np.where(few, df, np.inf).reshape(shape), np.where(few, stretch, 1).reshape(shape))


def few_groupings(spec: Spec, informative: np.ndarray | slice = slice(None)) -> dict[int, int]:
    """By place, the count of each grouping with few groups, beyond one for each column that is constant in them.

    A group counts if it has one of the `informative` rows.
    """
    found, columns = {}, location_columns(spec.design)
    for place, codes in enumerate(spec.codes):
        copies = spec.group_copies(place)
        count = int(copies[np.bincount(codes[informative], minlength=len(copies)) > 0].sum())
        if count - columns.shape[1] >= FEW_GROUPS:
            continue
        if count < FEW_GROUPS or count - sum(not varies_within(column, codes) for column in columns.T) < FEW_GROUPS:
            found[place] = count
    return found


def _units(part: Component) -> np.ndarray:
    """Component by effect by effect: the derivative of the effects' covariance matrix."""
    rows, columns = np.triu_indices(len(part.factor))
    units = np.zeros((len(rows), len(part.factor), len(part.factor)))
    units[np.arange(len(rows)), rows, columns] = units[np.arange(len(rows)), columns, rows] = 1
    return units


def _between(matrix: np.ndarray, first: Component, second: Component) -> np.ndarray:
    """A part of a matrix over the columns of Z, by effect, group, effect and group."""
    return matrix[first.places, second.places].reshape(-1, first.groups, len(second.factor), second.groups)


def _information(precision: np.ndarray, first: Component, second: Component) -> np.ndarray:
    """Half the trace of P G P G', for each component G of the first and G' of the second."""
    part = _between(precision, first, second)
    products = np.tensordot(part, part, ([1, 3], [1, 3]))
    return np.tensordot(np.einsum("aij,ikjl->akl", _units(first), products), _units(second), ([1, 2], [1, 2])) / 2


def _boundary_score(model: WorkingModel, part: Component) -> np.ndarray:
    """By component, the likelihood's score. It is 0, but along axes where the variance would go below 0 if it could."""
    axes, sds, _ = np.linalg.svd(part.factor)
    axes = axes[:, sds < _BOUNDARY]
    residuals = model.residuals[part.places].reshape(-1, part.groups)
    score = (residuals @ residuals.T - np.einsum("igjg->ij", _between(model.zz, part, part))) / 2
    values, turn = np.linalg.eigh(axes.T @ score @ axes)
    return np.tensordot(_units(part), (axes @ turn * np.minimum(values, 0)) @ (axes @ turn).T)


def allowance_of(model: WorkingModel, few: dict[int, int], root: np.ndarray, prior: bool) -> Allowance:
    """The variances of groupings that are not `few` are taken as known. `root` is the fit's."""
    parts = [part for part in model.components if part.grouping in few]
    covariance = np.linalg.pinv(model.xx, 1e-12, hermitian=True)
    response = model.zx @ covariance
    restricted = model.zz - response @ model.zx.T
    information = np.block([[_information(restricted, first, second) for second in parts] for first in parts])
    sizes = np.concatenate([np.diag(_information(model.zz, part, part)) for part in parts])
    spread = np.linalg.inv(information + np.diag(_RIDGE * sizes + 1e-100))
    derivatives = []
    for part in parts:
        its = response[part.places].reshape(len(part.factor), part.groups, -1)
        derivatives.append(np.tensordot(_units(part), its.mT[:, None] @ its))
    by_component = np.concatenate(derivatives)
    score = np.tensordot(by_component, model.xx) / 2 + np.concatenate([_boundary_score(model, part) for part in parts])
    # Parameters have all sorts of units, so each row is put in its own standard errors.
    errors = np.linalg.norm(root, axis=1, keepdims=True) + 1e-300
    directions = np.linalg.lstsq(root / errors, model.moves / errors, rcond=1e-6)[0]
    return Allowance(directions, covariance, by_component, spread @ score, spread, prior)
