"""Work out the Scaling of a design, so that default priors depend on no predictor's units or origin."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.model.columns import Columns
from bayes_ordinal.model.design import Design, Encoder, Grouping
from bayes_ordinal.model.layout import pairs, variable_name
from bayes_ordinal.model.priors.induced_dirichlet import concentrations
from bayes_ordinal.model.priors.prior import Assigned, Prior, assign
from bayes_ordinal.model.priors.scaling import Block, Nominal, Scaling, Spread, cor_block, sd_block

STRUCTURES = ("flexible", "equidistant", "symmetric")
# Values in a step of the QR decomposition: few enough to stay in the cache.
_BLOCK = 2**15


def assign_priors(encoder: Encoder, given: Mapping[str, str | Prior]) -> list[Assigned]:
    fixed, scale = (list(zip(part.names, part.terms, strict=True)) for part in (encoder.fixed, encoder.scale))
    wanted = [("thresholds", ["thresholds"]), *(("beta", list(keys)) for keys in fixed)]
    wanted += [("nominal", [f"nominal({key})" for key in fixed[place]]) for place in np.flatnonzero(encoder.is_nominal)]
    wanted += [("log_scale", [f"log_scale({key})" for key in keys]) for keys in scale]
    for group in encoder.groupings:
        wanted += [("sd", [f"sd({effect} | {group.name})", variable_name(group, "sd_")]) for effect in group.effects]
        if pairs(group):
            names = [f"cor({group.effects[i]}, {group.effects[j]} | {group.name})" for i, j in pairs(group)]
            wanted.append(("cor", [variable_name(group, "cor_"), *names]))
    return assign(given, wanted)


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


def steps_from_median(counts: np.ndarray) -> np.ndarray:
    """Cut by gap. Gaps are measured from the best-determined cut, so that an empty end category moves no other."""
    cuts, pivot = len(counts) - 1, np.argmin(abs(np.cumsum(counts)[:-1] - counts.sum() / 2))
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


def _basis(root: np.ndarray, columns: Columns, chosen: Sequence[int], by_user: Sequence[bool]) -> np.ndarray:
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
            basis[lower, j] = (
                -np.linalg.lstsq(root[:, lower] / (norms := np.linalg.norm(root[:, lower], axis=0)), root[:, j])[0]
                / norms
            )
    basis /= np.linalg.norm(root @ basis, axis=0)
    if any(by_user):
        return np.linalg.inv(np.where(np.array(by_user)[:, None], np.eye(len(terms)), np.linalg.inv(basis)))
    return basis


def _corners(values: np.ndarray) -> np.ndarray:
    """Rows that include every extreme one: the two ends of the most varied column, wherever the others agree."""
    frame = pd.DataFrame(values).drop_duplicates()
    varied = frame.nunique().idxmax()
    others = [frame[name] for name in frame if name != varied]
    ends = frame[varied].groupby([*others, np.zeros(len(frame))]).agg(["idxmin", "idxmax"])
    return values[np.unique(ends)]


def _spread(group: Grouping, z: np.ndarray, weights: np.ndarray, priors: list[Assigned]) -> Spread:
    """Slopes are per sd of their column, and centred only where a correlated intercept makes that the same model."""
    means = np.average(z, axis=0, weights=weights)
    sds = np.sqrt(np.average((z - means) ** 2, axis=0, weights=weights))
    basis = np.eye(len(means))
    for block in group.blocks:
        intercept = [place for place in block if group.effects[place] == "Intercept"]
        centred = intercept and not any(prior.by_user for prior in priors)
        for place in set(block) - set(intercept):
            if sds[place] <= 1e-12 * abs(means[place]):
                raise InputError(
                    f"{group.effects[place]!r} is constant, so it cannot be a slope for {group.name!r}. Leave it out."
                )
            if not priors[place].by_user:
                basis[place, place] = 1 / sds[place]
            if centred:
                basis[intercept[0], place] = -means[place] / sds[place]
    return Spread(basis, group.blocks)


def _block(name: str, priors: Sequence[Prior]) -> Block:
    families = {prior.base for prior in priors} or {"normal"}
    df, location, scale = np.array([prior.numbers for prior in priors], float).reshape(-1, 3).T.copy()
    return Block(name, families.pop() if len(families) == 1 else "student_t", df, location, scale)


def _lkj_block(name: str, group: Grouping, eta: float) -> Block:
    """Under LKJ(eta) the partial correlations are independent, each a symmetric beta stretched to (-1, 1)."""
    shapes = np.array([eta + (len(b) - 2 - b.index(i)) / 2 for i, _ in pairs(group) for b in group.blocks if i in b])
    return Block(name, "beta", shapes, np.zeros_like(shapes), np.ones_like(shapes))


def standardise(
    encoder: Encoder, design: Design, counts: np.ndarray, weights: np.ndarray, structure: str, priors: list[Assigned]
) -> Scaling:
    """`counts` go by level and `weights` by row."""
    of = {kind: [p for p in priors if p.kind == kind] for kind in ("thresholds", "beta", "nominal", "log_scale")}
    by_user = {kind: [prior.by_user for prior in chosen] for kind, chosen in of.items()}
    matrix = threshold_structure(structure, len(counts) - 1)
    anchors = len(counts) - 1 if matrix is None else matrix.shape[1]
    steps = steps_from_median(counts) if matrix is None else np.tri(anchors, anchors - 1, -1)
    concentration, of_thresholds = np.ones(anchors + 1), of["thresholds"][0].prior
    if of_thresholds.family == "induced_dirichlet":
        concentration = concentrations(of_thresholds.arguments[0], anchors + 1)

    per_cut, fixed = encoder.is_nominal, design.x
    if per_cut.any():
        fixed = np.empty((len(weights), len(per_cut)))
        fixed[:, ~per_cut], fixed[:, per_cut] = design.x, design.nominal
    means, root = _checked_root(fixed, weights, encoder.fixed.names)
    basis = _basis(root, encoder.fixed, range(len(per_cut)), by_user["beta"])
    blocks = [
        _block("centred_thresholds", [of_thresholds] * anchors),
        _block("standard_beta", [p.prior for p in of["beta"]]),
    ]
    centring = float(not by_user["thresholds"][0])

    nominal = None
    if per_cut.any():
        if anchors < 2:
            raise InputError(
                "With two levels there is one cut, so nominal= has no meaning. Put those terms in the formula."
            )
        own = _basis(root[:, per_cut], encoder.fixed, np.flatnonzero(per_cut).tolist(), by_user["nominal"])
        nominal = Nominal(
            basis[per_cut], own, helmert(anchors), means[per_cut], _corners(design.nominal) - means[per_cut]
        )
        blocks.append(_block("standard_nominal", [p.prior for p in of["nominal"] for _ in range(anchors - 1)]))

    scale_basis = scale_means = None
    if design.scale is not None:
        scale_means, scale_root = _checked_root(design.scale, weights, encoder.scale.names)
        scale_basis = _basis(scale_root, encoder.scale, range(len(scale_means)), by_user["log_scale"])
        if any(prior.by_user and prior.kind not in ("log_scale", "cor") for prior in priors):
            scale_means = np.zeros_like(scale_means)
        blocks.append(_block("standard_log_scale", [p.prior for p in of["log_scale"]]))

    spreads, rest = [], iter(prior for prior in priors if prior.kind in ("sd", "cor"))
    for index, (group, z) in enumerate(zip(encoder.groupings, design.z, strict=True)):
        its = [next(rest) for _ in range(len(group.effects) + bool(pairs(group)))]
        spreads.append(_spread(group, z, weights, its))
        blocks += [_block(sd_block(index, effect), [its[effect].prior]) for effect in range(len(group.effects))]
        if pairs(group):
            blocks.append(_lkj_block(cor_block(index), group, its[-1].prior.arguments[0]))

    origin = None if design.offset is None else np.array([centring * np.average(design.offset, weights=weights)])
    shift = centring * means @ basis
    return Scaling(
        tuple(blocks), concentration, steps, matrix, basis[~per_cut], shift, origin, nominal, scale_basis, scale_means,
        tuple(spreads),
    )  # fmt: skip
