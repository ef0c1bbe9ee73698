"""The effects that could differ between the groups of a grouping, and that the model takes to be the same in all."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayes_ordinal.data.levels import as_factor, is_numeric
from bayes_ordinal.data.partitions import combined, varies_within
from bayes_ordinal.model.spec import Spec

# A factor with more levels gets one variance for all of them, as in (1 | site:period), and not a slope for each.
_MOST_LEVELS = 4
# The share of ratings that must be left over once each group has its own effect. A few duplicated rows are fewer.
_SPARE = 0.1


class Predictor(NamedTuple):
    """A factor has `codes`; anything else is a straight line in `values`."""

    name: str
    values: np.ndarray  # row x column
    codes: np.ndarray | None = None
    term: str | None = None  # the fixed term that `values` come from, such as sqrt(week)


class Slope(NamedTuple):
    """The effect of a predictor, or the interaction of several, within one grouping."""

    grouping: int
    predictors: tuple[Predictor, ...]
    values: np.ndarray  # row x column, centred
    shared_by: np.ndarray  # by row: the code of the rows that would share one such effect
    by_level: bool  # whether each level in each group would get an intercept, in place of slopes

    @property
    def name(self) -> str:
        return ":".join(predictor.name for predictor in self.predictors)


def _factor(spec: Spec, name: str) -> Predictor:
    codes = as_factor(spec.data[name]).codes.astype(int)
    size = codes.max() + 1
    if size > _MOST_LEVELS:
        return Predictor(name, np.empty((len(codes), 0)), codes)
    return Predictor(name, codes[:, None] if size == 2 else np.eye(size)[codes], codes)


def _line(spec: Spec, name: str) -> Predictor:
    """A number as the formula has it, if that takes one column. Visits with labels count as 0, 1, 2 and so on."""
    fixed, schedule = spec.encoder.fixed, spec.study.schedule
    own = [place for place, names in enumerate(fixed.variables) if names == {name}]
    if len(own) == 1 and name not in spec.encoder.factors and not spec.encoder.is_nominal[own[0]]:
        column = int((~spec.encoder.is_nominal[: own[0]]).sum())
        return Predictor(name, spec.design.x[:, [column]], term=fixed.terms[own[0]])
    if schedule is not None and name == spec.time:
        times = schedule.times[spec.used]
        return Predictor(name, np.nan_to_num(times, nan=np.nanmean(times))[:, None])
    return Predictor(name, spec.data[name].to_numpy(float)[:, None])


def _predictors(spec: Spec) -> list[Predictor]:
    """Time is tried as a line even where it is a factor, or is no predictor."""
    names, study = spec.encoder.predictors, spec.study
    found = [
        _line(spec, name) if is_numeric(spec.data[name]) and name not in spec.encoder.factors else _factor(spec, name)
        for name in names
    ]
    if study.time is not None and study.schedule is not None and study.schedule.ordered:
        lines = {predictor.name for predictor in found if predictor.codes is None}
        is_binary = study.time in names and spec.data[study.time].nunique() == 2
        if study.time not in lines and not is_binary and lines.isdisjoint(study.timed):
            found.append(_line(spec, study.time))
    return found


def _centred(values: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sizes = np.bincount(groups, weights).clip(1)
    means = np.column_stack([np.bincount(groups, weights * column) / sizes for column in values.T])
    return values - means[groups]


def _slope(spec: Spec, place: int, predictors: tuple[Predictor, ...]) -> Slope | None:
    """None if the groups have too few ratings to tell such an effect from chance, or if a group term covers it."""
    groups, factors = spec.codes[place], [one.codes for one in predictors if one.codes is not None]
    cells, lines = combined(groups, *factors), len(predictors) - len(factors)
    weights = spec.weights if place == spec.unit else spec.frequency
    if (np.bincount(cells, weights) - 2**lines).clip(0).sum() < _SPARE * weights.sum():
        return None
    if not lines and any(not (varies_within(cells, own) or varies_within(own, cells)) for own in spec.codes):
        return None
    values, everyone = np.ones((len(groups), 1)), np.zeros(len(groups), int)
    if any(not one.values.shape[1] for one in predictors):
        return Slope(place, predictors, values, cells, True) if len(predictors) == 1 else None
    for one in predictors:
        centred = _centred(one.values, everyone, spec.frequency)
        values = (values[:, :, None] * centred[:, None]).reshape(len(groups), -1)
    if values.shape[1] > _MOST_LEVELS:
        return None
    # The other groupings stay at their fitted effects, which have taken up each group's mean.
    values = _centred(values, everyone if place == spec.unit else groups, spec.frequency)
    spread = np.sqrt(np.average((values**2).sum(axis=1), weights=spec.frequency))
    return Slope(place, predictors, values / spread, groups, False) if spread > 0 else None


def _untried(spec: Spec, place: int, predictors: list[Predictor]) -> Iterator[tuple[Predictor, ...]]:
    """The predictors that vary within a grouping, and the model's interactions of those, unless they have slopes."""
    sloped = {names for part in spec.groupings[place].parts for names in part.variables if names}
    if sloped and spec.time is not None and any(names <= set(spec.study.timed) for names in sloped):
        sloped |= {frozenset([name]) for name in spec.study.timed}
    varying = [one for one in predictors if varies_within(spec.data[one.name], spec.codes[place])]
    yield from ((one,) for one in varying if frozenset([one.name]) not in sloped)
    by_name = {one.name: one for one in varying}
    for names in dict.fromkeys(spec.encoder.fixed.variables):
        if len(names) > 1 and names <= set(by_name) and names not in sloped:
            yield tuple(one for name, one in by_name.items() if name in names)


def possible_slopes(spec: Spec) -> list[Slope]:
    if not spec.groupings:
        return []
    predictors, places = _predictors(spec), range(len(spec.groupings))
    found = (_slope(spec, place, chosen) for place in places for chosen in _untried(spec, place, predictors))
    return [slope for slope in found if slope is not None]
