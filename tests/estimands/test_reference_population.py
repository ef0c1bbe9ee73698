"""Every subject at every planned visit, and nothing silently averaged over or held fixed."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from trials import trial, until_leaving

import bayes_ordinal as bo

POPULATION = {"target": "population"}


def with_dropout(data, rng, worst=0.5):
    return until_leaving(data, rng.random(len(data)) < np.where(data.y >= 2, worst, 0.05))


@pytest.fixture(scope="module")
def leaving():
    """The whole trial, and the rows that were seen."""
    rng, data = np.random.default_rng(1), trial(300, 4, sd=1.5)
    data = data.assign(x=rng.normal(size=len(data)) + data.y / 2, arm=data.patient % 2)
    data["day"] = 7 * data.week + rng.integers(-2, 3, len(data)) * (data.week > 0)
    return data, with_dropout(data, rng)


def same(first, second):
    assert_allclose(first[["estimate", "lower"]], second[["estimate", "lower"]], atol=1e-6)


def test_a_varying_predictor_keeps_the_latest_value(leaving):
    whole, seen = leaving
    result = bo.wald(bo.Model("y ~ treatment * week + x + age + (1 | patient)", seen.sample(frac=1, random_state=0)))
    by_hand = whole.assign(x=seen.x.reindex(whole.index).groupby(whole.patient).ffill())
    cells = ["treatment", "week"]
    same(bo.probabilities(result, by=cells, **POPULATION), bo.probabilities(result, by_hand, by=cells, **POPULATION))
    same(bo.contrast(result, "treatment", **POPULATION), bo.contrast(result, "treatment", by_hand, **POPULATION))
    table = bo.probabilities(result, at={"week": [3, 1], "treatment": ["drug", "control"]}, **POPULATION)
    assert table.week[::4].tolist() == [3, 3, 1, 1] and table.treatment[::4].tolist() == ["drug", "control"] * 2
    for place, week in enumerate([3, 1]):
        rows, at = by_hand[by_hand.week == week], {"treatment": ["drug", "control"]}
        same(table[8 * place : 8 * place + 8], bo.probabilities(result, rows, by=[], at=at, **POPULATION))


def test_blank_rows_give_their_own_values_and_change_nothing_else(leaving):
    whole, seen = leaving
    result = bo.wald(bo.Model("y ~ week + x + (1 | patient)", whole.assign(y=seen.y)))
    same(bo.probabilities(result, by="week", **POPULATION), bo.probabilities(result, whole, by="week", **POPULATION))


def test_the_last_visit_is_everyones_under_dropout_with_a_noise_column():
    rng, data = np.random.default_rng(2), trial(4000, 4, sd=2)
    seen = with_dropout(data.assign(noise=rng.normal(size=len(data))), rng)
    result = bo.wald(bo.Model("y ~ treatment + week + age + noise + (1 | patient)", seen))
    truth = bo.category_probabilities([-0.5, 1, 2.3], [-0.375, -1.075], sd=2).mean(axis=0)
    table = bo.probabilities(result, by="week", **POPULATION)[-4:]
    assert (abs(table.estimate - truth) < 4.5 * table.std_error).all()
    assert "all 4,000 patients at every week" in table.attrs["population"]


def test_actual_days_are_reported_at_the_planned_ones(leaving):
    whole, seen = leaving
    planned = whole.assign(day=7 * whole.week)
    result = bo.wald(bo.Model("y ~ treatment * sqrt(day) + age + (1 | patient)", seen, schedule=[0, 7, 14, 21]))
    expected = bo.contrast(result, "treatment", planned, **POPULATION)
    same(bo.contrast(result, "treatment", **POPULATION), expected)
    assert expected.day.unique().tolist() == [0, 7, 14, 21]
    # The day moves with the planned week, and is not carried forward from a subject's last visit.
    by_week = bo.wald(bo.Model(result.model.formula, seen, time="week"))
    assert_allclose(bo.contrast(by_week, "treatment", **POPULATION).estimate, expected.estimate, rtol=0.03)
    ready_made = seen.assign(root=np.sqrt(seen.day))
    by_day = bo.wald(
        bo.Model("y ~ treatment * root + age + (1 | patient)", ready_made, time="day", schedule=[0, 7, 14, 21])
    )
    assert_allclose(bo.contrast(by_day, "treatment", **POPULATION).estimate, expected.estimate, rtol=1e-3)


def test_a_ready_made_interaction_is_not_carried_forward(leaving):
    _, seen = leaving
    right = bo.wald(bo.Model("y ~ arm * week + (1 | patient)", seen))
    made = bo.wald(bo.Model("y ~ arm + week + slope + (1 | patient)", seen.assign(slope=seen.arm * seen.week)))
    assert_allclose(*(bo.probabilities(r, by=["arm", "week"], **POPULATION).estimate for r in (right, made)), atol=1e-4)


def test_subjects_count_equally_without_a_time_or_a_group_term(leaving):
    whole, seen = leaving
    result = bo.wald(bo.Model("y ~ treatment + age + (1 | patient)", seen))
    same(bo.probabilities(result, **POPULATION), bo.probabilities(result, whole, by=[], **POPULATION))
    result = bo.wald(bo.Model("y ~ week + age", seen, subject="patient"))
    same(bo.probabilities(result, **POPULATION), bo.probabilities(result, whole, by=[], **POPULATION))
    sites = seen.assign(c=(seen.patient**0.5).astype(int))
    result = bo.wald(bo.Model("y ~ treatment + age + (1 | c)", sites))
    same(bo.probabilities(result, **POPULATION), bo.probabilities(result, sites, by=[], **POPULATION))


def test_an_unknown_order_of_visits_is_asked_for_when_it_matters(leaving):
    _, seen = leaving
    data = seen.assign(visit=seen.week.map(dict(enumerate(order := ["north", "east", "south", "west"]))))
    result = bo.wald(bo.Model("y ~ visit + x + (1 | patient)", data))
    with pytest.raises(bo.InputError, match="schedule="):
        bo.probabilities(result, **POPULATION)
    ordered = bo.wald(bo.Model(result.model.formula, data, schedule=order))
    numbered = bo.wald(bo.Model("y ~ factor(week) + x + (1 | patient)", data))
    same(bo.probabilities(ordered, by="visit", **POPULATION), bo.probabilities(numbered, by="week", **POPULATION))


def test_an_effect_that_changes_with_time_is_never_averaged_unasked(leaving):
    _, seen = leaving
    result = bo.wald(bo.Model("y ~ treatment * week", seen))
    assert bo.contrast(result, "treatment", **POPULATION).week.unique().tolist() == [0, 1, 2, 3]
    averaged = bo.contrast(result, "treatment", by=[], **POPULATION)
    assert len(averaged) == 3 and "averaged over that" in repr(averaged)
    rng = np.random.default_rng(0)
    shuffled = seen.assign(moment=seen.day + rng.random(len(seen))).sample(frac=1, random_state=0)
    with pytest.raises(bo.InputError, match="time='moment'"):
        bo.contrast(
            bo.wald(bo.Model("y ~ treatment * moment + x + (1 | patient)", shuffled)), "treatment", **POPULATION
        )
    staggered = seen.assign(day=seen.day + 3 * seen.patient)
    table = bo.contrast(bo.wald(bo.Model("y ~ treatment * day + (1 | patient)", staggered)), "treatment", **POPULATION)
    assert table.day.nunique() == 3


@pytest.mark.parametrize("term", ["sqrt(day)", "sqrt(Week) + noise"])
def test_schizophrenia_is_answered_at_week_6(shared, term):
    data, rng = pd.read_csv(shared / "data" / "schizophrenia.csv"), np.random.default_rng(0)
    data = data.assign(day=(7 * data.Week + rng.integers(-2, 3, len(data))).clip(0), noise=rng.normal(size=len(data)))
    options = {"scale": "difference", "cumulative": "above", **POPULATION}
    table = bo.contrast(bo.wald(bo.Model(f"imps79o ~ TxDrug * {term} + (1 | id)", data)), "TxDrug", **options)
    assert len(table) == 4 * 3 and abs(table.estimate.iloc[-2] + 0.43) < 0.02


def test_a_subgroup_effect_that_the_model_forces_says_so(leaving):
    data = leaving[1].assign(sex=lambda d: np.where(d.patient % 3, "f", "m"))
    forced = bo.contrast(bo.wald(bo.Model("y ~ arm + sex + (1 | patient)", data)), "arm", by="sex", **POPULATION)
    (note,) = (note for note in forced.attrs["notes"] if "forces" in note)
    free = bo.contrast(bo.wald(bo.Model(note.split("fit ")[-1], data)), "arm", by="sex", **POPULATION)
    assert "forces" not in repr(free)


FUNCTIONS = {
    "square": lambda d: (d.age - d.age.mean()) ** 2,
    "rounded log": lambda d: np.log(d.age).round(3),
    "hinge": lambda d: (d.age - 50).clip(0),
    "wave": lambda d: np.sin(d.age / 5),
    "step": lambda d: d.age > 52,
    "bands": lambda d: pd.cut(d.age, [0, 45, 55, 120]).astype(str),
    "product": lambda d: d.age * d.arm,
    "by week": lambda d: np.sqrt(d.age) * d.week,
    "ratio": lambda d: d.weight / d.age,
}


def functions_of_age(data, column):
    data = data.assign(c=column)
    functions = bo.Model("y ~ age + c + arm + week + weight + (1 | patient)", data).spec.study.functions
    return [name for other in ((), ("arm",), ("week",), ("weight",)) for name in functions.of("age", *other)]


def patients(count, seed, whole):
    data = trial(count, 3, seed=seed)
    weight = np.random.default_rng([seed, 1]).normal(75, 10, count)[data.patient]
    return data.assign(arm=data.patient % 2, weight=weight, age=data.age.round() if whole else data.age)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("count", [80, 3000])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_of_any_shape_is_found(name, count, whole):
    data = patients(count, 0, whole)
    assert "c" in functions_of_age(data, FUNCTIONS[name](data))


@given(st.integers(0, 10**6), st.integers(12, 600), st.sampled_from([0, 0.9, 0.999]), st.booleans())
def test_a_correlated_column_is_no_function(seed, count, correlation, whole):
    data, rng = patients(count, seed, whole), np.random.default_rng([seed, 2])
    near = correlation * data.age + np.sqrt(1 - correlation**2) * rng.normal(0, 10, count)[data.patient]
    assert functions_of_age(data, near) == []
    assert functions_of_age(data, (near + rng.normal(0, 8, count)[data.patient]).rank(pct=True) > 0.6) == []


def test_a_variable_cannot_move_without_its_function():
    data = patients(200, 0, False).assign(c=FUNCTIONS["square"])
    result = bo.wald(bo.Model("y ~ age + c + arm + (1 | patient)", data))
    for call in (
        lambda: bo.contrast(result, "age", values=(50, 70), **POPULATION),
        lambda: bo.contrast(result, "age", target="conditional"),
        lambda: bo.contrast(result, "c", **POPULATION),
        lambda: bo.probabilities(result, at={"age": 70}, **POPULATION),
    ):
        with pytest.raises(bo.InputError, match="'c' is a function of age"):
            call()
    assert len(bo.contrast(result, "arm", **POPULATION)) == 3
    assert len(bo.probabilities(result, at={"age": 70, "c": 400}, **POPULATION)) == 4


def test_a_treatment_that_the_design_assigns_can_move():
    data = bo.crossover_trial(80).assign(y=np.random.default_rng(0).integers(3, size=160))
    result = bo.wald(bo.Model("y ~ treatment + period + sequence", data, subject="patient"))
    for name in ("treatment", "period"):
        table = bo.contrast(result, name, target="conditional", scale="link")
        assert_allclose(table.estimate, result.summary().estimate.filter(like=name).iloc[0])


@pytest.mark.parametrize(
    ("term", "scale", "patients"), [("abs(age)", None, 60), ("bs(age, df=3)", None, 59), ("age", "bs(age, df=3)", 59)]
)
def test_an_unrated_patient_beyond_the_fitted_ages_counts_unless_a_spline_ends_there(term, scale, patients):
    data = trial(60, 4).assign(age=lambda d: d.patient / 60 + 1)
    data["y"] = data.y.mask(data.patient == data.patient.max())
    model = bo.Model(f"y ~ week + {term} + (1 | patient)", data, levels=sorted(data.y.dropna().unique()), scale=scale)
    assert f"all {patients} patients" in " ".join(str(bo.probabilities(bo.wald(model), **POPULATION)).split())
