"""Work out the Scaling of a design, so that default priors depend on no predictor's units or origin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.data.levels import median_cut
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.model.columns import Columns
from bayes_ordinal.model.design import Design, Encoder
from bayes_ordinal.model.priors.prior import Assigned, Prior, PriorRule, assign
from bayes_ordinal.model.priors.scaling import Block, Scaling

# Values in a step of the QR decomposition: few enough to stay in the cache.
_BLOCK = 2**15


def prior_rules(encoder: Encoder) -> dict[str, PriorRule]:
    return {kind: rule for term in encoder.terms for kind, rule in term.prior_rules.items()}


def assign_priors(encoder: Encoder, given: Mapping[str, str | Prior]) -> list[Assigned]:
    wanted = [item for term in encoder.terms for item in term.wanted_priors(encoder)]
    return assign(given, wanted, prior_rules(encoder))


def steps_from_median(counts: np.ndarray) -> np.ndarray:
    """Cut by gap. Gaps are measured from the best-determined cut, so that an empty end category moves no other."""
    cuts, pivot = len(counts) - 1, median_cut(counts)
    return np.tri(cuts, cuts - 1, -1) - (np.arange(cuts - 1) < pivot)


def centred_root(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns' means, and the triangular R such that R'R is their covariance."""
    shares, count = weights / weights.sum(), values.shape[1]
    root, step = np.zeros((count, count)), max(_BLOCK // max(count, 1), 8 * count)
    with serial_blas():
        means = shares @ values
        for rows in (slice(start, start + step) for start in range(0, len(values), step)):
            root = np.linalg.qr(np.vstack([(values[rows] - means) * np.sqrt(shares[rows])[:, None], root]), mode="r")
    return means, root


def _checked_root(values: np.ndarray, weights: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """`centred_root`, where a constant or redundant column is refused."""
    means, root = centred_root(values, weights)
    sds = np.linalg.norm(root, axis=0)
    for place, name in enumerate(names):
        if sds[place] <= 1e-12 * abs(means[place]):
            raise InputError(
                f"{name!r} is constant in the rows used, so it has no effect to estimate. Leave it out or, "
                "if it is an interaction, merge the levels that never occur together."
            )
        if abs(root[place, place]) < 1e-9 * sds[place]:
            parts = np.linalg.solve(root[:place, :place], root[:place, place]) * sds[:place] / sds[place]
            mend = "write just the cells that you want, as in I((arm == 'drug') & (week == 2))"
            others = [names[other] for other in np.flatnonzero(abs(parts) > 1e-6).tolist()]
            raise InputError(
                f"{name!r} duplicates {listing(others)}: it can be computed from them. Leave one of them out"
                + (f" or, in place of the interaction, {mend}." if ":" in name else ".")
            )
    return means, root


def column_basis(root: np.ndarray, columns: Columns, chosen: Sequence[int], priors: Sequence[Assigned]) -> np.ndarray:
    """B, such that coefficients = B @ standardised coefficients.

    Each column loses what its lower-order terms explain (a:b loses a and b; I(x**2) loses x) and is divided by the
    sd that is left. This centres products as well, and as it only subtracts columns of the model, it never changes
    the model. A coefficient with a user's prior stays as it is.
    """
    variables, terms = [columns.variables[place] for place in chosen], [columns.terms[place] for place in chosen]
    ranks = [
        (len(names), term.count(":"), term not in names, terms.index(term))
        for names, term in zip(variables, terms, strict=True)
    ]
    basis = np.eye(len(terms))
    for j in range(len(terms)):
        if lower := [i for i in range(len(terms)) if variables[i] <= variables[j] and ranks[i] < ranks[j]]:
            norms = np.linalg.norm(root[:, lower], axis=0)
            basis[lower, j] = -np.linalg.lstsq(root[:, lower] / norms, root[:, j])[0] / norms
    basis /= np.linalg.norm(root @ basis, axis=0)
    by_user = [item.by_user for item in priors]
    if any(by_user):
        return np.linalg.inv(np.where(np.array(by_user)[:, None], np.eye(len(terms)), np.linalg.inv(basis)))
    return basis


class Standardised(NamedTuple):
    means: np.ndarray
    root: np.ndarray  # as from `centred_root`
    basis: np.ndarray  # as from `column_basis`


def standardised(values: np.ndarray, weights: np.ndarray, columns: Columns, priors: Sequence[Assigned]) -> Standardised:
    """Of all the `columns`. A constant or redundant one is refused."""
    means, root = _checked_root(values, weights, columns.names)
    return Standardised(means, root, column_basis(root, columns, range(len(means)), priors))


def block_of(name: str, priors: Sequence[Prior]) -> Block:
    """A block with one value for each prior."""
    families = {prior.base for prior in priors} or {"normal"}
    df, location, scale = np.array([prior.numbers for prior in priors], float).reshape(-1, 3).T.copy()
    return Block(name, families.pop() if len(families) == 1 else "student_t", df, location, scale)


@dataclass(frozen=True, eq=False)
class Sample:
    """All that a term may read to standardise itself."""

    encoder: Encoder
    design: Design
    counts: np.ndarray  # by level
    weights: np.ndarray  # by row
    structure: str  # of the thresholds
    priors: list[Assigned]

    def priors_of(self, kind: str) -> list[Assigned]:
        return [item for item in self.priors if item.kind == kind]

    @property
    def centring(self) -> float:
        """1 if the thresholds' prior holds at the mean of the predictors. A user's holds where those are 0."""
        return 0.0 if self.priors_of("thresholds")[0].by_user else 1.0

    @cached_property
    def fixed(self) -> Standardised:
        """The plain and the nominal columns together."""
        per_cut, values = self.encoder.is_nominal, self.design.x
        if per_cut.any():
            values = np.empty((len(self.weights), len(per_cut)))
            values[:, ~per_cut], values[:, per_cut] = self.design.x, self.design.nominal
        return standardised(values, self.weights, self.encoder.fixed, self.priors_of("beta"))


def standardise(
    encoder: Encoder, design: Design, counts: np.ndarray, weights: np.ndarray, structure: str, priors: list[Assigned]
) -> Scaling:
    """`counts` go by level and `weights` by row."""
    sample, scaling = Sample(encoder, design, counts, weights, structure, priors), Scaling((), {})
    for term in encoder.terms:
        scaling = term.standardise(scaling, sample)
    return scaling
