"""The fast posterior against `pm.sample` on `to_pymc()`, for each structure: `python -m validation.agreement`."""

from typing import Any

import arviz as az
import numpy as np
import pandas as pd

import bayes_ordinal as bo

INTERCEPT = "y ~ treatment + week + (1 | patient)"
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "intercept, probit": (INTERCEPT, {"link": "probit"}),
    "intercept, loglog, equidistant": (INTERCEPT, {"link": "loglog", "thresholds": "equidistant"}),
    "no group": ("y ~ treatment + week", {}),
    "correlated slopes": ("y ~ treatment + week + (1 + week | patient)", {}),
    "independent slopes": ("y ~ treatment + week + (1 + week || patient)", {}),
    "three effects": ("y ~ treatment + week + (1 + week + dose | patient)", {}),
    "nested": ("y ~ treatment + week + (1 | site/patient)", {}),
    "crossed": (INTERCEPT + " + (1 | rater)", {}),
    "per-cut effects": (INTERCEPT, {"nominal": "~ treatment + week"}),
    "scale effects": (INTERCEPT, {"scale": "~ treatment"}),
}


def worst_gap(first: Any, second: Any) -> float:
    """The largest gap between two posteriors' means or sds, in Monte Carlo errors, over the first's variables."""
    gaps = []
    for name in first.data_vars:
        both = first[name], second[name]
        for statistic, method in ((np.mean, "mean"), (np.std, "sd")):
            values = [statistic(draws.values, axis=(0, 1)) for draws in both]
            errors = [az.mcse(draws.to_dataset(), method=method)[name].values for draws in both]
            gaps.append(np.ravel(abs(values[0] - values[1]) / np.hypot(*errors)))
    return float(np.concatenate(gaps).max())


def simulated_trial(patients: int = 48, visits: int = 5) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    patient, week = np.divmod(np.arange(patients * visits), visits)
    site, rater, dose = patient % 8, rng.integers(0, 6, len(week)), rng.normal(size=len(week))
    effects = sum(sd * rng.normal(size=patients)[codes] for sd, codes in ((1, patient), (0.6, site), (0.5, rater)))
    latent = effects - 0.7 * (patient % 3 == 0) + week * rng.normal(-0.1, 0.3, patients)[patient]
    y = np.searchsorted([-1.5, -0.5, 0.6, 1.8], latent + rng.logistic(size=len(week)))
    columns = {"patient": patient, "week": week, "site": site, "rater": rater, "dose": dose}
    return pd.DataFrame(columns | {"treatment": np.where(patient % 3, "control", "drug"), "y": y})


def main() -> None:
    import pymc as pm

    for name, (formula, options) in MODELS.items():
        model = bo.Model(formula, simulated_trial(), **options)
        fit = model.fit(seed=1, draws=2000, progress=False)
        textbook = pm.sample(
            2000, chains=4, model=model.to_pymc(), random_seed=1, target_accept=0.95, progressbar=False
        )
        gap = worst_gap(fit.idata["posterior"], textbook["posterior"])
        print(
            f"| {name} | {gap:.1f} | {fit.divergences} | {fit.r_hat.max():.3f} | {fit.ess_bulk.min():,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
