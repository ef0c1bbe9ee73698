"""Calibrate the sampler on ten models, and with planted faults: `python -m validation.calibration [NAME ...]`."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import bayes_ordinal as bo
from bayes_ordinal.inference.density import density
from bayes_ordinal.inference.nuts import fast_path
from bayes_ordinal.simulation.calibration import trial as calibration_trial
from bayes_ordinal.simulation.power.trial import short_fit

SEED = 1
INTERCEPT = "y ~ treatment + visit + (1 | patient)"


def dropped_jacobian() -> AbstractContextManager:
    """The sampler forgets that it moves on the logarithms of the thresholds' gaps."""
    return patch.object(fast_path, "POSTERIOR", density.PENALISED)


def coarse_quadrature() -> AbstractContextManager:
    """Two nodes for each patient whatever the data, without the polynomial, the check or a retry, which use more."""
    return patch.multiple(
        fast_path,
        with_enough_nodes=lambda found, mode: found.with_nodes(2),
        interpolated=lambda *arguments: None,
        MOST_ERROR=np.inf,
        # The coarse rule's gradient is too rough for the usual acceptance.
        schedule=lambda *arguments: ((150, 0.5),),
    )


class Study(NamedTuple):
    formula: str
    patients: int
    visits: int
    trials: int
    link: str = "logit"
    nominal: str | None = None
    levels: int = 4

    def model(self) -> bo.Model:
        design = bo.parallel_trial(self.patients, range(self.visits))
        design["rater"] = (design["patient"] // 2 + design["visit"]) % 6
        design["y"] = np.arange(len(design)) % self.levels
        return bo.Model(self.formula, design, link=self.link, nominal=self.nominal, levels=range(self.levels))


STUDIES = {
    "logit-60x3": Study(INTERCEPT, 60, 3, 500),
    "probit-60x3": Study(INTERCEPT, 60, 3, 500, "probit"),
    "logit-12x30": Study(INTERCEPT, 12, 30, 500),
    "probit-12x30": Study(INTERCEPT, 12, 30, 500, "probit"),
    "logit-600x4": Study(INTERCEPT, 600, 4, 500),
    "per-cut": Study("y ~ visit + (1 | patient)", 60, 3, 200, nominal="~ treatment"),
    "crossed": Study(f"{INTERCEPT} + (1 | rater)", 30, 6, 200),
    "slopes": Study("y ~ treatment + visit + (1 + visit | patient)", 30, 5, 200),
    "21-levels": Study(INTERCEPT, 20, 3, 100, levels=21),
    "101-levels": Study("y ~ treatment + visit", 20, 3, 100, levels=101),
    "dropped-jacobian": Study(INTERCEPT, 60, 3, 200),
    "coarse-quadrature": Study(INTERCEPT, 60, 3, 200),
}
FAULTS = {"dropped-jacobian": dropped_jacobian, "coarse-quadrature": coarse_quadrature}


def run(name: str) -> bool:
    """Print a row of the table, and say whether the verdict is the right one."""
    study, interpolated = STUDIES[name], []

    def noted(*arguments: Any) -> bo.Fit:
        interpolated.append((fit := short_fit(*arguments)).sampling.interpolated)
        return fit

    # A patch lives in this process alone.
    noting = patch.object(calibration_trial, "short_fit", noted)
    with FAULTS.get(name, nullcontext)(), noting, ThreadPoolExecutor(1) as executor:
        found = bo.calibrate(study.model(), trials=study.trials, executor=executor, seed=SEED, progress=False)
    fits = found.fits
    counts = [(fits["empty_levels"] > 0).sum(), (fits["divergences"] > 0).sum(), (fits["route"] != "integrated").sum()]
    verdict = [f"{found.p.min():.2g} ({found.p.idxmin()})", f"{found.level:.2g}", "passes" if found.ok else "fails"]
    print(name, study.trials, sum(interpolated), *counts, *verdict, sep="\t", flush=True)
    return found.ok != (name in FAULTS)


if __name__ == "__main__":
    print("study\ttrials\tinterpolated\tempty level\tdiverged\toff the fast path\tleast p\tfails below\tverdict")
    right = [run(name) for name in sys.argv[1:] or STUDIES]
    sys.exit(not all(right))
