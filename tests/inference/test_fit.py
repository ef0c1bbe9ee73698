"""The fast posterior against the textbook PyMC model, R's fits and a grid; and what a fit says of itself."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import special, stats
from trials import trial

import bayes_ordinal as bo
from bayes_ordinal.inference.nuts import fast_path
from bayes_ordinal.inference.nuts import fit as nuts
from validation.agreement import worst_gap

FORMULA = "y ~ treatment + week + (1 | patient)"


def quiet(model, **options):
    return model.fit(**{"seed": 1, "progress": False} | options)


@pytest.fixture(scope="module")
def pain():
    return quiet(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))


def test_idata_is_labelled_for_arviz(pain):
    posterior = pain.idata["posterior"]
    assert posterior["thresholds"].coords["cut"].values.tolist() == ["none|mild", "mild|moderate", "moderate|severe"]
    assert posterior["u_patient"].dims == ("chain", "draw", "patient", "effect_patient")
    theirs = az.summary(pain.idata, var_names=["thresholds", "beta", "sd_patient"], ci_prob=0.95, round_to="none")
    ours = pain.summary()[["estimate", "std_error", "lower", "upper", "ess_bulk", "r_hat"]]
    np.testing.assert_allclose(ours, theirs[["mean", "sd", "eti95_lb", "eti95_ub", "ess_bulk", "r_hat"]], rtol=1e-3)
    for fact in ("none < mild < moderate < severe", "logit", "treatment = control", "conditional", "0 divergences"):
        assert fact in repr(pain)


def test_a_seed_gives_the_same_draws(pain):
    xr.testing.assert_equal(quiet(pain.model).idata["posterior"], pain.idata["posterior"])
    fresh = quiet(pain.model, seed=None)
    assert not np.array_equal(fresh.draws, pain.draws)
    np.testing.assert_array_equal(quiet(pain.model, seed=fresh.sampling.seed).draws, fresh.draws)


def test_progress_is_shown_unless_declined(pain, capfd):
    quiet(pain.model)
    assert capfd.readouterr() == ("", "")
    pain.model.fit(seed=1)
    assert "4600/4600" in capfd.readouterr().err


def test_the_textbook_model_agrees_and_predicts(pain):
    with pain.model.to_pymc():
        textbook = pm.sample(1500, chains=4, random_seed=1, progressbar=False, target_accept=0.9)
        some = textbook.isel(draw=slice(0, None, 10))
        replicated = pm.sample_posterior_predictive(some, random_seed=1, progressbar=False)["posterior_predictive"][
            "pain"
        ]
    assert worst_gap(pain.idata["posterior"], textbook["posterior"]) < 4.5
    shares = np.bincount(replicated.values.ravel()) / replicated.size
    np.testing.assert_allclose(shares, pain.spec.counts / 180, atol=0.02)


def test_hard_data_agree_with_the_explicit_method():
    # Ten groups of 300 ratings, with two wholly in an end category and one that counts twice.
    data = trial(10, 300, sd=3, link="probit").assign(late=lambda d: d.week >= 150)
    data["y"] = data.y.mask(data.patient == 0, 0).mask(data.patient == 1, 3)
    counts = data.value_counts(["patient", "late", "y"]).reset_index().assign(copies=lambda d: 1 + (d.patient == 4))
    model = bo.Model("y ~ late + (1 | patient)", counts, link="probit", weights="count", group_weights="copies")
    fast, explicit = quiet(model), quiet(model, method="explicit", draws=2000)
    assert (fast.sampling.route, explicit.sampling.route) == ("integrated", "explicit")
    assert worst_gap(fast.idata["posterior"], explicit.idata["posterior"]) < 4.5


def test_all_options_together_agree_with_the_explicit_method():
    data = trial(30, 6, link="cloglog", cuts=(-1.5, -0.5, 0.3, 1)).assign(rater=lambda d: (d.patient + d.week) % 5)
    formula = "y ~ week + offset(age / 100) + (1 + week | patient) + (1 | rater)"
    options = {"nominal": "~ treatment", "scale": "~ treatment", "thresholds": "symmetric", "link": "cloglog"}
    model = bo.Model(formula, data, priors={"sd_rater": "exponential(2)"}, **options)
    fast, explicit = quiet(model), quiet(model, method="explicit", target_accept=0.95)
    assert worst_gap(fast.idata["posterior"], explicit.idata["posterior"]) < 4.5


@pytest.mark.parametrize(("patients", "visits"), [(40, 3), (8, 10)])
def test_two_parameters_match_a_grid(patients, visits):
    data = trial(patients, visits, cuts=[0.5], sd=1.5)
    fit = quiet(bo.Model("y ~ (1 | patient)", data), draws=5000)
    cut, sd = np.meshgrid(np.linspace(-5, 9, 141), np.linspace(0.025, 14.975, 300))
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    low = special.expit(cut[..., None] - sd[..., None] * nodes)
    height = stats.t.logpdf(cut, 3, 0, 2.5) + stats.t.logpdf(sd, 3, 0, 2.5)
    for high, count in data.groupby("patient").y.sum().value_counts().items():
        height += count * np.log((low ** (visits - high) * (1 - low) ** high) @ weights)
    shares, table = special.softmax(height), fit.summary()
    gaps = table.estimate - [(shares * cut).sum(), (shares * sd).sum()]
    assert (abs(gaps) < 4 * table.std_error / np.sqrt(table.ess_tail)).all()


@pytest.mark.parametrize("priors", [None, {"thresholds": "student_t(3, 0, 50)", "beta": "normal(0, 10)"}])
def test_prior_draws_of_the_thresholds_increase(priors):
    with bo.Model(FORMULA, trial(cuts=np.linspace(-2, 2, 6)), priors=priors).to_pymc():
        prior = pm.sample_prior_predictive(2000, random_seed=1)
    assert (np.diff(prior["prior"]["thresholds"]) > 0).all()
    assert set(np.unique(prior["prior_predictive"]["y"])) == set(range(7))


@pytest.mark.parametrize(
    "key",
    [
        ("schizophrenia", "probit"),
        *((name, "logit") for name in ("schizophrenia", "insomnia", "shoulder", "arthritis", "tvsfp")),
    ],
)
def test_real_trials_sample_cleanly_near_clmm(clmm, key):
    r = clmm[key]
    fit = quiet(bo.Model(r["formula"], r["frame"], link=r["link"]))
    table = fit.summary()
    assert (fit.divergences, fit.sampling.route) == (0, "integrated")
    assert table.r_hat.max() <= 1.01
    assert table.ess_bulk.min() >= 1000
    assert (
        abs(table.estimate[:-1] - list(r["estimate"].values())) < 0.3 * np.array(list(r["std_error"].values()))
    ).all()


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("schizophrenia", "imps79o ~ TxDrug * SqrtWeek + (1 + SqrtWeek | id)", {}),
        ("tvsfp", "thksord ~ thkspre + cc * tv + (1 | class) + (1 | school)", {}),
        ("trolley", "response ~ action + intention + contact + (1 | id) + (1 | story)", {}),
        ("norcag", "SexItems ~ (1 | ID)", {"group_weights": "freq", "nominal": "~ Item2vs1 + Item3vs1"}),
        (
            "norcag",
            "SexItems ~ Item2vs1 + Item3vs1 + (1 | ID)",
            {"group_weights": "freq", "scale": "~ Item2vs1 + Item3vs1"},
        ),
    ],
)
def test_richer_models_sample_cleanly(shared, name, formula, options):
    fit = quiet(bo.Model(formula, bo.read_table(shared / "data" / f"{name}.csv"), **options))
    assert (fit.divergences, fit.sampling.route) == (0, "integrated")
    assert fit.r_hat.max() <= 1.01


@pytest.mark.parametrize("formula", ["y ~ (1 | patient)", "y ~ 1 + (1 | patient)", "y ~ 1"])
def test_no_predictor(formula):
    fit = quiet(bo.Model(formula, trial()))
    assert list(fit.summary().index[:3]) == ["0|1", "1|2", "2|3"]
    assert bo.predict(fit, target="population", seed=1).shape == (4, 1000, 180)


@pytest.mark.parametrize("empty", [0, 2, 3])
def test_an_empty_level_stays_under_its_label(empty):
    data = trial(100).query("y != @empty")
    fit = quiet(bo.Model("y ~ (1 | patient)", data, levels=range(4)))
    assert f"No row has the level {empty}" in repr(fit)
    shares = bo.probabilities(fit, data.iloc[:1], target="population").estimate
    np.testing.assert_allclose(shares, np.bincount(data.y, minlength=4) / len(data), atol=0.03)


def test_a_shifted_predictor_gives_the_same_posterior():
    tables = [
        quiet(bo.Model("y ~ treatment * x + (1 | patient)", trial().assign(x=lambda d, k=k: d.week + k))).summary()
        for k in (0, 2000)
    ]
    rows = ["treatment[drug]:x", "sd(Intercept | patient)"]
    assert (abs(tables[0].estimate - tables[1].estimate)[rows] < 0.1 * tables[0].std_error[rows]).all()


@pytest.mark.parametrize(("groups", "rows", "sd"), [(3, 2000, 1), (2, 300, 1), (6, 100, 3)])
def test_a_few_large_groups_sample_cleanly(groups, rows, sd):
    fit = quiet(bo.Model("y ~ treatment + (1 | patient)", trial(groups, rows, sd=sd)))
    assert fit.problems == []
    assert fit.idata["sample_stats"]["n_steps"].mean() < 40


def test_separation_stays_finite_and_is_named():
    with pytest.warns(bo.FitWarning, match=r"'treatment\[drug\]' \(separation\): only the prior"):
        fit = quiet(bo.Model(FORMULA, trial().assign(y=lambda d: d.y.where(d.treatment == "control", 0))))
    assert -25 < fit.summary().lower["treatment[drug]"] < fit.summary().upper["treatment[drug]"] < -2


def test_divergences_are_reported(pain):
    with pytest.warns(bo.FitWarning) as caught:
        fit = quiet(pain.model, target_accept=0.001)
    assert fit.divergences > 0
    assert f"{fit.divergences:,} of 4,000 draws diverged" in str(caught[0].message)
    assert f"{fit.divergences:,} divergences" in repr(fit.summary())


def test_a_short_run_is_reported(pain):
    with pytest.warns(bo.FitWarning) as caught:
        quiet(pain.model, draws=20, chains=1)
    assert "draws=1000, chains=4" in str(caught[-1].message)


def test_a_coarse_rule_is_caught_on_the_draws(monkeypatch):
    model = bo.Model(FORMULA, trial(150, 4, sd=3))
    settings = {"draws": 100, "chains": 2, "seed": 1, "progress": False, "method": "auto", "target_accept": 0.5}
    monkeypatch.setattr(fast_path, "with_enough_nodes", lambda density, mode: density.with_nodes(3))
    sampling = nuts.sample(model.spec, **settings).sampling
    assert sampling.nodes in (6, 12)
    assert sampling.quadrature_error <= 0.05
    monkeypatch.setattr(fast_path, "error_at", lambda sampled, x: 1.0)
    monkeypatch.setattr(nuts, "_sample_explicit", lambda model, run: "the textbook model")
    assert nuts.sample(model.spec, **settings) == "the textbook model"


def test_effects_that_are_not_stored_are_the_same(pain, monkeypatch):
    monkeypatch.setattr(fast_path, "MOST_STORED", 0)
    lean = quiet(pain.model)
    assert "u_patient" not in lean.idata["posterior"]
    draws = np.array([3999, 5, 1700, 5])
    np.testing.assert_array_equal(lean.effects(draws)[0], pain.effects(draws)[0])
    pd.testing.assert_frame_equal(bo.group_effects(lean), bo.group_effects(pain))


@pytest.mark.parametrize("options", [{"draws": 0}, {"chains": 1.5}, {"seed": -1}, {"method": "fast"}, {"draws": 10**7}])
def test_bad_settings(pain, options):
    with pytest.raises(bo.InputError, match=next(iter(options))):
        pain.model.fit(**options)
