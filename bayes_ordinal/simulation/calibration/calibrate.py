"""Simulation-based calibration: over data drawn from the prior, the truth's posterior rank is uniform."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.arguments import settled_seed, whole_number
from bayes_ordinal.errors import listing
from bayes_ordinal.results.guards import spec_of_model
from bayes_ordinal.results.table import Table
from bayes_ordinal.simulation.calibration.trial import KEPT, CalibrationTrial, Ranked
from bayes_ordinal.simulation.executors import checked_trials, run_trials
from bayes_ordinal.simulation.power.trial import CHAINS
from bayes_ordinal.simulation.unweighted import unweighted

ALPHA = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """What `bo.calibrate` returns. `ok` is the verdict, `table` has each quantity's test, and `bo.plot.ranks` draws it.

    `ranks` has a row for each trial and a column for each quantity; `fits` says how each trial's fit went.

    >>> model = bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain"))
    >>> list(bo.calibrate(model, trials=20, seed=1).fits.columns)
    ['route', 'divergences', 'empty_levels']
    """

    formula: str
    ranks: pd.DataFrame
    fits: pd.DataFrame
    draws: int
    seed: int

    @cached_property
    def pit(self) -> pd.DataFrame:
        """The ranks, each moved at random within its own step, so that right ones are exactly uniform on (0, 1)."""
        return (self.ranks + np.random.default_rng(self.seed).random(self.ranks.shape)) / (KEPT + 1)

    @property
    def level(self) -> float:
        """The p-value below which a quantity fails: 1% shared among them all."""
        return ALPHA / max(self.ranks.shape[1], 1)

    @cached_property
    def p(self) -> pd.Series:
        """By quantity: ArviZ's test that the ranks are uniform."""
        from arviz_stats.base import array_stats

        values = [float(array_stats.uniformity_test(column.to_numpy())[0]) for _, column in self.pit.items()]
        return pd.Series(values, self.ranks.columns.rename("quantity"), float)

    @property
    def ok(self) -> bool:
        """Whether every trial was fitted and every quantity passed."""
        return bool(len(self.ranks) == len(self.fits) and (self.p >= self.level).all())

    @property
    def verdict(self) -> str:
        """`ok` in a sentence, with what to do."""
        if failed := len(self.fits) - len(self.ranks):
            return f"Calibration fails: {failed:,} fits broke down (see .fits). Try tighter priors or a simpler model."
        if self.ok:
            return f"Calibration passes: no quantity's ranks depart from uniform, at {ALPHA:.0%} over all of them."
        return (
            f"Calibration fails: the ranks of {listing(self.p.index[self.p < self.level], 4)} are not uniform, at "
            f"{ALPHA:.0%} over all quantities. Try draws={4 * self.draws}, in case the chains were too short; if it "
            "fails again, do not trust this model's posterior."
        )

    @property
    def table(self) -> Table:
        """By quantity: the mean rank as a share (0.5 is right), how often a 90% interval covered, and the test."""
        fits, inside = self.fits, (self.ranks >= 5) & (self.ranks <= KEPT - 5)
        columns = {"mean_rank": self.ranks.mean() / KEPT, "coverage_90": inside.mean(), "p": self.p}
        notes = [
            f"{len(fits):,} trials of {CHAINS} chains of {self.draws:,} draws, thinned to {KEPT}; seed {self.seed}. "
            f"A quantity fails at p below {self.level:.2g}.",
            f"Trials with an empty level: {(fits['empty_levels'] > 0).sum():,}; with divergences: "
            f"{(fits['divergences'] > 0).sum():,}; on the textbook model: {(fits['route'] == 'explicit').sum():,}. "
            "All are kept.",
        ]
        table = Table(columns | {"status": np.where(self.p >= self.level, "ok", "fail")}, index=self.p.index)
        return table.captioned([f"Simulation-based calibration of {self.formula}", self.verdict], notes)

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


def calibrate(
    model: Any,
    *,
    trials: int = 200,
    executor: Executor | None = None,
    seed: int | None = None,
    draws: int = 400,
    progress: bool = True,
) -> Calibration:
    """Test whether `model.fit()` gives the true posterior, on this model's design and priors.

    Each trial draws parameters from the prior, simulates ratings, fits them, and ranks the true parameters, group
    effects and log-likelihood among the posterior's draws. The model's own ratings play no part.

    :param executor: any `concurrent.futures` executor. By default a long run uses this machine's cores.
    :param draws: draws from each of a trial's two chains.

    >>> model = bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain"))
    >>> bo.calibrate(model, trials=20, seed=1).ok
    True
    """
    spec, trials = spec_of_model(model, "calibrate"), checked_trials(trials, 20, executor)
    trial = CalibrationTrial(unweighted(spec), whole_number(draws, "draws", KEPT), settled_seed(seed))
    fits = pd.DataFrame(run_trials(trial, trials, executor, progress), columns=Ranked._fields).rename_axis("trial")
    ranks = fits.pop("ranks").loc[lambda column: column.map(len) > 0]
    return Calibration(spec.formula, pd.DataFrame(ranks.tolist(), ranks.index), fits, trial.draws, trial.seed)
