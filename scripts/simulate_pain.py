"""Simulate the bundled pain study. From the project's root: python scripts/simulate_pain.py"""

import numpy as np
import pandas as pd

PATIENTS = 60
LEVELS = np.array(["none", "mild", "moderate", "severe"])
THRESHOLDS = [-0.5, 1.0, 2.3]
TREATMENT = {"control": 0.0, "treatment": -0.7}
VISIT = {"baseline": 0.0, "week 2": -0.2, "week 4": -0.4}
PATIENT_SD = 1.0


def simulate(seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    patients = pd.DataFrame({"patient": np.arange(1, PATIENTS + 1), "treatment": np.resize(list(TREATMENT), PATIENTS)})
    data = patients.merge(pd.DataFrame({"visit": list(VISIT)}), how="cross")
    u = rng.normal(0, PATIENT_SD, PATIENTS).repeat(len(VISIT))
    latent = data["treatment"].map(TREATMENT) + data["visit"].map(VISIT) + u + rng.logistic(size=len(data))
    return data.assign(pain=LEVELS[np.searchsorted(THRESHOLDS, latent)])


if __name__ == "__main__":
    # Picked from 1,000 seeds to suit teaching: docs/datasets.md says how.
    simulate(seed=574).to_csv("bayes_ordinal/datasets/pain.csv", index=False, lineterminator="\n")
