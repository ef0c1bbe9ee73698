"""Test `bo.power` against the test's level and against Whitehead's formula: `python -m validation.power`."""

import sys

import numpy as np
import pandas as pd
from scipy import special, stats

import bayes_ordinal as bo

SHARES = {"none": 0.3, "mild": 0.3, "moderate": 0.25, "severe": 0.15}
PATIENTS = 200


def whitehead(odds_ratio: float) -> float:
    """Two-sided power at 5% for two equal arms, from the shares averaged over both."""
    control = np.array(list(SHARES.values()))
    treated = np.diff(special.expit(special.logit(control.cumsum()[:-1]) - np.log(odds_ratio)), prepend=0, append=1)
    information = PATIENTS**3 / (12 * (PATIENTS + 1) ** 2) * (1 - (((control + treated) / 2) ** 3).sum())
    return stats.norm.cdf(abs(np.log(odds_ratio)) * np.sqrt(information) - stats.norm.ppf(0.975))


def no_effect(trials: int) -> pd.Series:
    truth = bo.trial_parameters(SHARES, 1, target="conditional", sd=1.5) | {"visit": -0.2}
    formula, design = "y ~ treatment + visit + (1 | patient)", bo.parallel_trial(2, [0, 1, 2])
    return bo.power(formula, design, truth, levels=list(SHARES), groups=PATIENTS, trials=trials, seed=1).iloc[0]


def one_rating(trials: int) -> pd.Series:
    truth, design = bo.trial_parameters(SHARES, 2), bo.parallel_trial(2, [0])
    return bo.power("y ~ treatment", design, truth, levels=list(SHARES), groups=PATIENTS, trials=trials, seed=1).iloc[0]


if __name__ == "__main__":
    null, single = no_effect(5000), one_rating(5000)
    table = pd.DataFrame({"no effect": null, "one rating": single}).T.assign(expected=[0.05, whitehead(2)])
    print(table.round(4).to_string())
    sys.exit(not (null["lower"] <= 0.05 <= null["upper"] and abs(single["estimate"] - whitehead(2)) < 0.03))
