"""The default posterior against maximum likelihood on long scales: `python -m validation.many_levels [TRIALS]`."""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import bayes_ordinal as bo

LEVELS = (11, 21, 101)
MOST_GAP = 0.15


class Compared(NamedTuple):
    gap: float  # the posterior mean less maximum likelihood, in standard errors, and positive away from 0
    empty_share: float
    diverged: bool


def simulated_trial(levels: int, rng: np.random.Generator) -> pd.DataFrame:
    """40 to 120 ratings in two arms, with a log odds ratio of 0 to 1.5, bunched somewhere on the scale."""
    arm = np.arange(rng.integers(40, 121)) % 2
    latent = rng.uniform(0, 1.5) * (arm - 0.5) + rng.logistic(size=len(arm))
    position = special.expit(rng.uniform(-1.5, 1.5) + rng.uniform(0.2, 0.6) * latent)
    return pd.DataFrame({"arm": arm, "y": np.round(position * (levels - 1)).astype(int)})


def compare(levels: int, trial: int) -> Compared:
    model = bo.Model("y ~ arm", simulated_trial(levels, np.random.default_rng([levels, trial])), levels=range(levels))
    with warnings.catch_warnings(action="ignore", category=bo.FitWarning):
        fit, wald = model.fit(draws=500, chains=2, seed=trial, progress=False), bo.wald(model).summary().loc["arm"]
    gap = (fit.parameters.beta.mean() - wald.estimate) / wald.std_error
    return Compared(gap * np.sign(wald.estimate), np.mean(model.spec.counts == 0), fit.divergences > 0)


def run(levels: int, trials: int) -> bool:
    """Print a row of the table, and say whether the gap is small enough."""
    found = pd.DataFrame([compare(levels, trial) for trial in range(trials)])
    gaps = [f"{value:.3f}" for value in (found.gap.mean(), found.gap.abs().mean(), found.gap.abs().max())]
    print(levels, trials, f"{found.empty_share.mean():.0%}", *gaps, found.diverged.sum(), sep="\t", flush=True)
    return bool(found.gap.abs().mean() <= MOST_GAP)


if __name__ == "__main__":
    print("levels\ttrials\tempty levels\tmean gap\tmean absolute gap\tlargest\tdiverged")
    right = [run(levels, int(sys.argv[1]) if sys.argv[1:] else 200) for levels in LEVELS]
    sys.exit(not all(right))
