"""Wald fits against R's ordinal, on the bundled data and a simulated trial. tests/r/fits.R wrote R's results."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayes_ordinal as bo

FOLDER = Path(__file__).parents[1] / "r"
R = pd.read_csv(FOLDER / "fits.csv", comment="#", index_col=["case", "parameter"])
LINKS = ("logit", "probit", "cloglog", "loglog")

# The data, formula and options of each case. Here both sides maximise the same function.
SAME_METHOD = {
    "pain": ("pain", "pain ~ treatment + visit + (1 | patient)", {}),
    "wine": ("wine", "rating ~ temp + contact + (1 | judge)", {}),
    "inhaler": ("inhaler", "rating ~ treat + period + carry + (1 | subject)", {}),
    "nominal": ("simulated", "y ~ time + (1 | patient)", {"nominal": "~ arm"}),
    "scale": ("simulated", "y ~ arm + time + (1 | patient)", {"scale": "~ task"}),
    "slopes": ("simulated", "y ~ arm + time + (1 + time | patient)", {}),
    "three effects": ("simulated", "y ~ arm + time + task + (1 + time + task | patient)", {}),
}
for link in LINKS:
    SAME_METHOD[f"respiratory {link}"] = ("respiratory", "status ~ treatment + visit + (1 | patient)", {"link": link})
    SAME_METHOD[f"no groups {link}"] = ("wine", "rating ~ temp * contact", {"link": link})
# Here clmm has only the Laplace approximation, where we integrate the patients' effects by quadrature.
LAPLACE_IN_R = {
    "nested": ("simulated", "y ~ arm + time + (1 | patient) + (1 | site)", {}),
    "crossed": ("simulated", "y ~ arm + time + (1 | patient) + (1 | rater)", {}),
}


def both(case):
    """Our result, R's table in our order and signs, and R's log-likelihood."""
    name, formula, options = (SAME_METHOD | LAPLACE_IN_R)[case]
    data = pd.read_csv(FOLDER / "simulated.csv") if name == "simulated" else bo.datasets.load(name)
    ours, theirs = bo.wald(bo.Model(formula, data, **options)), R.xs(case)
    table = theirs.drop("loglik")
    if case == "nominal":
        # ordinal adds per-cut effects to the thresholds, and lists them first.
        table = table.iloc[[0, 1, 2, 6, 3, 4, 5, 7]]
        table["estimate"] *= np.where(table.index.str.endswith(".arm"), -1, 1)
    return ours, table, theirs["estimate"]["loglik"]


def test_every_fit_of_rs_is_compared():
    assert set(R.index.unique("case")) == {*SAME_METHOD, *LAPLACE_IN_R}


@pytest.mark.parametrize("case", SAME_METHOD)
def test_the_same_method_gives_the_same_fit(case):
    ours, theirs, loglik = both(case)
    given = theirs["std_error"].notna()
    # Both use the Laplace approximation for three effects, and we take the 288 curvatures by finite differences.
    assert_allclose(ours.loglik, loglik, rtol=0, atol=0.01 if case == "three effects" else 0.001)
    assert_allclose(ours.estimate, theirs["estimate"], atol=0.001)
    assert_allclose(ours.std_error[given], theirs["std_error"][given], rtol=0.01)


@pytest.mark.parametrize("case", LAPLACE_IN_R)
def test_quadrature_is_near_the_laplace_approximation_with_eight_ratings_each(case):
    ours, theirs, loglik = both(case)
    given = theirs["std_error"].notna()
    # Laplace is off by about 0.01 for each of the 96 patients.
    assert_allclose(ours.loglik, loglik, rtol=0, atol=1.5)
    assert_allclose((ours.estimate - theirs["estimate"]) / ours.std_error, 0, atol=0.2)
    assert_allclose(ours.std_error[given], theirs["std_error"][given], rtol=0.02)
