import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import bayes_ordinal as bo

FORMULA = "status ~ treatment + visit + (1 | patient)"
TERM = "treatment[active]"


@pytest.fixture(scope="module")
def data():
    return bo.datasets.load("respiratory")


@pytest.fixture(scope="module")
def results(data):
    model = bo.Model(FORMULA, data)
    return model.fit(seed=1, progress=False), bo.wald(model), bo.gee(model)


def rows(table, target, engine):
    return table[(table["target"] == target) & (table["engine"] == engine)].set_index("parameter")


def notes(table):
    return " ".join(table.attrs["notes"])


def test_each_engine_keeps_its_own_numbers_and_is_labelled(results):
    table, columns = bo.side_by_side(*results, prob=0.9), ["estimate", "std_error", "lower", "upper"]
    assert table[table["parameter"] == TERM][["engine", "target"]].to_numpy().tolist() == [
        ["NUTS", "conditional"], ["Wald", "conditional"],
        ["NUTS", "population"], ["Wald", "population"], ["GEE", "population"],
    ]  # fmt: skip
    assert set(table["scale"]) == {"log odds ratio"}
    for result, target in zip(results, ["conditional", "conditional", "population"], strict=True):
        ours = rows(table, target, result.engine)
        assert_allclose(ours[columns], result.summary(0.9).loc[ours.index, columns], atol=1e-8)
    assert "no sign of a bad fit" in notes(table)


def test_probit_population_coefficient_has_a_closed_form(data):
    # A continuous covariate on enough rows that only a sample of them is used.
    rng = np.random.default_rng(0)
    many = pd.concat([data.assign(patient=data["patient"] + 1000 * copy) for copy in range(3)])
    model = bo.Model(FORMULA + " + x", many.assign(x=rng.normal(1e5, 1, len(many))), link="probit")
    fit = model.fit(seed=1, progress=False)
    posterior, table = fit.idata["posterior"], bo.side_by_side(fit)
    exact = (posterior["beta"] / np.hypot(1, posterior["sd_patient"].squeeze())).stack(draws=["chain", "draw"])
    assert_allclose(rows(table, "population", "NUTS")["estimate"], exact.mean("draws"), atol=1e-7)
    assert_allclose(rows(table, "population", "NUTS")["upper"], exact.quantile(0.975, "draws"), atol=1e-7)
    assert "odds" not in repr(table)


def test_implied_coefficients_are_what_gee_finds_if_the_mixed_model_is_true(data, results):
    wald, cells = results[1], data[["treatment", "visit"]].value_counts().reset_index()
    theta, beta, (sd,) = np.split(wald.estimate, [2, 6])
    eta = pd.get_dummies(cells[["treatment", "visit"]], drop_first=True).to_numpy(float) @ beta
    nodes, weights = special.roots_hermitenorm(200)
    below = special.expit((theta - eta[:, None])[..., None] - sd * nodes) @ weights / weights.sum()
    counts = np.round(1e5 * cells[["count"]].to_numpy() * np.diff(below, prepend=0, append=1))
    expected = cells.loc[cells.index.repeat(3)].assign(y=np.tile(range(3), len(cells)), n=counts.ravel())
    limit = bo.gee(bo.Model("y ~ treatment + visit", expected, weights="n")).summary()
    implied = rows(bo.side_by_side(wald), "population", "Wald")
    assert_allclose(implied["estimate"], limit.loc[implied.index, "estimate"], atol=1e-3)


def test_says_where_wald_departs_from_the_posterior(data, results):
    # With ten times the patients, the default priors and the posterior's skew no longer matter.
    large = bo.Model(FORMULA, pd.concat(data.assign(patient=data["patient"].astype(str) + f"-{n}") for n in range(10)))
    assert "Wald agrees" in notes(bo.side_by_side(large.fit(seed=1, progress=False), bo.wald(large)))
    tight = bo.Model(FORMULA, data, priors={"treatment": "normal(0, 0.2)"})
    table = bo.side_by_side(tight.fit(seed=1, progress=False), results[1])
    (departure,) = (note for note in table.attrs["notes"] if "departs" in note)
    assert TERM in departure and "visit" not in departure


def test_repeated_engines_and_other_links_are_told_apart(data, results):
    uniform = bo.gee(results[0].model, association="uniform")
    assert set(bo.side_by_side(results[2], uniform)["engine"]) == {"GEE (independence)", "GEE (uniform)"}
    assert set(bo.side_by_side(results[1], results[1])["engine"]) == {"Wald 1", "Wald 2"}
    table = bo.side_by_side(results[1], bo.wald(bo.Model(FORMULA, data, link="probit")))
    assert set(table["scale"]) == {"log odds ratio", "probit shift"} and "cannot be compared" in notes(table)


def test_per_cut_and_scale_effects(data):
    model = bo.Model(FORMULA, data, nominal="~ treatment")
    table = bo.side_by_side(bo.wald(model), bo.gee(model))
    implied, gee = (rows(table, "population", engine) for engine in ("Wald", "GEE"))
    assert f"{TERM} at poor|good" in implied.index
    assert (abs(implied["estimate"] - gee["estimate"]) < 0.5 * gee["std_error"]).all()
    table = bo.side_by_side(bo.wald(bo.Model(FORMULA, data, scale="~ treatment")))
    assert set(table["target"]) == {"conditional"} and set(table["scale"]) == {"logit shift", "log scale ratio"}


@pytest.mark.filterwarnings("ignore::bayes_ordinal.FitWarning")
def test_separation_leaves_blanks_and_warnings(data):
    model = bo.Model(FORMULA, data.assign(status=data["status"].mask(data["treatment"] == "active", "poor")))
    table = bo.side_by_side(bo.wald(model), bo.gee(model))
    assert table["estimate"].isna().tolist() == (table["parameter"] == TERM).tolist()
    assert rows(table, "population", "GEE")["lower"].drop(TERM).notna().all()
    assert "Warning, GEE: The data do not bound" in notes(table)
    assert [text.get_text() for text in bo.plot.forest(table).axes[0].texts] == ["no interval"] * 3


def test_refuses_what_cannot_be_compared(data, results):
    cases = {
        "Give the results": [],
        "takes a fitted result": [results[0].model],
        "different outcomes": [results[2], bo.gee(bo.Model(FORMULA, data, levels=["excellent", "good", "poor"]))],
        "reference level of 'visit'": [results[2], bo.gee(bo.Model(FORMULA, data, reference={"visit": 4}))],
        "no predictor": [bo.gee(bo.Model("status ~ (1 | patient)", data))],
    }
    for message, arguments in cases.items():
        with pytest.raises(bo.InputError, match=message):
            bo.side_by_side(*arguments)


def test_forest_draws_the_table(results):
    table = bo.side_by_side(*results).query("parameter == @TERM")
    (axes,) = bo.plot.forest(*results, parameters=TERM).axes
    assert_allclose([lines.get_segments()[0][:, 0] for lines in axes.collections], table[["lower", "upper"]])
    assert axes.get_yticklabels()[-1].get_text() == "GEE, population-averaged"
    assert axes.get_xlabel() == "log odds ratio"
    with pytest.raises(bo.InputError, match="Did you mean 'treatment"):
        bo.plot.forest(*results, parameters=["treatment"])
