"""The linear mixed model that matches a fit at its mode: eta = X b + Z u + e, with each row's own precision.

Its covariance is V = 1 / precision + Z Sigma Z'. Products with V^-1 are sums over rows and groups, so V is never built.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, solve_triangular

from bayes_ordinal.model.design import Design
from bayes_ordinal.model.priors.standardise import centred_root
from bayes_ordinal.model.spec import Spec


class RowTerms(NamedTuple):
    """By row: the slope of one rating's log-likelihood in eta, and minus its curvature."""

    score: np.ndarray
    precision: np.ndarray


class Component(NamedTuple):
    """One set of correlated effects, rescaled so that their columns are orthogonal with a mean square of 1."""

    grouping: int
    factor: np.ndarray  # times its transpose, their covariance
    groups: int
    places: slice  # among the columns of Z, which go by effect and then by group


class WorkingModel(NamedTuple):
    """Z holds every grouping but one that was absorbed into V."""

    moves: np.ndarray  # name of the layout x column of X: how a unit of b moves the parameters
    components: list[Component]
    xx: np.ndarray  # X' V^-1 X
    zx: np.ndarray  # Z' V^-1 X
    zz: np.ndarray  # Z' V^-1 Z
    residuals: np.ndarray  # Z' V^-1 (eta - X b)


def location_columns(design: Design) -> np.ndarray:
    return design.x if design.nominal is None else np.hstack([design.x, design.nominal])


def _fixed(spec: Spec) -> tuple[np.ndarray, np.ndarray]:
    """X, as an intercept and uncorrelated columns, and the `moves`. A per-cut effect moves at all its cuts."""
    columns, kinds, terms = location_columns(spec.design), spec.layout.kinds, spec.design.x.shape[1]
    means, root = centred_root(columns, spec.frequency)
    white = solve_triangular(root, np.eye(len(root)))
    moves = np.zeros((len(kinds), 1 + len(white)))
    moves[kinds == "thresholds"] = np.append(-1, means @ white)
    moves[kinds == "beta", 1:] = white[:terms]
    moves[kinds == "nominal", 1:] = np.repeat(white[terms:], len(spec.layout.cuts), axis=0)
    return np.column_stack([np.ones(len(columns)), (columns - means) @ white]), moves


def _by_group(values: np.ndarray, places: np.ndarray, width: int) -> sparse.csr_array:
    """The matrix with each row's values in its places."""
    starts = np.arange(len(values) + 1) * values.shape[1]
    return sparse.csr_array((values.ravel(), places.ravel(), starts), shape=(len(values), width))


def _absorbed(spec: Spec, place: int, factor: np.ndarray, precision: np.ndarray) -> sparse.csr_array:
    """H, by row and effect, such that one grouping's effects take H H' from the diagonal matrix of precisions."""
    codes, groups = spec.codes[place], len(spec.groupings[place].labels)
    loads, size = spec.design.z[place] @ factor, len(factor)
    weighted = loads * (precision * spec.weights)[:, None]
    sums = [np.bincount(codes, weighted[:, i] * loads[:, j], groups) for i in range(size) for j in range(size)]
    roots = np.linalg.inv(np.linalg.cholesky(np.eye(size) + np.transpose(sums).reshape(groups, size, size)))
    values = np.einsum("rij,rj->ri", roots[codes], weighted) * np.sqrt(spec.copies)[:, None]
    return _by_group(values, codes[:, None] * size + np.arange(size), groups * size)


def _written_out(spec: Spec, absorbed: int | None) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """Rows, their groups and their weights, with each copy of a group that stays in Z as a group of its own."""
    if spec.unit is None or absorbed is not None:
        return np.arange(len(spec.y)), list(spec.codes), spec.frequency
    copies = spec.copies.astype(int)
    rows = np.repeat(np.arange(len(copies)), copies)
    copy = np.arange(len(rows)) - (np.cumsum(copies) - copies)[rows]
    codes = [code[rows] for code in spec.codes]
    codes[spec.unit] = np.unique(codes[spec.unit] * copies.max() + copy, return_inverse=True)[1]
    return rows, codes, spec.weights[rows]


def working_model(spec: Spec, factors: list[np.ndarray], terms: RowTerms, absorbed: int | None) -> WorkingModel:
    """`factors` go by grouping. The unit can be `absorbed`, at a cost that grows only with its rows."""
    (x, moves), (rows, codes, weights) = _fixed(spec), _written_out(spec, absorbed)
    components, values, places, width = [], [], [], 0
    for place, group in enumerate(spec.groupings):
        if place == absorbed:
            continue
        groups = int(codes[place].max()) + 1
        for block in group.blocks:
            columns, sizes, axes = np.linalg.svd(spec.design.z[place][:, block][rows], full_matrices=False)
            factor = (sizes[:, None] * axes) @ factors[place][np.ix_(block, block)] / np.sqrt(len(rows))
            components.append(Component(place, factor, groups, slice(width, width + groups * len(factor))))
            values.append(columns * np.sqrt(len(rows)))
            places.append(width + codes[place][:, None] + groups * np.arange(len(factor)))
            width += groups * len(factor)
    x, precision = x[rows], (weights * terms.precision[rows])[:, None]
    z, weighted = (_by_group(np.hstack(values) * by, np.hstack(places), width) for by in (1, precision))
    xx, zx, zz = x.T @ (precision * x), weighted.T @ x, (weighted.T @ z).toarray()
    if absorbed is not None:
        taken = _absorbed(spec, absorbed, factors[absorbed], terms.precision).T.tocsr()
        of_x, of_z = taken @ x, taken @ z
        xx, zx, zz = xx - of_x.T @ of_x, zx - of_z.T @ of_x, zz - (of_z.T @ of_z).toarray()
    # Woodbury's identity brings in the effects of Z themselves.
    root = block_diag(*(np.kron(part.factor, np.eye(part.groups)) for part in components))
    taken = np.linalg.solve(np.linalg.cholesky(np.eye(len(root.T)) + root.T @ zz @ root), root.T)
    of_x, of_z = taken @ zx, taken @ zz
    residuals = z.T @ (weights * terms.score[rows])
    return WorkingModel(moves, components, xx - of_x.T @ of_x, zx - of_z.T @ of_x, zz - of_z.T @ of_z, residuals)
