"""The checks that need no fit."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_ordinal as bo
from validation.checks import FORMULA, Scenario, trial


def row(name, data, formula=FORMULA, **options):
    return bo.check(bo.Model(formula, data, **options)).table.loc[name]


@pytest.fixture(scope="module")
def data():
    return trial(Scenario(120, 4), 0)


@pytest.fixture(scope="module")
def leaving():
    return trial(Scenario(300, 4, dropout=True), 0)


def test_clean_data_pass(data):
    assert bo.check(bo.Model(FORMULA, data)).ok


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_rows_left_out_are_counted_by_reason(data, missing):
    data = data.astype({"treatment": object, "patient": object})
    data.loc[[0, 1, 2], "treatment"], data.loc[[9, 10], "patient"] = missing, missing
    found = row("rows", data)
    assert found.status == "warn"
    assert "5 left out (3 with missing treatment, 2 with missing patient)" in found.finding


@pytest.mark.parametrize("options", [{}, {"time": "visit"}])
def test_a_visit_rated_twice(data, options):
    data = pd.concat([data, data.iloc[[0, 1, 50]]])
    found = row("rows", data, **options)
    assert "duplicate rows 3, patient ids affected 2" in found.finding
    assert len(eval(found.advice.split("\n")[-1])) == 6


@pytest.mark.parametrize("options", [{}, {"time": "visit"}])
@pytest.mark.parametrize("reused", [1, 60])
def test_ids_reused_between_arms(data, options, reused):
    data = data.assign(patient=data.patient.where(data.patient >= 2 * reused, data.patient // 2))
    found = row("rows", data, **options)
    assert f"{reused} patient ids seem reused" in found.finding
    assert len(eval(found.advice.split("\n")[-1]).spec.groupings[0].labels) == 120


def test_designs_that_repeat_on_purpose_pass():
    both = trial(Scenario(60, 8), 0)
    both = both.assign(treatment=np.tile(np.repeat(["a", "b"], 4), 60), visit=np.tile(range(4), 120))
    assert row("rows", both).status == "ok"
    assert row("rows", both, "pain ~ visit + (1 | patient) + (1 | treatment)", time="visit").status == "ok"
    assert row("rows", bo.datasets.load("wine"), "rating ~ temp + contact + (1 | judge)").status == "ok"
    assert row("rows", bo.datasets.load("inhaler"), "rating ~ treat + period + (1 | subject)").status == "ok"


def test_dropout_is_the_same_with_and_without_blank_rows(leaving):
    blank = trial(Scenario(300, 4), 0).drop(columns="pain").merge(leaving, how="left")
    found, visits = row("dropout", leaving), leaving.groupby(["treatment", "patient"]).size()
    assert found.equals(row("dropout", blank))
    assert row("rows", blank).status == "ok"
    assert f"{1200 - len(leaving)} of 1,200 visits" in found.finding
    assert (
        f"control: {1 - visits['control'].mean() / 4:.0%} missed, {(visits['control'] < 4).mean():.0%} left"
        in found.finding
    )
    assert "more common after a high one" in found.finding
    assert "GEE" in found.advice


def test_the_trend_in_leaving_is_mantels(leaving):
    two = leaving[leaving.visit <= "week 2"]
    first = two[two.visit == "week 0"]
    r = stats.pearsonr(first.pain.cat.codes, ~first.patient.isin(two.patient[two.visit == "week 2"])).statistic
    z = re.search(r"z = (\S+),", row("dropout", two, "pain ~ visit + (1 | patient)").finding)[1]
    assert float(z) == pytest.approx(r * np.sqrt(299), abs=0.051)


def test_a_few_visits_missed_at_random_pass(data):
    assert row("dropout", data.sample(frac=0.95, random_state=0)).status == "ok"


def test_group_weights_count_as_patients(leaving):
    repeated = pd.concat([leaving, leaving.assign(patient=leaving.patient + 1000)])
    for name in ("dropout", "few_groups", "sparse_cells"):
        assert row(name, leaving.assign(n=2), group_weights="n").equals(row(name, repeated))


def test_separation_and_its_empty_cells(data):
    data = data.assign(pain=data.pain.where(data.treatment == "control", "none"))
    assert "'treatment[treatment]'" in row("separation", data).finding
    assert "3 empty: level 'mild' where treatment = treatment" in row("sparse_cells", data).finding


@pytest.mark.parametrize(("patients", "status"), [(9, "warn"), (10, "ok")])
def test_few_groups(data, patients, status):
    assert row("few_groups", data[data.patient < patients]).status == status


def test_groups_of_one_rating_do_not_count(data):
    assert row("few_groups", data[data.visit == "week 0"], "pain ~ (1 | patient)").status == "warn"


@pytest.mark.parametrize("size", [1, 2])
def test_no_patient_id_is_given_away(leaving, size):
    data = pd.concat([leaving, leaving[:2]])
    data = data.assign(patient="secret" + (data.patient // size).astype(str))
    checks = bo.check(bo.wald(bo.Model(FORMULA, data.set_index(data.patient.rename(None)), time="visit")))
    assert checks.table.loc["rows", "status"] == "warn"
    assert "secret" not in repr(checks) + checks._repr_html_()


def test_a_thin_level_keeps_its_apostrophe():
    data = pd.DataFrame({"y": ["none"] * 9 + ["can't bear it"] * 2})
    table = bo.check(bo.Model("y ~ 1", data, levels=["none", "can't bear it"])).table
    assert "empty: can't bear it (2)." in table.loc["sparse_cells", "finding"]
