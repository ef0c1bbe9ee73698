"""Simulated trials for the tests, made with NumPy alone."""

import numpy as np
import pandas as pd
from twins import ERRORS


def trial(patients=60, visits=3, *, seed=0, sd=1.0, effect=-0.7, cuts=(-0.5, 1.0, 2.3), link="logit"):
    """Columns patient, treatment, week, age and y (codes from 0). Age has no effect."""
    rng = np.random.default_rng(seed)
    patient, week = np.repeat(np.arange(patients), visits), np.tile(np.arange(visits), patients)
    latent = effect * (patient % 2) - 0.5 * week / visits + sd * rng.normal(size=patients)[patient]
    latent += ERRORS[link].rvs(size=len(patient), random_state=rng)
    return pd.DataFrame(
        {
            "patient": patient,
            "treatment": np.where(patient % 2, "drug", "control"),
            "week": week,
            "age": rng.normal(50, 10, patients)[patient],
            "y": np.searchsorted(cuts, latent),
        }
    )
