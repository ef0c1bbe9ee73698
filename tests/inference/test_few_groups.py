"""Wald's allowance for few groups, against the t tests of balanced designs and a dense linear mixed model."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayes_ordinal as bo
from validation.few_groups import DESIGNS, by_site

pytestmark = pytest.mark.filterwarnings("ignore:.*boundary")


def fitted(design, effect=0.0):
    return bo.wald(DESIGNS[design](np.random.default_rng(0)).model(effect))


def df_of(result, name="x"):
    return result.reference(result.root.T).df[result.spec.layout.names.index(name)]


@pytest.mark.parametrize("sites", [4, 8, 20])
def test_large_sites_get_the_t_test_of_their_log_odds(sites):
    log_odds, arm = np.random.default_rng(sites).normal(0, 0.5, sites), np.arange(sites) % 2
    high = np.round(5000 * special.expit(log_odds + 0.6 * arm))
    data = pd.DataFrame({"site": np.tile(np.arange(sites), 2), "x": np.tile(arm, 2), "y": np.repeat([1, 0], sites)})
    result = bo.wald(bo.Model("y ~ x + (1 | site)", data.assign(n=np.r_[high, 5000 - high]), weights="n"))
    observed = special.logit(high / 5000)
    test, row = stats.ttest_ind(observed[arm == 1], observed[arm == 0]), result.summary().loc["x"]
    assert row["p"] == pytest.approx(test.pvalue, rel=0.03)
    np.testing.assert_allclose(row[["lower", "upper"]], test.confidence_interval(), atol=0.01)
    assert row["z"] == pytest.approx(test.statistic * np.sqrt(sites / (sites - 2)), rel=0.01)
    assert df_of(result) == pytest.approx(sites - 2, rel=0.03)
    assert f"Degrees of freedom: {df_of(result):.1f} for x." in result.summary().attrs["notes"]
    assert "Satterthwaite" in result.few_groups_note and result.few_groups_note in result.summary().attrs["notes"]


@pytest.mark.parametrize(
    ("design", "df"), [("8 sites, 3 visits", 6), ("8 items", 6), ("slopes of 8 sites", 7), ("within 8 sites", np.inf)]
)
def test_degrees_of_freedom_follow_the_design(design, df):
    assert df_of(fitted(design)) == pytest.approx(df, abs=1)


def test_unequal_nested_groups_match_the_dense_formulas():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(6), [8, 10, 20, 24, 40, 50])
    patient = np.arange(len(site)) // 2
    data = pd.DataFrame({"site": site, "patient": patient, "x": site % 2 + rng.normal(0, 0.2, len(site))})
    latent = np.array([-2, 1, 0, -1, 2, 0])[site] + 1.5 * rng.normal(size=76)[patient] + rng.logistic(size=len(site))
    result = bo.wald(bo.Model("y ~ x + (1 | site) + (1 | patient)", data.assign(y=latent > 0)))
    values = dict(zip(result.spec.layout.names, result.estimate, strict=True))
    eta = values["x"] * data.x.to_numpy() - result.estimate[0]
    eta += sum(result.modes[name]["Intercept"].to_numpy()[data[name]] for name in ("site", "patient"))
    same = {name: np.equal.outer(codes, codes) * 1.0 for name, codes in (("site", site), ("patient", patient))}
    v = np.diag(1 / stats.logistic.pdf(eta)) + sum(values[f"sd(Intercept | {n})"] ** 2 * g for n, g in same.items())
    x, inverse = np.column_stack([np.ones(len(site)), data.x]), np.linalg.inv(v)
    solver = np.linalg.solve(x.T @ inverse @ x, x.T @ inverse)
    projected = (inverse - inverse @ x @ solver) @ same["site"]
    information, slope = np.trace(projected @ projected) / 2, solver[1] @ same["site"] @ solver[1]
    step, variance = np.trace(inverse @ same["site"] - projected) / 2 / information, result.std_error[1] ** 2
    reference = result.reference(result.root.T)
    assert reference.df[1] == pytest.approx(2 * variance**2 * information / slope**2, rel=1e-3)
    assert reference.stretch[1] ** 2 == pytest.approx(1 + slope * step / variance, rel=1e-3)


def test_a_coefficient_within_groups_or_over_many_keeps_the_normal():
    many = bo.wald(by_site(np.random.default_rng(0), 60, sizes=(5,)).model(0.5))
    for result in (fitted("within 8 sites", 0.5), many):
        row = result.summary().loc["x"]
        assert row["p"] == pytest.approx(2 * stats.norm.sf(abs(row["z"])))
        assert row["upper"] == pytest.approx(row["estimate"] + stats.norm.ppf(0.975) * row["std_error"])
    assert many.few_groups_note is None


def test_effects_take_the_coefficients_allowance():
    result = fitted("8 sites", 0.5)
    row, ratio = result.summary().loc["x"], bo.contrast(result, "x", target="conditional").iloc[0]
    np.testing.assert_allclose(
        ratio[["lower", "upper", "p"]].astype(float), row[["odds_ratio_lower", "odds_ratio_upper", "p"]], rtol=1e-5
    )
    at_limit = bo.contrast(result, "x", target="conditional", margin=ratio["upper"])
    assert at_limit["p"][0] == pytest.approx(0.05)
    shares = bo.probabilities(result, target="population", at={"x": 0}, cumulative=True)
    errors = shares["std_error"] / (shares["estimate"] * (1 - shares["estimate"]))
    assert ((special.logit(shares["upper"]) - special.logit(shares["estimate"])) / errors > 2.3).all()


def test_weights_and_units_change_nothing():
    trial = by_site(np.random.default_rng(0), 6, sd=1)
    data = trial.model(0).spec.data.assign(copies=lambda d: 1 + d.site % 3)
    repeated = pd.concat([data[data.copies > k].assign(site=lambda d, k=k: d.site + 10 * k) for k in range(3)])
    plain = bo.wald(bo.Model(trial.formula, repeated))
    weighted = bo.wald(bo.Model(trial.formula, data.assign(x=data.x * 1e4 + 1e6), group_weights="copies"))
    assert weighted.summary()["p"]["x"] == pytest.approx(plain.summary()["p"]["x"], rel=1e-3)
    assert df_of(weighted) == pytest.approx(df_of(plain), rel=1e-3) and df_of(plain) == pytest.approx(10, abs=0.5)


def test_one_site_an_arm_gets_no_interval():
    result = bo.wald(by_site(np.random.default_rng(0), 2).model(1))
    row = result.summary().loc["x"]
    assert row[["lower", "upper", "p"]].isna().all() and row["std_error"] > 0
    assert "no groups over" in " ".join(result.summary().attrs["notes"])


def test_a_prior_that_settles_a_coefficient_needs_no_allowance():
    trial = by_site(np.random.default_rng(0), 8, sd=1)
    data = trial.model(0).spec.data
    weak, tight = (
        bo.wald(bo.Model(trial.formula, data, priors={"x": f"normal(0, {sd})"}), prior=True) for sd in (50, 0.02)
    )
    assert df_of(weak) == pytest.approx(6, abs=1) and df_of(tight) == np.inf


def test_power_keeps_its_level_with_six_sites():
    """z alone rejects in about 17% of these trials. The bounds are four Monte Carlo errors from 5%."""
    design = pd.DataFrame({"site": np.arange(60) // 30, "x": np.arange(60) // 30})
    truth = {"0|1": -0.5, "1|2": 1, "x": 0, "sd(Intercept | site)": 0.8}
    table = bo.power(
        "y ~ x + (1 | site)", design, truth, levels=[0, 1, 2], groups=6, trials=400, seed=1, progress=False
    )
    assert 0.006 < table["estimate"][0] < 0.094 and "few groups" in " ".join(table.attrs["notes"])
