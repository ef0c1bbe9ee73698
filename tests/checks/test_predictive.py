"""Predictive checks against pandas and closed forms, and the filled DataTree against PyMC and ArviZ."""

import arviz_stats as azs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from trials import arm, trial

import bayes_ordinal as bo
from bayes_ordinal.checks.predictive.cells import cells_of

FORMULA = "pain ~ treatment + visit + (1 | patient)"
PAIN = bo.datasets.load("pain")


@pytest.fixture(scope="module")
def fit():
    return bo.Model(FORMULA, PAIN).fit(seed=1, progress=False)


@pytest.fixture(scope="module")
def tree(fit):
    return bo.to_arviz(fit)


def four_weeks(patients, **options):
    return trial(patients, 4, seed=1, sd=2, effect=0, trend=0, cuts=(-1, 1), columns={"arm": arm}, **options)


@pytest.mark.parametrize("cumulative", [False, True])
def test_observed_shares_are_those_of_pandas(fit, cumulative):
    table = bo.predictive_check(fit, by=["treatment", "visit"], cumulative=cumulative, replicates=50)
    shares = pd.crosstab([PAIN["treatment"], PAIN["visit"]], PAIN["pain"], normalize="index")
    expected = shares.cumsum(axis=1).iloc[:, :-1] if cumulative else shares
    np.testing.assert_allclose(table["observed"], np.tile(expected.to_numpy().ravel(), 2))
    assert table["patients"].unique().tolist() == ["same", "new"] and (table["n"] == 30).all()


def test_new_patients_have_the_probit_closed_form():
    result = bo.wald(bo.Model("pain ~ treatment + (1 | patient)", PAIN, link="probit"))
    *thresholds, beta, sd = result.estimate
    expected = special.ndtr((thresholds - np.array([[0], [beta]])) / np.hypot(1, sd)).ravel()
    table = bo.predictive_check(result, by="treatment", patients="new", cumulative=True, replicates=4000)
    assert (abs(table["estimate"] - expected) < 4 * table["std_error"] / np.sqrt(4000)).all()


def test_without_groups_a_weighted_count_is_binomial():
    data = pd.DataFrame({"y": [0, 1, 2], "w": [100, 60, 40]})
    table = bo.predictive_check(bo.wald(bo.Model("y ~ 1", data, weights="w")), replicates=4000)
    limits = stats.binom.ppf([[0.025], [0.975]], 200, [0.5, 0.3, 0.2]) / 200
    np.testing.assert_allclose(table[["lower", "upper"]].T, limits, atol=1.01 / 200)
    assert (table["n"] == 200).all() and (table["p"] > 0.9).all()


def test_an_omitted_interaction_shows_by_cell_but_not_overall():
    data = four_weeks(400, shift=lambda d, rng: d["arm"] * d["week"])
    result = bo.wald(bo.Model("y ~ arm + week + (1 | patient)", data))
    assert bo.predictive_check(result, by=["arm", "week"])["p"].min() < 0.003
    assert bo.predictive_check(result)["p"].min() > 0.1


def test_dropout_does_not_condemn_a_correct_model():
    result = bo.wald(bo.Model("y ~ week + (1 | patient)", four_weeks(1500, leaving=0.5)))
    table = bo.predictive_check(result, by="week")
    assert set(table["patients"]) == {"same", "followed"} and table["p"].min() > 0.01
    assert bo.predictive_check(result, by="week", patients="new")["p"].min() < 0.003


def test_the_prior_check_has_the_closed_form_of_one_normal_threshold():
    data = pd.DataFrame({"y": [0, 1] * 50})
    model = bo.Model("y ~ 1", data, link="probit", priors={"thresholds": "normal(1, 2)"})
    row = bo.predictive_check(model, replicates=2000).iloc[0]
    assert row["estimate"] == pytest.approx(special.ndtr(1 / np.sqrt(5)), abs=4 * row["std_error"] / np.sqrt(2000))


def test_cells_take_outside_columns_missing_values_and_our_own_names():
    data = PAIN.assign(n=np.where(PAIN.index < 30, None, "a"), pain=PAIN["pain"].mask(PAIN.index < 3))
    table = bo.predictive_check(bo.wald(bo.Model(FORMULA, data)), by=data["n"][::-1], replicates=20)
    assert dict(zip(table["n_"], table["n"], strict=True)) == {"a": 150, "(missing)": 27}


@given(st.lists(st.floats(-1e6, 1e6), min_size=180, max_size=180) | st.permutations(1e9 + np.arange(180) / 64))
def test_cells_keep_the_order_of_a_number(fit, values):
    cells = cells_of(fit.spec, pd.Series(values, name="x"))
    assert len(cells.labels) <= 12 and (np.diff(cells.place[np.argsort(values)]) >= 0).all()


def test_the_log_likelihood_is_the_textbook_one(fit, tree):
    last = {name: values.values for name, values in tree["posterior"].isel(chain=2, draw=-1).data_vars.items()}
    eta = fit.spec.design.x @ last["beta"] + last["u_patient"][fit.spec.codes[0], 0]
    chances = np.diff(special.expit(last["thresholds"] - eta[:, None]), prepend=0, append=1)
    np.testing.assert_allclose(tree["log_likelihood"]["pain"][2, -1], np.log(chances[range(180), fit.spec.y]))
    assert set(fit.idata.children) == {"posterior", "sample_stats", "observed_data"}


def test_replicates_rest_on_the_same_draws_as_the_log_likelihood(tree):
    hit = (tree["posterior_predictive"]["pain"] == tree["observed_data"]["pain"]).values
    chance = np.exp(tree["log_likelihood"]["pain"].values)
    assert np.polyfit((chance - chance.mean(axis=(0, 1))).ravel(), hit.ravel(), 1)[0] == pytest.approx(1, abs=0.03)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter", "ignore:DataTree.ds")
def test_arviz_reads_the_tree(fit, tree):
    assert azs.loo(tree).elpd == pytest.approx(bo.loo(fit).elpd, abs=1)
    by_patient = azs.loo(bo.to_arviz(fit, "log_likelihood", by="patient"))
    assert by_patient.elpd == pytest.approx(bo.loo(fit, by="patient").elpd, abs=0.01)
    assert (azs.psense_summary(tree, var_names=["beta"], prior_var_names=["beta"])["prior"] < 0.05).all()
    sd = tree["posterior"]["sd_patient"].values.ravel()
    assert np.ptp(tree["log_prior"]["sd_patient"].values.ravel() - stats.t.logpdf(sd, 3, 0, 2.5)) < 1e-9
    assert (tree["prior"]["thresholds"].diff("cut") > 0).all()


def test_prior_ratings_follow_their_own_prior_draw(tree):
    lowest = (tree["prior_predictive"]["pain"] == 0).mean("row").values.ravel()
    assert stats.spearmanr(lowest, tree["prior"]["thresholds"].values[..., 0].ravel()).statistic > 0.5


def test_weighted_rows_and_patients_are_repeated():
    data = PAIN.assign(w=1 + PAIN.index % 2, g=1 + PAIN.index // 90)
    fit = bo.Model(FORMULA, data, weights="w", group_weights="g").fit(seed=1, progress=False)
    tree = bo.to_arviz(fit, ["log_likelihood", "posterior_predictive"])
    assert tree["log_likelihood"].sizes["row"] == tree["observed_data"].sizes["row"] == data["w"] @ data["g"]
    assert np.exp(tree["log_likelihood"]["pain"]).mean() == pytest.approx(
        float((tree["posterior_predictive"]["pain"] == tree["observed_data"]["pain"]).mean()), abs=0.003
    )
    assert bo.to_arviz(fit, "log_likelihood", by="patient")["log_likelihood"].sizes["patient"] == 90


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: bo.predictive_check(PAIN), "takes a Model or a result"),
        (lambda fit: bo.predictive_check(fit, by="vist"), "Did you mean 'visit'"),
        (lambda fit: bo.predictive_check(fit, by=["visit", "visit"]), "twice"),
        (lambda fit: bo.predictive_check(fit, by=PAIN["visit"].head()), "index"),
        (lambda fit: bo.predictive_check(fit, patients="old"), "Choose from"),
        (lambda fit: bo.predictive_check(fit.model, patients="same"), "Before a fit"),
        (lambda fit: bo.predictive_check(fit, replicates=10**9), "limit"),
        (lambda fit: bo.predictive_check(bo.gee(fit.model)), "GEE"),
        (lambda fit: bo.to_arviz(fit, "log_lik"), "log_likelihood"),
        (lambda fit: bo.to_arviz(fit.model), "model.fit"),
    ],
)
def test_bad_input_is_refused(fit, call, message):
    with pytest.raises(bo.InputError, match=message):
        call(fit)
