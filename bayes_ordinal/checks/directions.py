"""The ways in which a model could move, and each rating's share of the score along them.

A patient's score is the sum over their ratings of d log p(rating | earlier ratings). Each term has mean 0 given the
earlier ones, whatever made the patient stay or leave.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from bayes_ordinal.checks.history import steps, visit_codes
from bayes_ordinal.results.group_effects import Known
from bayes_ordinal.spec.layout import Parameters
from bayes_ordinal.spec.levels import is_numeric
from bayes_ordinal.spec.predictor import sharpness
from bayes_ordinal.spec.spec import Spec

# Per-cut departures are polynomials over the cuts, whose degree falls where there are very many columns or cuts.
_MOST_DEGREE, _MOST_DEPARTURES = 10, 150


class Directions(NamedTuple):
    """The first directions add a column of `covariates` times a pattern to the cuts. `kinds` covers them all."""

    covariates: np.ndarray  # row x column: 1, then the standardised x and nominal columns
    units: np.ndarray  # by column, the sd that it was divided by
    column: np.ndarray
    patterns: np.ndarray  # cut x direction
    scale: np.ndarray  # row x column, standardised
    time: np.ndarray  # by row, centred
    kinds: np.ndarray  # "fitted" for the model's own parameters; else "per_cut", "slope", "skew" or "tails"


class Increments(NamedTuple):
    rows: np.ndarray
    chances: np.ndarray  # row x category
    values: np.ndarray  # row x category x direction: what each possible rating would add to the score


def time_values(spec: Spec) -> np.ndarray:
    """Numeric time as it is, and other visits as 0, 1, 2 and so on. A missing time counts as the middle."""
    if spec.time is not None and is_numeric(spec.data[spec.time]):
        values = spec.data[spec.time].to_numpy(float, na_value=np.nan)
    else:
        values = np.where((codes := visit_codes(spec)) < 0, np.nan, codes)
    return np.nan_to_num(values, nan=np.nanmean(values) if np.isfinite(values).any() else 0)


def _standardised(spec: Spec, *parts: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    values = np.hstack([np.empty((len(spec.y), 0)), *(part for part in parts if part is not None)])
    values = values - np.average(values, axis=0, weights=spec.frequency)
    sds = np.sqrt(np.average(values**2, axis=0, weights=spec.frequency))
    return values / np.where(sds > 0, sds, 1), sds


def directions_of(spec: Spec, effects: int) -> Directions:
    """`effects` is how many each patient has."""
    design, cuts = spec.design, len(spec.levels) - 1
    anchors = np.eye(cuts) if spec.scaling.structure is None else spec.scaling.structure
    x, units = _standardised(spec, design.x, design.nominal)
    terms, free = design.x.shape[1], anchors.shape[1]
    degree = min(free - 1, _MOST_DEGREE, max(1, _MOST_DEPARTURES // max(terms, 1)))
    departures = anchors @ np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, free), degree))[0][:, 1:]
    parts = [("fitted", 0, anchors)]
    parts += [("fitted", 1 + j, -np.ones((cuts, 1)) if j < terms else -anchors) for j in range(x.shape[1])]
    parts += [("per_cut", 1 + j, -departures) for j in range(terms)]
    kinds, column = (np.repeat([part[at] for part in parts], [part[2].shape[1] for part in parts]) for at in (0, 1))
    scale, time = _standardised(spec, design.scale)[0], _standardised(spec, time_values(spec)[:, None])[0][:, 0]
    others = ["fitted"] * scale.shape[1] + ["slope"] + ["fitted"] * (effects * (effects + 1) // 2)
    return Directions(
        np.column_stack([np.ones(len(x)), x]), np.append(1, units), column, np.hstack([part[2] for part in parts]),
        scale, time, np.array([*kinds, *others, *["skew"] * effects, *["tails"] * effects]),
    )  # fmt: skip


def _hermite(v: np.ndarray) -> np.ndarray:
    """The scores of the standard normal for its covariance, skewness and kurtosis, up to constants."""
    pairs = np.array(list(combinations_with_replacement(range(v.shape[-1]), 2)), int).reshape(-1, 2)
    squares = v * v
    return np.concatenate([v[..., pairs[:, 0]] * v[..., pairs[:, 1]], v * (squares - 3), squares * (squares - 6)], -1)


def _by_category(by_cut: np.ndarray) -> np.ndarray:
    return np.diff(by_cut, axis=1, prepend=0, append=0)


def increments(
    spec: Spec, parameters: Parameters, known: Known, rows: np.ndarray, directions: Directions
) -> Iterator[Increments]:
    """At each node, `carried` is the score of a patient's ratings so far, and `drift` their pull on a slope.

    The slope's direction is the products of pulls of different ratings: the score for the variance of a slope, less
    the squares, which say little about it.
    """
    linear, sharp = len(directions.column), sharpness(parameters, spec.design)
    slope, patterns = linear + directions.scale.shape[1], np.pad(directions.patterns, ((1, 1), (0, 0)))
    for step in steps(spec, parameters, known, rows, len(directions.kinds)):
        now, y, each = step.rows, spec.y[step.rows], np.arange(len(step.rows))
        if step.first:
            carried = np.concatenate([np.zeros((*step.belief.shape, slope + 1)), _hermite(step.v)], axis=-1)
            drift = np.zeros(step.belief.shape)
        carried, drift, belief = carried[: len(now)], drift[: len(now)], step.belief[..., None]
        covariates, density = directions.covariates[now][:, directions.column], spec.link.pdf(step.cuts)
        stretch = -_by_category(density * step.cuts)
        density = density if sharp is None else density * sharp[0, now, None, None]
        pull = -_by_category(density) * directions.time[now, None, None]

        values = (step.by_node * belief.mT) @ carried
        values[..., :linear] += _by_category(density @ belief * directions.patterns) * covariates[:, None]
        values[..., linear:slope] += stretch @ belief * directions.scale[now, None]
        values[..., slope] += (pull @ (belief * drift[..., None]))[..., 0]
        values -= step.chances[..., None] * values.sum(axis=1, keepdims=True)
        yield Increments(now, step.chances, values / step.chances[..., None].clip(1e-12))

        seen, ends = step.by_node[each, y].clip(1e-12), y[:, None] + [0, 1]
        edges = np.pad(density, ((0, 0), (1, 1), (0, 0)))[each[:, None], ends] * [[-1], [1]] / seen[:, None]
        carried[..., :linear] += edges.mT @ (patterns[ends] * covariates[:, None])
        carried[..., linear:slope] += (stretch[each, y] / seen)[..., None] * directions.scale[now, None]
        carried[..., slope] += drift * pull[each, y] / seen
        drift += pull[each, y] / seen
