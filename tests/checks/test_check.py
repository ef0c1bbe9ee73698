"""`bo.check` on fits: planted faults, their advice, and the table."""

import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import bayes_ordinal as bo
from bayes_ordinal.checks.calls import fit_call
from validation.checks import CHECKS, FAULTY, FORMULA, LEVELS, Scenario, trial

pytestmark = pytest.mark.filterwarnings("error", "ignore::bayes_ordinal.FitWarning")

OF_DATA = ["rows", "dropout", "sparse_cells", "separation", "few_groups"]


def follow(checks, name, data):
    """Run the call that ends a check's advice."""
    return eval(checks.table.loc[name, "advice"].split("\n")[-1], {"bo": bo, "data": data})


def statuses(subject):
    return bo.check(subject).table["status"]


def nuts(model, draws=400):
    return model.fit(draws=draws, seed=1, progress=False)


@pytest.fixture(scope="module")
def data():
    return trial(Scenario(100, 4), 1)


def test_every_subject_gets_all_checks_in_one_order(data):
    model = bo.Model(FORMULA, data)
    skipped = {
        model: ["sampling", *CHECKS],
        nuts(model): [],
        bo.wald(model): ["prior_sensitivity"],
        bo.wald(model, prior=True): [],
        bo.gee(model, association="uniform"): ["group_slopes", "group_normality", "prior_sensitivity"],
    }
    for subject, names in skipped.items():
        checks = bo.check(subject)
        table = checks.table
        assert list(table.index[:11]) == ["sampling", *OF_DATA, *CHECKS]
        assert list(table.columns) == ["status", "finding", "advice"]
        assert list(table.index[table.status == "skipped"]) == names
        assert checks.ok == ("warn" not in set(table.status))
        assert table.finding.str.len().min() > 0
        assert table.equals(bo.check(subject).table)


@pytest.mark.parametrize("subject", [None, "pain ~ visit", pd.DataFrame()])
def test_other_things_are_refused(subject):
    with pytest.raises(bo.InputError, match="takes a Model"):
        bo.check(subject)


@pytest.mark.parametrize(
    ("name", "parameter"),
    [
        ("category_fit", "visit[week 6]:treatment[treatment]"),
        ("proportional_odds", "treatment[treatment] at none|mild"),
        ("group_slopes", "sd(visit_number | patient)"),
    ],
)
def test_a_planted_fault_is_flagged_and_its_advice_mends_it(name, parameter):
    data = trial(FAULTY[name], 0)
    result = bo.wald(bo.Model(FORMULA, data))
    checks = bo.check(result)
    assert checks.table.loc[name, "status"] == "warn"
    better = follow(checks, name, data)
    assert sorted(parameter.split(":")) in [sorted(name.split(":")) for name in better.model.parameter_names]
    assert better.loglik > result.loglik + 8
    assert statuses(better)[name] != "warn"


def test_slopes_over_dates_get_a_call_that_runs():
    data = trial(Scenario(100, 5, slope_sd=5), 0)
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.visit.str[5:].astype(int), "W")
    checks = bo.check(bo.wald(bo.Model("pain ~ treatment + (1 | patient)", data, time="day")))
    assert follow(checks, "group_slopes", data).model.data["day_number"].tolist() == [0, 1, 2, 3, 4] * 100


def test_two_kinds_of_patient_are_found_by_nuts():
    data = trial(FAULTY["group_normality"], 0)
    checks = bo.check(nuts(bo.Model(FORMULA, data), 100))
    assert "two distinct kinds" in checks.table.loc["group_normality", "finding"]
    assert follow(checks, "group_normality", data).engine == "GEE"


@pytest.mark.parametrize("name", ["category_fit", "proportional_odds"])
def test_gee_finds_faults_of_the_mean(name):
    data = trial(FAULTY[name], 1)
    checks = bo.check(bo.gee(bo.Model(FORMULA, data)))
    assert checks.table.loc[name, "status"] == "warn"
    assert statuses(follow(checks, name, data))[name] != "warn"


@pytest.mark.parametrize(("patients", "correction"), [(40, "none"), (40, "auto"), (80, "mancl-derouen"), (80, "auto")])
def test_advice_keeps_a_gee_fits_correction(data, patients, correction):
    few = data[data["patient"].isin(data["patient"].unique()[:patients])]
    result = bo.gee(bo.Model("pain ~ treatment + (1 | patient)", few), correction=correction)
    assert follow(bo.check(result), "association", few).df == result.df
    assert eval(call := fit_call(result), {"bo": bo, "data": few}).df == result.df
    assert ("correction" in call) == (correction != "auto")


def test_gee_association_against_the_residuals_correlation(data):
    checks = bo.check(bo.gee(bo.Model("pain ~ treatment + (1 | patient)", data)))
    residuals = data.pain.cat.codes.groupby(data.treatment).transform(lambda y: (y - y.mean()) / y.std(ddof=0))
    expected = np.corrcoef(residuals.to_numpy().reshape(-1, 4).T)[np.triu_indices(4, 1)].mean()

    def correlations(checks):
        observed, _, working = map(float, re.findall(r"-?\d\.\d\d", checks.table.loc["association", "finding"]))
        return observed, working

    assert correlations(checks) == pytest.approx((expected, 0), abs=0.02)
    uniform = bo.check(follow(checks, "association", data))
    assert correlations(uniform) == pytest.approx((expected, expected), abs=0.06)
    assert uniform.table.loc["association", "status"] == "ok"


def test_dropout_after_bad_ratings_trips_no_model_check():
    warned = [statuses(bo.wald(bo.Model(FORMULA, trial(Scenario(400, 4, dropout=True), s)))) for s in range(20)]
    counts = (pd.DataFrame(warned) == "warn").sum()
    assert counts["dropout"] == 20
    # At 5%, five or more of 20 have a chance of 0.003.
    assert counts[CHECKS].max() <= 4


def test_a_missing_curve_is_found_and_added():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"body mass": rng.uniform(-2, 2, 600)})
    data["y"] = np.digitize(data["body mass"] ** 2 + rng.logistic(size=600), [0, 1.5, 3])
    better = follow(bo.check(bo.wald(bo.Model("y ~ `body mass`", data))), "category_fit", data)
    assert better.summary()["estimate"].iloc[-1] == pytest.approx(1, abs=0.25)


def test_advice_keeps_the_models_options_and_odd_names():
    data = trial(FAULTY["proportional_odds"], 2).rename(columns={"treatment": "trial arm", "patient": "patient's id"})
    formula = "pain ~ `trial arm` + visit + (1 | `patient's id`)"
    model = bo.Model(formula, data, link="probit", reference={"trial arm": "treatment"}, time="visit")
    better = follow(bo.check(bo.wald(model)), "proportional_odds", data).model
    assert better.link == "probit"
    assert "trial arm[control] at none|mild" in better.parameter_names


@pytest.mark.parametrize("engine", [nuts, lambda model: bo.wald(model, prior=True)])
def test_a_prior_against_the_data_warns_and_the_advice_loosens_it(data, engine):
    checks = bo.check(engine(bo.Model(FORMULA, data, priors={"treatment": "normal(1, 0.2)"})))
    assert "'treatment[treatment]', the prior pulls against the data" in checks.table.loc["prior_sensitivity", "advice"]
    assert statuses(follow(checks, "prior_sensitivity", data))["prior_sensitivity"] == "ok"


def test_a_short_run_warns_of_sampling(data):
    row = bo.check(nuts(bo.Model(FORMULA, data), 20)).table.loc["sampling"]
    assert row.status == "warn"
    assert "draws=" in row.advice


@pytest.mark.parametrize(
    ("formula", "options", "skipped"),
    [
        ("pain ~ treatment + visit", {}, ["dropout", "few_groups", "group_slopes", "group_normality"]),
        ("pain ~ (1 | patient)", {}, ["dropout", "proportional_odds", "group_slopes"]),
        ("any ~ treatment", {}, ["dropout", "few_groups", *CHECKS[:4]]),
        ("any ~ treatment + visit + (1 | patient)", {}, ["proportional_odds"]),
        ("pain ~ treatment + week + (1 + week | patient)", {}, ["group_slopes"]),
        ("pain ~ treatment + visit + (1 | patient) + (1 | site)", {}, []),
        (FORMULA, {"nominal": "~ treatment + visit"}, ["proportional_odds"]),
        (FORMULA, {"scale": "~ treatment", "link": "cloglog"}, []),
    ],
)
def test_checks_without_meaning_are_skipped(data, formula, options, skipped):
    data = data.assign(any=(data.pain > "none") * 1, week=data.visit.str[5:].astype(int), site=data.patient // 10)
    found = statuses(nuts(bo.Model(formula, data, **options), 100))
    assert list(found.index[found == "skipped"]) == skipped


def test_an_empty_level_is_named_and_leaves_the_other_checks_alone(data):
    levels = [*LEVELS[:2], "unused", *LEVELS[2:]]
    table = bo.check(nuts(bo.Model(FORMULA, data.astype({"pain": str}), levels=levels))).table
    assert "unused (0)" in table.loc["sparse_cells", "finding"]
    assert table.status[CHECKS[:4]].equals(statuses(nuts(bo.Model(FORMULA, data)))[CHECKS[:4]])


def test_printing_keeps_text_as_text_and_calls_whole():
    data = trial(FAULTY["proportional_odds"], 0).replace({"treatment": {"treatment": "<script>drug"}})
    checks = bo.check(bo.wald(bo.Model(FORMULA, data, reference={"treatment": "control"})))
    page, call = checks._repr_html_(), checks.table.loc["proportional_odds", "advice"].split("\n")[-1]
    assert "<script>" not in page
    assert "&lt;script&gt;drug" in page
    assert call in repr(checks)
    assert all(len(line) <= 110 for line in repr(checks).splitlines() if "bo." not in line)


def test_memory_does_not_grow_as_draws_by_rows():
    model, peaks = bo.Model(FORMULA, trial(Scenario(1000, 4), 0)), []
    for draws in (100, 1000):
        fit = nuts(model, draws)
        tracemalloc.start()
        bo.check(fit)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # One number for each further draw and row would take 115 MB.
    assert peaks[1] - peaks[0] < 10e6
