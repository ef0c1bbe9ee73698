"""Three effects for each patient are too many to integrate out, so `fit()` samples them. Here they are integrated."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import bayes_ordinal as bo

DATA = pd.read_csv(Path(__file__).parents[1] / "r" / "simulated.csv").query("patient <= 48")
PRIORS = {"thresholds": "normal(0, 2)", "beta": "normal(0, 1)", "sd": "half_normal(1)", "cor": "lkj(3)"}
# Every patient has the same eight visits.
DESIGN = np.column_stack([np.ones(8), DATA["time"][:8], DATA["task"][:8]])
RATED = (DATA["y"].to_numpy().reshape(-1, 8, 1) == [1, 2, 3, 4]).reshape(-1, 32).astype(float)
# The ratings bound a patient's intercept most narrowly, so it needs the most nodes.
AXES, MASSES = zip(*map(special.roots_hermitenorm, (25, 11, 7)), strict=True)
NODES = np.array(list(product(*AXES))).T
LOG_MASS = np.log(list(product(*MASSES))).sum(axis=1)


def log_posterior(values):
    """The textbook model, up to a constant, in the order of the summary."""
    cuts, beta, sd, (r01, r02, r12) = np.split(values, [3, 5, 8])
    correlation = np.array([[1, r01, r02], [r01, 1, r12], [r02, r12, 1]])
    if np.diff(cuts).min() <= 0 or sd.min() <= 0 or np.linalg.eigvalsh(correlation)[0] <= 0:
        return -np.inf
    eta = DESIGN @ (np.r_[0, beta][:, None] + sd[:, None] * np.linalg.cholesky(correlation) @ NODES)
    chances = np.diff(special.expit(cuts[:, None] - eta[:, None]), axis=1, prepend=0, append=1)
    by_node = RATED @ np.log(chances.clip(1e-300)).reshape(32, -1) + LOG_MASS
    prior = -(cuts @ cuts / 4 + beta @ beta + sd @ sd) / 2 + (3 - 1) * np.log(np.linalg.det(correlation))
    return np.log(np.exp(by_node).sum(axis=1)).sum() + prior


def test_the_posterior_is_that_of_importance_sampling_with_the_effects_integrated_out():
    model = bo.Model("y ~ time + task + (1 + time + task | patient)", DATA, priors=PRIORS)
    draws = model.fit(draws=1500, seed=1, progress=False).draws.reshape(-1, 11)
    # The draws only place the proposal. Whatever it is, the weights make the result that of `log_posterior`.
    proposal = stats.multivariate_t(draws.mean(axis=0), np.cov(draws.T), df=10, seed=1)
    points = proposal.rvs(5000)
    weights = special.softmax([log_posterior(point) for point in points] - proposal.logpdf(points))
    assert 1 / (weights @ weights) > 1000
    mean = weights @ points
    sd = np.sqrt(weights @ (points - mean) ** 2)
    # Each side has an effective size of about 2,500, so these are about five standard errors.
    np.testing.assert_allclose((draws.mean(axis=0) - mean) / sd, 0, atol=0.14)
    np.testing.assert_allclose(draws.std(axis=0), sd, rtol=0.13)
