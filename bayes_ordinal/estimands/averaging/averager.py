"""The mean over each cell's rows of a curve of the cuts, for every set of parameters.

Two approximations spare most rows of a large cell. Bins are made anew for each set, so they serve any result, but only
among rows that differ by eta alone. A reweighted sample serves rows of any kind, but only under a narrow posterior.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayes_ordinal.compute.blocks import fingerprint
from bayes_ordinal.compute.threads import thread_map
from bayes_ordinal.estimands.averaging.bins import binned
from bayes_ordinal.estimands.averaging.reweighted_sample import reweighted_sample
from bayes_ordinal.estimands.population.cells import Rows
from bayes_ordinal.estimands.targets import Target, fitted_codes, own_effects, refuse_crossing
from bayes_ordinal.model.design import Design
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.predictor import group_shift, inverse_scale, loading, location, without_location
from bayes_ordinal.results.ratings import each_cut
from bayes_ordinal.results.result import Effects, Result

# From F's argument by set, row and cut, and the sd of what is still to be averaged over. It may add leading axes.
type Curve = Callable[[np.ndarray, np.ndarray], np.ndarray]

# Bin widths, in units of the averaged curve's own scale. The first is good to 1.5e-6. The delta method divides small
# differences, and a sample is matched to exact means, so both get 256 times that accuracy.
_BIN, _FINE_BIN = 0.25, 0.0625
# Values in one step: of eta and the curves, to stay in the processor's cache, and of finished cells, to bound memory.
_ETAS, _CURVES, _CELLS = 2**19, 2**17, 2**22
# Rows in one step, so that their design stays in the processor's cache from set to set.
_BLOCK = 2**11
# A shorter run has about as few rows as its bins would have points.
_LONG_RUN = 12
# Binning so many rows costs as much as the curve of one, and leaves a run with about so many nodes.
_ROWS_PER_CURVE, _NODES = 30, 30


class _Rows(NamedTuple):
    """In order of `cell`. Only the group target has `codes`."""

    design: Design
    codes: Sequence[np.ndarray]
    weights: np.ndarray
    cell: np.ndarray

    @property
    def cell_edges(self) -> np.ndarray:
        return _edges(self.cell)

    def take(self, rows: slice | np.ndarray) -> "_Rows":
        return _Rows(self.design.take(rows), [code[rows] for code in self.codes], self.weights[rows], self.cell[rows])


def _edges(labels: np.ndarray) -> np.ndarray:
    """Where each stretch of equal labels starts, and where the last ends."""
    return np.flatnonzero(np.concatenate([[True], labels[1:] != labels[:-1], [True]]))


def _sums(values: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.add.reduceat(values * weights[..., None], edges[:-1], axis=-2)


def _in_steps(part: Callable[[np.ndarray], np.ndarray], sets: np.ndarray, size: int) -> np.ndarray:
    # After the estimate, the delta method's sets come in pairs, which must share their rules of integration.
    size = 2 * max(1, size // 2)
    return np.concatenate(thread_map(part, np.split(sets, range(size + 1, len(sets), size))), axis=-3)


@dataclass(frozen=True)
class Averager:
    """A result's sets of parameters under one target. Only the group target has `effects`."""

    result: Result
    target: Target
    parameters: Parameters
    effects: Effects

    @classmethod
    def of(cls, result: Result, target: Target) -> "Averager":
        return cls(result, target, *(own_effects(result) if target.name == "group" else (result.parameters, ())))

    @property
    def cells_at_once(self) -> int:
        return _CELLS // (2 * self.parameters.thresholds.size)

    def _spread(self, parameters: Parameters, design: Design) -> np.ndarray:
        """By set and row, the sd of all the group terms together, in units of F's argument."""
        variance = np.zeros((len(parameters.beta), len(design.x)))
        for place in range(len(design.z)) if self.target.name == "population" else ():
            variance += (loading(parameters, design, place) ** 2).sum(axis=-2)
        return np.sqrt(variance)

    def _values(self, curve: Curve, sets: np.ndarray, rows: _Rows) -> np.ndarray:
        """The curve by set, row and cut."""
        parameters = self.parameters.take(sets)
        values = np.moveaxis(each_cut(parameters, rows.design, self._own(sets, rows)), 0, -1)
        with np.errstate(all="ignore"):
            return curve(values, self._spread(parameters, rows.design)[..., None])

    def _own(self, sets: np.ndarray, rows: _Rows) -> Any:
        return group_shift(rows.design, rows.codes, [u[sets] for u in self.effects]) if self.effects else 0

    def _row_by_row(self, curve: Curve, rows: _Rows, sets: np.ndarray) -> np.ndarray:
        blocks = [rows.take(slice(start, start + _BLOCK)) for start in range(0, len(rows.cell), _BLOCK)]
        # A cell may lie in several blocks.
        pieces = np.concatenate([block.cell[block.cell_edges[:-1]] for block in blocks])

        def part(some: np.ndarray) -> np.ndarray:
            sums = [_sums(self._values(curve, some, block), block.weights, block.cell_edges) for block in blocks]
            return _sums(np.concatenate(sums, axis=-2), np.ones(1), _edges(pieces))

        return _in_steps(part, sets, _CURVES // (len(blocks[0].cell) * self.parameters.thresholds.shape[1]))

    def _in_bins(self, curve: Curve, rows: _Rows, sets: np.ndarray, edges: np.ndarray, bins: float) -> np.ndarray:
        """`edges` are those of the runs, within which rows differ by eta alone."""
        runs = rows.design.take(edges[:-1])
        first_runs, smoothness = np.searchsorted(edges, rows.cell_edges), self.result.spec.link.smoothness

        def part(some: np.ndarray) -> np.ndarray:
            parameters = self.parameters.take(some)
            eta = location(parameters, rows.design, self._own(some, rows))
            spread, factor = self._spread(parameters, runs), inverse_scale(parameters, runs)
            width = bins * np.hypot(smoothness, spread) / (1 if factor is None else factor)
            eta, mass, nodes = binned(eta, rows.weights, edges, width)
            run = np.repeat(np.arange(len(runs.x)), np.diff(nodes))
            values = np.moveaxis(each_cut(parameters, without_location(runs).take(run), eta), 0, -1)
            with np.errstate(all="ignore"):
                return _sums(curve(values, spread[:, run, None]), mass, nodes[first_runs])

        nodes = _LONG_RUN * len(runs.x) * self.parameters.thresholds.shape[1]
        return _in_steps(part, sets, min(_ETAS // len(rows.weights), _CURVES // nodes))

    def _sample(self, curve: Curve, rows: _Rows, exact: Callable, work: float) -> _Rows | None:
        """A reweighted sample, if it saves most of the `work`, which counts rows."""

        def by_set(values: np.ndarray) -> np.ndarray:
            return np.moveaxis(values, (-3, -2), (0, -1)).reshape(values.shape[-3], -1, values.shape[-2])

        sample = reweighted_sample(
            np.column_stack([np.ones(len(rows.weights)), *rows.design.all_columns()]), rows.weights, rows.cell_edges,
            self.result.spec.layout.flatten(self.parameters), lambda sets: by_set(exact(sets)),
            lambda sets, some: by_set(self._values(curve, sets, rows.take(some))), work / 2,
        )  # fmt: skip
        if sample is None:
            return None
        return rows.take(sample.rows)._replace(weights=sample.weights)

    def _arranged(self, rows: Rows) -> tuple[_Rows, np.ndarray]:
        """The rows in runs, and the edges of those."""
        spec = self.result.spec
        design = spec.encoder.design(rows.frame)
        refuse_crossing(self.result, design)
        slopes = design.z if self.target.name == "population" else ()
        kinds = fingerprint([rows.cell, *without_location(design)._replace(z=slopes).all_columns()])
        order = np.lexsort((kinds, rows.cell))
        design = design.take(order)
        codes = [code[order] for code in fitted_codes(spec, rows.frame)] if self.effects else []
        if (stated := self.target.shift(design)).any():
            design = design.with_columns(offset=stated if design.offset is None else design.offset + stated)
        return _Rows(design, codes, rows.weights[order], rows.cell[order]), _edges(kinds[order])

    def mean(self, curve: Curve, given: Rows) -> np.ndarray:
        """The curve's values, with cells in place of rows."""
        (rows, edges), sets = self._arranged(given), np.arange(len(self.parameters.thresholds))
        count, runs, is_delta = edges[-1], len(edges) - 1, self.result.takes_differences
        plain: Callable = partial(self._row_by_row, curve, rows)
        exact, work = plain, count
        if count >= _LONG_RUN * runs:
            exact = partial(self._in_bins, curve, rows, edges=edges, bins=_FINE_BIN)
            plain = exact if is_delta else partial(exact, bins=_BIN)
            work = min(count, count / _ROWS_PER_CURVE + _NODES * runs)
        # The groups' own effects are too many parameters for a few draws to speak for the rest.
        if not (is_delta or self.effects) and (sample := self._sample(curve, rows, exact, work)):
            return self._row_by_row(curve, sample, sets)
        return plain(sets)
