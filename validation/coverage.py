"""How often 95% intervals for treatment cover their target: `python -m validation.coverage`.

Wald's target is the conditional coefficient. GEE's is its own large-sample limit, taken from one very large trial.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd

import bayes_ordinal as bo

TRIALS, VISITS, VERY_MANY = 2000, 4, 300_000
THRESHOLDS, TREATMENT, VISIT, SD = (-0.5, 1.0, 2.3), -0.7, -0.2, 1.5
ENGINES = {"Wald": bo.wald, "GEE, independence": bo.gee, "GEE, uniform": partial(bo.gee, association="uniform")}
# By count of patients: the engines that are judged, and the coverage that passes.
STUDIES = {200: (list(ENGINES), (0.93, 0.97)), 20: (list(ENGINES)[1:], (0.925, 0.985))}


def trial(patients: int, rng: np.random.Generator) -> bo.Model:
    """Simulated from the latent variable, without the package's own simulator."""
    patient, visit = np.divmod(np.arange(patients * VISITS), VISITS)
    latent = TREATMENT * (patient % 2) + VISIT * visit + rng.normal(0, SD, patients)[patient]
    y = np.digitize(latent + rng.logistic(size=len(patient)), THRESHOLDS)
    data = pd.DataFrame({"y": y, "treatment": patient % 2, "visit": visit, "patient": patient})
    return bo.Model("y ~ treatment + visit + (1 | patient)", data, levels=range(len(THRESHOLDS) + 1))


def covers(engine: str, model: bo.Model, target: float) -> float:
    """1 or 0, or NaN where the engine gives no interval."""
    result = ENGINES[engine](model)
    column = result.spec.layout.names.index("treatment")
    _, _, lower, upper = result.summarise(result.vectors[:, column])
    return float(lower <= target <= upper) if np.isfinite(lower) else np.nan


def main() -> int:
    warnings.simplefilter("ignore", bo.FitWarning)
    rng, passed = np.random.default_rng(1), True
    large = trial(VERY_MANY, rng)
    targets = {name: ENGINES[name](large).summary().loc["treatment", "estimate"] for name in list(ENGINES)[1:]}
    targets["Wald"] = TREATMENT
    for patients, (engines, (least, most)) in STUDIES.items():
        models = (trial(patients, rng) for _ in range(TRIALS))
        hits = pd.DataFrame([{name: covers(name, model, targets[name]) for name in engines} for model in models])
        for name, column in hits.items():
            # A trial without an interval counts as a miss.
            rate = column.sum() / TRIALS
            passed &= least <= rate <= most
            print(
                f"{patients} patients, {name}: {rate:.2%} of {TRIALS} intervals cover {targets[name]:.3f} "
                f"({least:.1%} to {most:.1%} passes); {column.isna().sum()} trials gave none",
                flush=True,
            )
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
