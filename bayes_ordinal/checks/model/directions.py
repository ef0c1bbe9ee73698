"""The ways in which a model could move, and each rating's share of the score along them.

A patient's score is the sum over their ratings of d log p(rating | earlier ratings). Each term has mean 0 given the
earlier ones, whatever made the patient stay or leave.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.checks.model.slopes import Slope, possible_slopes
from bayes_ordinal.checks.predictive.given_earlier import steps
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.predictor import inverse_scale
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.group_effects import Known
from bayes_ordinal.results.plan import Plan

# Per-cut departures are polynomials over the cuts, whose degree falls where there are very many columns or cuts.
_MOST_DEGREE, _MOST_DEPARTURES = 10, 150


class Directions(NamedTuple):
    """The first directions add a column of `covariates` times a pattern to the cuts. `kinds` covers them all."""

    covariates: np.ndarray  # row x column: 1, then the standardised x and nominal columns
    units: np.ndarray  # by column, the sd that it was divided by
    column: np.ndarray
    patterns: np.ndarray  # cut x direction
    scale: np.ndarray  # row x column, standardised
    own_slopes: list[Slope]  # of the grouping whose effects are integrated out
    other_slopes: list[Slope]  # the last directions
    kinds: np.ndarray  # "fitted" for the model's own parameters; else "per_cut", "slope", "skew" or "tails"

    @property
    def slopes(self) -> list[Slope]:
        return self.own_slopes + self.other_slopes


class _Patterns(NamedTuple):
    """The directions of one kind that share a column of the covariates."""

    kind: str
    column: int
    values: np.ndarray  # cut x direction


class Increments(NamedTuple):
    rows: np.ndarray
    chances: np.ndarray  # row x category
    values: np.ndarray  # row x category x direction: what each possible rating would add to the score
    shifts: np.ndarray  # row x category: the score for a shift of that rating alone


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
    parts = [_Patterns("fitted", 0, anchors)]
    parts += [_Patterns("fitted", 1 + j, -np.ones((cuts, 1)) if j < terms else -anchors) for j in range(x.shape[1])]
    parts += [_Patterns("per_cut", 1 + j, -departures) for j in range(terms)]
    counts = [part.values.shape[1] for part in parts]
    kinds = np.repeat([part.kind for part in parts], counts)
    column = np.repeat([part.column for part in parts], counts)
    scale, slopes = _standardised(spec, design.scale)[0], possible_slopes(spec)
    own = [slope for slope in slopes if slope.grouping == spec.unit and not slope.by_level]
    other = [slope for slope in slopes if slope.grouping != spec.unit or slope.by_level]
    rest = ["fitted"] * scale.shape[1] + ["slope"] * len(own) + ["fitted"] * (effects * (effects + 1) // 2)
    rest += ["skew"] * effects + ["tails"] * effects + ["slope"] * len(other)
    return Directions(
        np.column_stack([np.ones(len(x)), x]), np.append(1, units), column, np.hstack([part.values for part in parts]),
        scale, own, other, np.array([*kinds, *rest]),
    )  # fmt: skip


def _hermite(v: np.ndarray) -> np.ndarray:
    """The scores of the standard normal for its covariance, skewness and kurtosis, up to constants."""
    pairs = np.array(list(combinations_with_replacement(range(v.shape[-1]), 2)), int).reshape(-1, 2)
    squares = v * v
    return np.concatenate([v[..., pairs[:, 0]] * v[..., pairs[:, 1]], v * (squares - 3), squares * (squares - 6)], -1)


def _by_category(by_cut: np.ndarray) -> np.ndarray:
    return np.diff(by_cut, axis=1, prepend=0, append=0)


def increments(
    plan: Plan, parameters: Parameters, known: Known, rows: np.ndarray, directions: Directions
) -> Iterator[Increments]:
    """Along all directions but the `other_slopes`.

    At each node, `carried` is the score of a patient's ratings so far, and `drift` their score for each column of the
    slopes. A slope's direction is the products of those of different ratings: the score for its variance, less the
    squares, which say little about it.
    """
    spec = plan.spec
    linear, factor = len(directions.column), inverse_scale(parameters, spec.design)
    scales = slice(linear, linear + directions.scale.shape[1])
    slopes = slice(scales.stop, scales.stop + len(directions.own_slopes))
    sloped = np.hstack([np.empty((len(spec.y), 0)), *(slope.values for slope in directions.own_slopes)])
    owners = np.eye(len(directions.own_slopes)).repeat([slope.values.shape[1] for slope in directions.own_slopes], 0)
    patterns = np.pad(directions.patterns, ((1, 1), (0, 0)))
    for step in steps(plan, parameters, known, rows, len(directions.kinds)):
        now, y, each = step.rows, spec.y[step.rows], np.arange(len(step.rows))
        if step.first:
            carried = np.concatenate([np.zeros((*step.belief.shape, slopes.stop)), _hermite(step.v)], axis=-1)
            drift = np.zeros((*step.belief.shape, sloped.shape[1]))
        carried, drift, belief = carried[: len(now)], drift[: len(now)], step.belief[..., None]
        covariates, density = directions.covariates[now][:, directions.column], spec.link.pdf(step.cuts)
        stretch = -_by_category(density * step.cuts)
        density = density if factor is None else density * factor[0, now, None, None]
        shift, aligned = -_by_category(density), drift @ (sloped[now, :, None] * owners)

        values = (step.by_node * belief.mT) @ carried
        values[..., :linear] += _by_category(density @ belief * directions.patterns) * covariates[:, None]
        values[..., scales] += stretch @ belief * directions.scale[now, None]
        values[..., slopes] += shift @ (belief * aligned)
        values -= step.chances[..., None] * values.sum(axis=1, keepdims=True)
        chances = step.chances[..., None].clip(1e-12)
        yield Increments(now, step.chances, values / chances, (shift @ belief / chances)[..., 0])

        seen, ends = step.by_node[each, y].clip(1e-12), y[:, None] + [0, 1]
        edges = np.pad(density, ((0, 0), (1, 1), (0, 0)))[each[:, None], ends] * [[-1], [1]] / seen[:, None]
        moved = (shift[each, y] / seen)[..., None]
        carried[..., :linear] += edges.mT @ (patterns[ends] * covariates[:, None])
        carried[..., scales] += (stretch[each, y] / seen)[..., None] * directions.scale[now, None]
        carried[..., slopes] += aligned * moved
        drift += moved * sloped[now, None]


def with_other_slopes(spec: Spec, parts: Iterable[Increments], slopes: list[Slope]) -> Iterator[Increments]:
    """Each rating's score for a slope, times the summed scores of the ratings that share it and were taken before.

    Over all rows, those are again the products of different ratings' scores.
    """
    if not slopes:
        yield from parts
        return
    drifts = [np.zeros((slope.shared_by.max() + 1, slope.values.shape[1])) for slope in slopes]
    for part in parts:
        moved, aligned = part.shifts[np.arange(len(part.rows)), spec.y[part.rows]] * spec.copies[part.rows], []
        for slope, drift in zip(slopes, drifts, strict=True):
            groups, columns = slope.shared_by[part.rows], slope.values[part.rows]
            own = moved[:, None] * columns
            before = drift[groups] + pd.DataFrame(own).groupby(groups).cumsum().to_numpy() - own
            aligned.append((before * columns).sum(axis=1))
            np.add.at(drift, groups, own)
        more = part.shifts[..., None] * np.column_stack(aligned)[:, None]
        yield part._replace(values=np.concatenate([part.values, more], axis=-1))
