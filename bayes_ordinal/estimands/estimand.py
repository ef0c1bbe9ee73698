"""The one route from a question to its numbers, for every engine and target."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from bayes_ordinal import limits
from bayes_ordinal.estimands.averaging.averager import Averager
from bayes_ordinal.estimands.population.cells import Cells, Rows
from bayes_ordinal.estimands.targets import Target
from bayes_ordinal.estimands.tidy import key_columns, tidy
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.result import Result, Scale
from bayes_ordinal.results.table import Table


@dataclass(frozen=True)
class Estimand:
    """Cells of a population, and one function of the parameters for each.

    `function` averages what it needs over some cells' rows, and gives its values by set, cell and then the `axes`.
    """

    target: Target
    cells: Cells
    function: Callable[[Averager, Rows], np.ndarray]
    axes: Mapping[str, Sequence]
    interval: Scale  # on which an interval is symmetric
    quantity: str  # as a caption begins
    facts: Mapping[str, Any]  # for a table's attrs; "scale" is among them
    legend: Sequence[str] = ()  # how the numbers were made
    remarks: Sequence[str] = ()  # what limits their meaning

    def values(self, result: Result) -> Iterator[np.ndarray]:
        """For a chunk of cells at a time, so that memory does not grow with the table."""
        averager = Averager.of(result, self.target)
        for rows in self.cells.chunks(averager.cells_at_once // len(self.axes.get("contrast", [None]))):
            with np.errstate(all="ignore"):
                values = self.function(averager, rows)
            yield values

    def table(self, result: Result, prob: float, null: float | None = None) -> Table:
        """Estimates and intervals, and with `null` a test against that value."""
        parts, legend = [], list(self.legend)
        for values in self.values(result):
            parts.append(result.summarise(values, self.interval, prob)._asdict())
            if null is not None:
                test = result.test(values, self.interval, null)
                parts[-1][test.column], legend = test.values, [test.meaning, *self.legend]
        facts = self.facts if null is None else {**self.facts, "margin": null}
        return tidy(
            result, self.target, self.cells, self.axes, parts, quantity=self.quantity, prob=prob, legend=legend,
            remarks=self.remarks, **facts,
        )  # fmt: skip

    def draws(self, fit: Fit) -> xr.DataArray:
        """By `chain`, `draw` and `row` of the table."""
        chains, draws, _ = fit.draws.shape
        keys = key_columns(self.cells, self.axes, ["chain", "draw", "row"])
        rows = len(next(iter(keys.values())))
        limits.at_most(chains * draws * rows, limits.SAMPLED_VALUES, "values", "Ask for fewer cells.")
        values = np.concatenate(list(self.values(fit)), axis=1)[:, self.cells.places]
        coords = {"chain": range(chains), "draw": range(draws)}
        return xr.DataArray(
            values.reshape(chains, draws, -1),
            coords | {name: ("row", np.asarray(labels)) for name, labels in keys.items()},
            ("chain", "draw", "row"),
            self.facts["scale"],
            {"target": self.target.name, "population": self.cells.population.name},
        )
