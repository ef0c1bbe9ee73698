"""The checks in each shape of study: what they say, and that every call in their advice runs."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bayes_ordinal as bo
from bayes_ordinal.checks.model.scores import scores_of
from validation.checks import CHECKS, design_statuses, varying_effect
from validation.designs import DESIGNS

pytestmark = pytest.mark.filterwarnings("error", "ignore::bayes_ordinal.FitWarning")

TRIAL, LEAVING = DESIGNS["fixed visits"], DESIGNS["fixed visits, dropout"]
CROSSED, WEDGE = DESIGNS["people crossed with items"], DESIGNS["stepped wedge"]
NO_FITS = SimpleNamespace(
    Model=bo.Model, wald=lambda model, prior=False: model, gee=bo.gee, probabilities=bo.probabilities
)
UNSORTABLE = {0: "start", 2: "early", 4: "middle", 6: "late"}


def simulated(design, fault=None):
    return design.simulate(np.random.default_rng(1), fault).seen


def smaller(data):
    """Crossed effects are slow to fit, so take fewer of them."""
    return data.query("person < 20 and item < 12") if "condition" in data else data


def table(formula, data, **options):
    return bo.check(bo.wald(bo.Model(formula, data, **options))).table


def row(name, formula, data, **options):
    return bo.check(bo.Model(formula, data, **options)).table.loc[name]


def advised_model(advice, data):
    return eval(advice.split("\n")[-1], {"bo": NO_FITS, "data": data})


def faults_of(design):
    """By name of the check that each should trip: a fault, and a change to the rows."""
    subject = next(iter(design.sds))

    def by_cut(rows, rng):
        return np.outer(rows[design.variable] == rows[design.variable].max(), [-1.5, 0, 1.5])

    def two_kinds(rows, rng):
        return np.array([-3, -3, 3, 3])[rows[subject] % 4]

    faults = {
        "proportional_odds": (by_cut, lambda data: data),
        "group_normality": (two_kinds, lambda data: data),
        "few_groups": (None, lambda data: data[data[subject] < 8]),
        "rows": (None, lambda data: pd.concat([data, data[:3]])),
        "reused ids": (None, lambda data: data.assign(**{subject: data[subject] // 2})),
        "separation": (
            None,
            lambda data: data.assign(y=data.y.where(data[design.variable] == data[design.variable].max(), 1)),
        ),
    }
    if design in (CROSSED, WEDGE):
        faults["group_slopes"] = (varying_effect(design.variable, subject, 4), lambda data: data)
    elif design.time not in (None, "period"):
        faults["group_slopes"] = (varying_effect(design.time, subject, 8), lambda data: data)
    return faults


@pytest.mark.parametrize("design", DESIGNS.values(), ids=list(DESIGNS))
def test_every_call_that_advice_gives_runs(design):
    """Every Model is built. Of the Wald fits, only the first that each check advises is run."""
    called, ran = set(), set()
    for fault_name, (fault, change) in faults_of(design).items():
        data = change(smaller(simulated(design, fault)))
        model = bo.Model(design.formula, data)
        fit = bo.wald(model, prior=fault_name in ("few_groups", "separation"))
        results = [fit, bo.gee(model)] if fault_name == "proportional_odds" and design is not CROSSED else [fit]
        for name, advice in (pair for result in results for pair in bo.check(result).table["advice"].items()):
            words, *calls = advice.split("\n")
            for call in [*re.findall(r"bo\.\w+\([^()]*\)", words), *calls]:
                called.add(name)
                kind = (name, call.partition("(")[0])
                package = NO_FITS if kind in ran else bo
                ran.add(kind)
                assert eval(call, {"bo": package, "data": data, "model": model, "fit": fit}) is not None
    assert {"proportional_odds", "category_fit"} <= called
    assert ("group_slopes" in called) >= ("group_slopes" in faults_of(design))
    assert ("dropout" in called) >= design.dropout
    assert ("rows" in called) == ("site" not in design.sds)


@pytest.mark.parametrize("design", DESIGNS.values(), ids=list(DESIGNS))
def test_sound_data_pass_in_words_that_fit_the_study(design):
    found = table(design.formula, simulated(design))
    assert (found.status[["rows", "sparse_cells", "separation"]] == "ok").all()
    is_followed = "patient" in design.sds
    assert found.status["dropout"] == ("warn" if design.dropout else "ok" if is_followed else "skipped")
    if not is_followed:
        assert not re.search(r"patient|visit|earlier|left before", " ".join([*found.finding, *found.advice]))


def test_dropout_beside_a_time_varying_column_trips_no_model_check():
    counts = (design_statuses(DESIGNS["time-varying covariate, dropout"], 20) == "warn").sum()
    # At 5%, six or more of 20 have a chance of 0.0003.
    assert counts["dropout"] == 20 and counts[CHECKS[:4]].max() <= 5


def test_a_large_trial_with_dropout_and_a_noise_column_fits_its_categories():
    rng, p = np.random.default_rng(0), []
    for _ in range(3):
        parts = [LEAVING.simulate(rng).seen.eval(f"patient = patient + {150 * part}") for part in range(27)]
        data = pd.concat(parts).assign(noise=lambda rows: rng.normal(size=len(rows)))
        finding = table("y ~ arm * week + noise + (1 | patient)", data).finding["category_fit"]
        p.append(float(re.search(r"\(p . ([\d.]+)", finding)[1]))
    assert max(p) > 0.05


@pytest.mark.parametrize("schedule", [None, [0, 1, 3, 6]])
def test_rare_weeks_are_no_planned_visits(shared, schedule):
    data = pd.read_csv(shared / "data" / "schizophrenia.csv")
    nearest = data.Week.map({0: 0, 1: 1, 2: 1, 3: 3, 4: 3, 5: 6, 6: 6})
    missed = 4 * data.id.nunique() - len(data.groupby(["id", nearest]))
    found = row("dropout", "imps79o ~ TxDrug * sqrt(Week) + (1 | id)", data, schedule=schedule)
    assert f"{missed} of 1,748 visits" in found.finding and 0.07 < missed / 1748 < 0.12


def test_actual_days_count_for_their_planned_visits():
    design = DESIGNS["actual days, dropout"]
    data = simulated(design)
    by_plan = row("dropout", "y ~ arm * planned_day + (1 | patient)", data, time="planned_day")
    assert row("dropout", design.formula, data).finding == by_plan.finding.replace("planned_day", "day")
    result = bo.wald(bo.Model(design.formula, data, schedule=[0, 14, 28, 42]))
    checked = bo.predictive_check(result, by="day", replicates=50)
    assert checked.groupby("day", observed=True)["n"].first().to_dict() == data.planned_day.value_counts().to_dict()
    assert set(checked["patients"]) == {"same", "followed"}
    assert "day near 14" in scores_of(result).cells.labels
    complete = bo.wald(bo.Model(design.formula, simulated(DESIGNS["actual days"])))
    assert set(bo.predictive_check(complete, replicates=50)["patients"]) == {"same", "new"}


def test_irregular_times_ask_for_the_schedule():
    data = simulated(LEAVING)
    data = data.assign(week=data.week + np.random.default_rng(0).uniform(0, 40, 150)[data.patient])
    found = row("dropout", LEAVING.formula, data)
    assert found.status == "skipped" and "schedule=" in found.advice


def test_an_unknown_order_of_visits_is_asked_for_only_where_it_matters():
    formula = "y ~ arm * visit + (1 | patient)"
    data, complete = (rows.assign(visit=rows.week.map(UNSORTABLE)) for rows in map(simulated, (LEAVING, TRIAL)))
    result = bo.wald(bo.Model(formula, data))
    assert bo.check(result).table.advice[["dropout", *CHECKS[:4]]].str.contains("schedule=").all()
    for function in (bo.predictive_check, bo.plot.residuals, bo.plot.reliability, bo.plot.per_cut):
        with pytest.raises(bo.InputError, match="schedule="):
            function(result)
    assert not table(formula, complete).advice.str.contains("schedule=").any()
    ordered = table(formula, data, schedule=list(UNSORTABLE.values()))
    assert ordered.finding["dropout"] == row("dropout", LEAVING.formula, data).finding.replace(
        "last week", "last visit"
    )
    assert (ordered.status[CHECKS[:4]] != "skipped").all()


def daily_states(rng):
    """Three living states and death, with the previous day's."""
    y = np.ones((200, 15), int)
    for day in range(1, 15):
        y[:, day] = np.where((y[:, day - 1] == 4) | (rng.random(200) < 0.02), 4, rng.integers(1, 4, 200))
    patient, day = np.indices((200, 14)).reshape(2, -1)
    return pd.DataFrame({"patient": patient, "day": day + 1, "y": y[:, 1:].ravel(), "state": y[:, :-1].ravel()})


@pytest.mark.parametrize(
    ("formula", "stops", "options", "cause"),
    [
        ("y ~ day + (1 | patient)", True, {}, "Nobody leaves 4"),
        ("y ~ day + (1 | patient)", False, {}, "Nobody leaves 4"),
        ("y ~ day + state + (1 | patient)", False, {"absorbing": []}, "state holds an earlier rating"),
        ("y ~ day + state", True, {"subject": "patient"}, "state holds an earlier rating"),
    ],
)
def test_death_and_a_lagged_rating_warn_without_recommending_this_model(formula, stops, options, cause):
    data = daily_states(np.random.default_rng(0))
    found = row("dropout", formula, data[data.state < 4] if stops else data, **options)
    assert found.status == "warn" and cause in found.finding
    assert "previous(y)" in found.advice and "bo.probabilities" not in found.advice


def test_a_subject_needs_no_group_term():
    data = simulated(LEAVING)
    found = row("dropout", "y ~ arm * week", data, subject="patient")
    assert found.finding == row("dropout", LEAVING.formula, data).finding
    assert advised_model(found.advice, data).formula == LEAVING.formula


def test_the_subject_need_not_be_the_largest_grouping():
    data = simulated(LEAVING).assign(rater=lambda rows: np.random.default_rng(0).integers(400, size=len(rows)))
    found = bo.check(bo.Model(f"{LEAVING.formula} + (1 | rater)", data)).table
    assert found.finding["dropout"] == row("dropout", LEAVING.formula, data).finding
    assert found.status["rows"] == "ok"


def test_nobody_leaves_a_questionnaire():
    design = DESIGNS["questionnaire"]
    data = simulated(design).sample(frac=0.8, random_state=0)
    result = bo.wald(bo.Model(design.formula, data))
    assert bo.check(result).table.status["dropout"] == "skipped"
    assert not re.search("dropout|patients:", repr(bo.predictive_check(result, replicates=50)))


@pytest.mark.parametrize("name", ["site", "unit"])
@pytest.mark.parametrize("options", [{}, {"time": "period"}])
def test_a_stepped_wedge_has_no_duplicates(name, options):
    data = simulated(WEDGE).rename(columns={"site": name})
    assert row("rows", WEDGE.formula.replace("site", name), data, **options).status == "ok"


def test_a_table_pasted_twice_is_no_design():
    assert "duplicate rows 600" in row("rows", TRIAL.formula, pd.concat([simulated(TRIAL)] * 2)).finding


def test_only_sites_that_hold_both_arms_may_become_fixed():
    items = simulated(CROSSED).assign(long=lambda rows: rows.person // 2 % 2)
    wedge, whole = simulated(WEDGE).query("site < 8"), DESIGNS["8 sites randomised whole"]
    for formula, data in [
        ("y ~ condition * long + (1 | person) + (1 + condition * long | item)", items),
        (CROSSED.formula, items.query("item < 8")),
        (whole.formula, simulated(whole)),
    ]:
        found = row("few_groups", formula, data)
        assert found.status == "warn" and "fixed" not in found.advice
    assert advised_model(row("few_groups", WEDGE.formula, wedge).advice, wedge).formula.endswith("+ factor(site)")


@pytest.mark.parametrize("group", ["person", "item"])
def test_an_effect_that_varies_by_person_or_by_item_is_found(group):
    data = simulated(CROSSED, varying_effect("condition", group, 1.5))
    better = advised_model(table(CROSSED.formula, data).advice["group_slopes"], data)
    assert f"sd(condition[primed] | {group})" in better.parameter_names


def test_a_slope_with_an_sd_of_1_is_found_in_48_people():
    rng, fault = np.random.default_rng(0), varying_effect("condition", "person", 1)
    found = [table("y ~ condition + (1 | person)", CROSSED.simulate(rng, fault).seen) for _ in range(10)]
    assert sum(one.status["group_slopes"] == "warn" for one in found) >= 8


def test_false_alarms_are_held_over_all_the_slopes_that_are_tried():
    rng, warned = np.random.default_rng(0), 0
    for _ in range(20):
        data = TRIAL.simulate(rng).seen.assign(**{f"x{n}": rng.normal(size=600) for n in range(15)})
        found = table(f"{TRIAL.formula} + {' + '.join(data.columns[-15:])}", data).loc["group_slopes"]
        assert "16 slopes" in found.finding
        warned += found.status == "warn"
    # One by one, they would warn in 11 of 20.
    assert warned <= 5


@pytest.mark.parametrize(
    ("formula", "pattern", "term"),
    [
        ("y ~ condition + x + (1 | person)", "x", "(1 + x | person)"),
        ("y ~ condition + log(size) + (1 | person)", "log(size)", "(1 + log(size) | person)"),
        ("y ~ a * b + (1 | person)", "(2 * a - 1) * (2 * b - 1)", "(1 + a * b | person)"),
        ("y ~ factor(third) + (1 | person)", "2 * (third == 1) - 2 / 3", "(1 + factor(third) | person)"),
    ],
)
def test_any_kind_of_predictor_gets_its_slope(formula, pattern, term):
    def with_columns(rows):
        x = np.random.default_rng(0).normal(size=len(rows))
        return rows.assign(x=x, size=np.exp(x), a=rows["item"] % 2, b=rows["item"] // 16, third=rows["item"] % 3)

    def fault(rows, rng):
        return rng.normal(size=48)[rows.person] * with_columns(rows).eval(pattern, engine="python").to_numpy(float)

    data = with_columns(simulated(CROSSED, fault))
    assert term in advised_model(table(formula, data).advice["group_slopes"], data).formula


def test_sites_that_differ_by_period_get_an_intercept_for_each():
    data = simulated(WEDGE, lambda rows, rng: rng.normal(0, 1.5, (12, 8))[rows.site, rows.period])
    better = advised_model(table(WEDGE.formula, data).advice["group_slopes"], data)
    assert better.formula.endswith("(1 | site) + (1 | site:period)")


def test_an_arm_whose_effect_varies_by_site_is_found_around_the_patients():
    def fault(rows, rng):
        return varying_effect("arm", "site", 5)(rows.assign(site=rows.patient // 10), rng)

    data = simulated(TRIAL, fault).assign(site=lambda rows: rows.patient // 10)
    assert "(1 + arm | site)" in table("y ~ arm * week + (1 | site/patient)", data).advice["group_slopes"]
