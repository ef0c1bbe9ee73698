"""The mean over each cell's rows of a curve of the cuts, for every set of parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bayes_ordinal.core.blocks import fingerprint
from bayes_ordinal.core.threads import thread_map
from bayes_ordinal.effects.cells import Rows
from bayes_ordinal.effects.condense import SMOOTHNESS, condense
from bayes_ordinal.effects.targets import Target, fitted_codes, own_effects, refuse_crossing
from bayes_ordinal.results.delta import DeltaResult
from bayes_ordinal.results.result import Effects, Result
from bayes_ordinal.spec.design import Design
from bayes_ordinal.spec.layout import Parameters
from bayes_ordinal.spec.predictor import cuts, group_shift, loading, location, sharpness

# From F's argument by set, row and cut, and the sd of what is still to be averaged over. It may add leading axes.
type Curve = Callable[[np.ndarray, np.ndarray], np.ndarray]

# Bin widths, in units of the averaged curve's own scale. The first is good to 1.5e-6. The delta method divides small
# differences, so it gets 256 times that accuracy.
_BIN, _DELTA_BIN = 0.25, 0.0625
# Values in one step: of eta, of the curves, and of the finished cells.
_ETAS, _CURVES, _CELLS = 2**19, 2**15, 2**22
# Runs of fewer rows than this are not worth condensing.
_LONG_RUN = 12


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

    def mean(self, curve: Curve, rows: Rows) -> np.ndarray:
        """The curve's values, with cells in place of rows."""
        spec = self.result.spec
        design = spec.encoder.design(rows.frame)
        refuse_crossing(self.result, design)
        # Within a run, rows differ by eta alone.
        slopes = design.z if self.target.name == "population" else ()
        kinds = fingerprint([rows.cell, *Design(design.x[:, :0], *design[1:3], None, slopes).all_columns()])
        order = np.lexsort((kinds, rows.cell))
        edges = np.flatnonzero(np.concatenate([[True], np.diff(kinds[order]) != 0, [True]]))
        design, weights = design.take(order), rows.weights[order]
        codes = [code[order] for code in fitted_codes(spec, rows.frame)] if self.effects else []
        if (stated := self.target.shift(design)).any():
            design = design._replace(offset=stated if design.offset is None else design.offset + stated)
        runs = design._replace(x=design.x[:, :0], offset=None).take(edges[:-1])
        first_runs = np.searchsorted(rows.cell[edges[:-1]], np.arange(rows.cell[-1] + 1))
        is_long = len(order) >= _LONG_RUN * len(runs.x)
        bin_width = _DELTA_BIN if isinstance(self.result, DeltaResult) else _BIN

        def part(sets: slice) -> np.ndarray:
            parameters = self.parameters.take(sets)
            own = group_shift(design, codes, [u[sets] for u in self.effects]) if self.effects else 0
            eta, spread = location(parameters, design, own), self._spread(parameters, runs)
            mass, nodes = weights, edges
            if is_long:
                factor = sharpness(parameters, runs)
                width = bin_width * np.hypot(SMOOTHNESS[spec.link.name], spread) / (1 if factor is None else factor)
                eta, mass, nodes = condense(eta, weights, edges, width)
            run = np.repeat(np.arange(len(runs.x)), np.diff(nodes))
            values = cuts(parameters._replace(beta=parameters.beta[:, :0]), runs.take(run), eta)
            with np.errstate(all="ignore"):
                values = curve(values, spread[:, run, None]) * mass[..., None]
                return np.add.reduceat(values, nodes[first_runs], axis=-2)

        count, per_node = self.parameters.thresholds.shape
        expected = _LONG_RUN * len(runs.x) if is_long else len(order)
        size = 2 * max(1, min(_ETAS // len(order), _CURVES // (expected * per_node)) // 2)
        # After the estimate, the delta method's sets come in pairs, which must share their rules of integration.
        steps = [slice(*ends) for ends in pairwise([0, *range(size + 1, count, size), count])]
        return np.concatenate(thread_map(part, steps), axis=-3)
