"""Which columns are functions of one or two others, judged from their values alone.

Rows that agree in the arguments must agree in a function of them. Where enough independent rows agree, that settles
it. Where the arguments seldom repeat, a function shows by its shape: each value can be told from its neighbours to
within rounding, or it changes only in a few steps. Any noise beyond rounding leaves a column merely correlated.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import special

from bayes_ordinal.data.levels import as_factor, is_numeric
from bayes_ordinal.data.partitions import codes_of, combined, first_rows, varies_within

# Minus the log of the chance of so much agreement. It is large because every pair of columns gets a try.
_SURPRISE = 16
# A number with more values than this is a measurement; with fewer, a code.
_CODES = 12
# The part of a measurement's spread that counts as rounding: a correlation of 0.9999 leaves more.
_ROUNDING = 0.01
_SAMPLE, _NEIGHBOURHOOD, _PROBES = 2000, 400, 60
# By the number of measured arguments: a local polynomial's degree, and the neighbours that it is fitted to.
_LOCAL = {1: (3, 6), 2: (2, 12)}
_HITS = 0.75
# So many bands of each of two measurements explain far more than this share of any function of both.
_BANDS, _EXPLAINED = 5, 0.25


def _tolerance(values: np.ndarray) -> float:
    distinct = np.unique(values[:: len(values) // _SAMPLE + 1])
    spread = np.subtract(*np.quantile(distinct, [0.75, 0.25])) / 1.35
    if len(distinct) <= _CODES:
        return 1e-6 * spread
    units = 10.0 ** -np.arange(7)[:, None]
    whole = (abs(distinct / units - (distinct / units).round()) < 1e-3).all(axis=1)
    unit = units[whole].max(initial=0)
    return max(_ROUNDING * spread, 0.75 * unit if unit < 0.1 * spread else 0)


def _local_weights(points: np.ndarray, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some probes, their nearest neighbours in the same stratum, and the weights that predict each from those."""
    degree, count = _LOCAL[points.shape[1]]
    count = min(count, int(np.bincount(strata).max()) - 1)
    degree = min(degree, count - 1)
    powers = [p for d in range(degree + 1) for p in combinations_with_replacement(range(points.shape[1]), d)]
    probes = np.flatnonzero(np.bincount(strata)[strata] > count)[:_PROBES]
    if degree < 2 or count < len(powers) or (strata.max() and count < 5):
        return probes[:0], np.empty((0, 1), int), np.empty((0, 1))
    points = points / points.std(axis=0)
    distances = sum((axis[probes, None] - axis) ** 2 for axis in points.T)
    distances = np.where((strata[probes, None] == strata) & (distances > 0), distances, np.inf)
    near = np.argpartition(distances, count - 1, axis=1)[:, :count]
    offsets = points[near] - points[probes, None]
    offsets /= abs(offsets).max(axis=(1, 2), keepdims=True)
    basis = np.stack([offsets[..., list(power)].prod(axis=-1) for power in powers], axis=-1)
    gram = basis.mT @ basis + 1e-13 * np.eye(len(powers))
    return probes, near, (basis @ np.linalg.solve(gram, np.eye(len(powers))[:, :1]))[..., 0]


class Functions:
    """The relations among a table's columns. `groups` are codes by row, under which rows are not independent."""

    def __init__(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> None:
        self.frame, self.groups = frame, sorted(groups, key=np.max)
        self.names = list(frame.columns)
        self._found: dict[tuple[str, ...], list[str]] = {}

    def _values(self, name: str) -> np.ndarray:
        column = self.frame[name]
        return column.to_numpy(float) if is_numeric(column) else as_factor(column).codes.astype(float)

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.frame))[:_SAMPLE]

    @cached_property
    def _sample(self) -> np.ndarray:
        return np.column_stack([self._values(name)[self._rows] for name in self.names])

    @cached_property
    def _codes(self) -> list[np.ndarray]:
        return [pd.factorize(column, sort=True)[0] for column in self._sample.T]

    @cached_property
    def _numeric(self) -> np.ndarray:
        return np.array([is_numeric(self.frame[name]) for name in self.names])

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.array([codes.max() + 1 for codes in self._codes])

    @cached_property
    def _tolerances(self) -> np.ndarray:
        return np.array([_tolerance(column) for column in self._sample.T]) * self._numeric

    @cached_property
    def _level(self) -> list[int]:
        """By column: the place of the coarsest grouping within which it is constant, or one past the last."""
        groups = [codes[self._rows] for codes in self.groups]
        repeated = [place for place, codes in enumerate(groups) if len(np.unique(codes)) < len(codes)]
        return [
            next((place for place in repeated if not varies_within(codes, groups[place])), len(groups))
            for codes in self._codes
        ]

    def _units(self, places: list[int], key: np.ndarray) -> np.ndarray:
        """A row for each independent occurrence of the arguments' values, sorted by them."""
        level = min(self._level[place] for place in places)
        if level < len(self.groups):
            return first_rows(combined(key, self.groups[level][self._rows]))
        if not self.groups and max(self._counts[places] * self._numeric[places]) > _CODES:
            # With no ids, equal measurements may be one person's, rated again.
            return first_rows(key)
        return np.argsort(key, kind="stable")

    def _same(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return abs(self._sample[first] - self._sample[second]) <= self._tolerances

    def _chance(self, units: np.ndarray, places: list[int]) -> np.ndarray:
        """By column: how often two units agree anyway, when they are alike in at most all but one argument."""
        shuffled = np.sort(units)
        orders = [shuffled]
        if len(places) > 1:
            orders += [shuffled[np.argsort(self._codes[place][shuffled], kind="stable")] for place in places]
        agreed = np.max([self._same(order[1:], order[:-1]).sum(axis=0) for order in orders], axis=0)
        return (agreed + 1) / (len(units) + 1)

    def _smooth(self, points: np.ndarray, measured: list[int], strata: np.ndarray) -> np.ndarray:
        """By column: whether its value at one of the points follows from those nearby."""
        points = np.sort(points)[:_NEIGHBOURHOOD]
        probes, near, weights = _local_weights(self._sample[np.ix_(points, measured)], codes_of(strata[points]))
        around, own = self._sample[points[near]], self._sample[points[probes]]
        allowed = self._tolerances * np.sqrt((1 + (weights**2).sum(axis=1, keepdims=True)) / 2)
        telling = np.ptp(around, axis=1) > self._tolerances
        hits = (telling & (abs(np.einsum("pn,pnc->pc", weights, around) - own) <= allowed)).sum(axis=0)
        return self._numeric & (self._counts > 2) & (hits >= np.maximum(4, _HITS * telling.sum(axis=0)))

    def _stepped(self, points: np.ndarray, strata: np.ndarray, chance: np.ndarray) -> np.ndarray:
        """By column: whether, along the points of a stratum, it passes through its few values once, or out and back."""
        within = np.diff(strata[points]) == 0
        pairs, count = within.sum(), len(points) - within.sum()
        changes = (~self._same(points[1:], points[:-1]))[within].sum(axis=0)
        few = (changes <= (self._counts - 1) * max(count, 2)) & (changes <= pairs / 6) & (self._counts <= _CODES)
        return few & (special.bdtr(changes, pairs, 1 - chance) < np.exp(-_SURPRISE))

    @cached_property
    def _ranks(self) -> np.ndarray:
        """Of the first rows, from 0 to below 1."""
        return (np.column_stack(self._codes) / self._counts)[:_NEIGHBOURHOOD]

    def _tell_something(self, places: list[int]) -> bool:
        """Whether coarse cells of the arguments explain much of any other column. Most pairs end here, cheaply."""
        ranks, cell = self._ranks, 0
        for place in places:
            cells = _BANDS if self._numeric[place] and self._counts[place] > _CODES else self._counts[place]
            cell = cell * cells + (ranks[:, place] * cells + 1e-9).astype(int)
        members = np.unique(cell)[:, None] == cell
        explained = ((members @ (ranks - ranks.mean(axis=0))) ** 2 / members.sum(axis=1, keepdims=True)).sum(axis=0)
        return bool(np.delete(explained >= _EXPLAINED * len(ranks) * ranks.var(axis=0), places).any())

    def _in_sample(self, places: list[int]) -> np.ndarray:
        if len(places) > 1 and not self._tell_something(places):
            return np.zeros(len(self.names), bool)
        least = _CODES if len(places) > 1 else 3
        measured = [place for place in places if self._numeric[place] and self._counts[place] > least]
        coded = [self._codes[place] for place in places if place not in measured]
        strata = combined(np.zeros(len(self._rows), int), *coded)
        key = combined(strata, *(self._codes[place] for place in measured))
        points = first_rows(key)
        possible = self._same(np.arange(len(key)), points[key]).all(axis=0) & (self._counts > 1)
        possible[places] = False
        if not possible.any():
            return possible
        units = self._units(places, key)
        ties, chance = len(units) - len(points), self._chance(units, places)
        shown = (ties >= len(points)) & (-ties * np.log(chance) >= _SURPRISE)
        if len(measured) == 1:
            shown |= self._stepped(points, strata, chance)
        if measured and (possible & self._numeric & ~shown).any():
            shown |= self._smooth(points, measured, strata)
        return possible & shown

    def _holds_throughout(self, name: str, arguments: Sequence[str]) -> bool:
        key, values = combined(*(codes_of(self.frame[argument]) for argument in arguments)), self._values(name)
        return bool((abs(values - values[first_rows(key)[key]]) <= self._tolerances[self.names.index(name)]).all())

    def of(self, *arguments: str) -> list[str]:
        """The columns that are functions of these one or two, and of neither alone."""
        arguments = tuple(sorted(arguments, key=self.names.index))
        if arguments not in self._found:
            places = [self.names.index(name) for name in arguments]
            found = [self.names[place] for place in np.flatnonzero(self._in_sample(places))]
            if len(arguments) > 1:
                found = [name for name in found if not any(name in self.of(argument) for argument in arguments)]
            self._found[arguments] = [name for name in found if self._holds_throughout(name, arguments)]
        return self._found[arguments]
