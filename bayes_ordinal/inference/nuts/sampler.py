"""Run nutpie's NUTS, with a progress bar, so that Ctrl-C leaves nothing behind."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayes_ordinal.compute.compile.nutpie_calls import sample_raw
from bayes_ordinal.compute.threads import cores, serial_blas
from bayes_ordinal.progress import progress_bar

_STATISTICS = ("diverging", "energy", "energy_error", "logp", "n_steps", "depth", "step_size", "mean_tree_accept")


class Run(NamedTuple):
    draws: int
    chains: int
    seed: int
    progress: bool
    tune: int
    target_accept: float


class Settings(NamedTuple):
    """What the user asked of `Model.fit`."""

    draws: int
    chains: int
    seed: int
    progress: bool
    method: str
    target_accept: float | None

    def runs(self, schedule: Sequence[tuple[int, float]]) -> list[Run]:
        """A run for each number of warm-up steps and target acceptance, or just one at the user's own target."""
        if self.target_accept is not None:
            schedule = [(max(schedule[0][0], 500), self.target_accept)]
        return [Run(self.draws, self.chains, self.seed, self.progress, *step) for step in schedule]


class Trace(NamedTuple):
    """Arrays by chain and draw, without the warm-up. A variable's values are flat."""

    variables: dict[str, np.ndarray]
    statistics: dict[str, np.ndarray]
    seconds: float


def run_nuts(compiled: Any, run: Run) -> Trace:
    total, started = run.chains * (run.tune + run.draws), time.perf_counter()
    with serial_blas(), progress_bar("Sampling", total, run.progress) as show:
        draws, statistics = sample_raw(
            compiled, show if run.progress else None,
            draws=run.draws, tune=run.tune, chains=run.chains, cores=min(run.chains, cores()),
            seed=int(np.random.SeedSequence(run.seed).generate_state(1)[0]), target_accept=run.target_accept,
        )  # fmt: skip
        show(total)

    def gather(batches: list, name: str) -> np.ndarray:
        import pyarrow

        columns = [pyarrow.array(batch.column(name)).slice(run.tune) for batch in batches]
        return np.stack([(c.flatten() if hasattr(c, "flatten") else c).to_numpy(zero_copy_only=False) for c in columns])

    variables = {name: gather(draws, name).reshape(run.chains, run.draws, -1) for name in draws[0].column_names}
    found = {name: gather(statistics, name) for name in _STATISTICS}
    # ArviZ reads it under PyMC's name.
    found["reached_max_treedepth"] = gather(statistics, "maxdepth_reached")
    return Trace(variables, found, time.perf_counter() - started)
