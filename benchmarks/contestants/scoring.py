"""How every sampler is scored."""

from collections.abc import Callable
from dataclasses import dataclass

import arviz as az
import nutpie  # noqa: F401  (PyMC and the package would import it on the clock)
import pandas as pd
import pytensor.link.numba.dispatch  # noqa: F401  (likewise)
import xarray as xr

from benchmarks.jobs import Job, Metrics, timed


@dataclass(frozen=True)
class Sampled:
    """The draws of thresholds, coefficients and sds, and what they cost."""

    draws: xr.Dataset
    sampling_s: float
    divergences: int
    gradients: int


def from_tree(tree: xr.DataTree, names: list[str], sampling_s: float) -> Sampled:
    stats = tree["sample_stats"]
    draws = tree["posterior"].to_dataset()[names]
    return Sampled(draws, sampling_s, int(stats["diverging"].sum()), int(stats["n_steps"].sum()))


def score(stage: str, seconds: float, sampled: Sampled) -> Metrics:
    ess = min(float(values.min()) for values in az.ess(sampled.draws, method="bulk").data_vars.values())
    yield from {f"{stage}_s": seconds, f"{stage}_rate": ess / seconds}.items()
    if stage == "first":
        yield from {
            "ess": ess,
            "sampling_s": sampled.sampling_s,
            "sampling_rate": ess / sampled.sampling_s,
            "divergences": sampled.divergences,
            "gradient_us": 1e6 * sampled.sampling_s / sampled.gradients,
        }.items()


def fit_each_stage(job: Job, fit: Callable[[Job, pd.DataFrame], Sampled]) -> Metrics:
    """Time a process's first fit and, if the job asks, a later one on new data."""
    # Each repeat's later data are its own, or a peer would find them compiled in its disk cache.
    seeds = {"first": job.data_seed, "later": job.seed + 1}
    for stage in job.stages:
        sampled, seconds = timed(fit, job, job.case.data(seeds[stage]))
        yield from score(stage, seconds, sampled)
