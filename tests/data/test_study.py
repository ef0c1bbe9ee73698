"""The study's shape: who is followed, the time, the planned visits, and what nobody leaves."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trials import trial

import bayes_ordinal as bo

DATA = trial(120, 4)
RNG = np.random.default_rng(5)
NOISE = RNG.normal(size=len(DATA))


def days(data, rng, spread=2):
    """The actual day of each visit after the first."""
    return 7 * data.week + rng.integers(-spread, spread + 1, len(data)) * (data.week > 0)


def shape(formula, data, **options):
    model = bo.Model(formula, data, **options)
    return model.subject, model.time, model.schedule


def test_time_is_found_beside_other_varying_columns():
    data = DATA.assign(noise=NOISE, flag=NOISE > 0, sleep_hours=NOISE**2, total_dose=DATA.week + RNG.random(len(DATA)))
    for other in ("noise", "flag", "sleep_hours", "total_dose", "noise + flag"):
        assert shape(f"y ~ {other} + treatment * week + (1 | patient)", data) == ("patient", "week", (0, 1, 2, 3))
    assert bo.Model("y ~ sleep_hours + (1 | patient)", data).time is None


@pytest.mark.parametrize("shuffle", [False, True])
def test_actual_days_give_their_visits(shuffle):
    data = trial(400, 4).assign(day=lambda d: days(d, RNG), noise=lambda d: RNG.normal(size=len(d)))
    data = data.sample(frac=0.8, random_state=1)
    model = bo.Model("y ~ treatment * sqrt(day) + noise + (1 | patient)", data if shuffle else data.sort_index())
    assert model.time == "day" and model.spec.study.schedule.is_planned
    np.testing.assert_allclose(model.schedule, [0, 7, 14, 21], atol=1)


def test_a_time_with_any_name_is_found_by_its_pattern():
    rising = DATA.assign(moment=DATA.week + RNG.random(len(DATA)) / 3, noise=NOISE)
    assert bo.Model("y ~ moment + noise + (1 | patient)", rising).time == "moment"
    leaving = DATA[DATA.week <= DATA.patient % 5].rename(columns={"week": "moment"})
    assert bo.Model("y ~ moment + (1 | patient)", leaving).time == "moment"
    labelled = DATA.assign(moment=DATA.week.map({0: "baseline", 1: "week 2", 2: "week 6", 3: "month 3"}))
    assert shape("y ~ moment + (1 | patient)", labelled)[1:] == ("moment", ("baseline", "week 2", "week 6", "month 3"))


def test_items_and_conditions_are_no_time():
    for name in ("item", "dose", "condition"):
        data = DATA[DATA.week <= DATA.patient % 5].rename(columns={"week": name})
        model = bo.Model(f"y ~ factor({name}) + (1 | patient)", data)
        assert model.time is None and model.schedule is None and "Time:       none" in repr(model)


def test_the_subject_is_followed_through_time():
    data = DATA.assign(site=DATA.patient // 10, number=DATA.patient % 10, rater=RNG.integers(200, size=len(DATA)))
    assert shape("y ~ week + (1 | site/number)", data)[0] == "site:number"
    assert shape("y ~ week + (1 | site/number)", data, subject="number")[0] == "site:number"
    assert shape("y ~ week + (1 | rater) + (1 | patient)", data)[0] == "patient"
    assert shape("y ~ week + (1 | patient) + (1 | patient:week)", data)[:2] == ("patient", "week")
    assert shape("y ~ treatment + (1 | site/week)", data, time="week")[:2] == (None, "week")
    assert shape("y ~ week", data)[:2] == (None, "week")
    assert shape("y ~ week + (1 | site)", data, subject="patient")[:2] == ("patient", "week")
    assert "patient (by default" in repr(bo.Model("y ~ week + (1 | patient)", data))


def test_rare_times_are_no_visits_but_the_last_of_heavy_dropout_is():
    extra = DATA[(DATA.week == 1) & (DATA.patient < 3)]
    data = pd.concat([DATA, extra.assign(week=1.5), extra.assign(week=9)])
    assert shape("y ~ week + (1 | patient)", data)[2] == (0, 1, 2, 3)
    halving = DATA[DATA.patient < 120 / 2**DATA.week]
    assert shape("y ~ week + (1 | patient)", halving)[2] == (0, 1, 2, 3)


def test_a_schedule_orders_labels_and_is_checked():
    data = DATA.assign(stage=DATA.week.map(dict(enumerate(["intake", "acute", "stable", "home"]))))
    order = ["intake", "acute", "stable", "home"]
    model = bo.Model("y ~ stage + (1 | patient)", data, schedule=order)
    assert (model.time, model.schedule) == ("stage", tuple(order))
    assert model.parameter_names[3:6] == ["stage[acute]", "stage[stable]", "stage[home]"]
    assert "in no known order" in repr(bo.Model("y ~ stage + (1 | patient)", data, time="stage"))
    for formula, options, message in [
        ("y ~ stage", {"time": "stage", "schedule": ["intake", "acut"]}, "Did you mean 'acute'"),
        ("y ~ week", {"schedule": [0, 2, 1]}, "from first to last"),
        ("y ~ week", {"schedule": ["a", "b"]}, "takes numbers"),
        ("y ~ week", {"schedule": 3}, "takes the planned values"),
        ("y ~ week", {"schedule": [100, 200, 300]}, "in the units of 'week'"),
        ("y ~ factor(week)", {"schedule": [0, 1, 2.5]}, "nobody is rated"),
        ("y ~ treatment", {"schedule": [0, 1]}, "time="),
        ("y ~ week", {"subject": "y"}, "the outcome"),
        ("y ~ week", {"subject": "patiant"}, "Did you mean"),
        ("y ~ week", {"absorbing": [7]}, "absorbing="),
        ("y ~ week", {"absorbing": [3]}, "someone has in the rows"),
    ]:
        with pytest.raises(bo.InputError, match=message):
            bo.Model(f"{formula} + (1 | patient)", data, **options)


def daily(patients, days=28, seed=0):
    """A Markov chain on home, ward, ventilated and dead, with death carried forward."""
    rng = np.random.default_rng(seed)
    steps = np.array([[0.96, 0.035, 0.004, 0.001], [0.1, 0.86, 0.033, 0.007], [0.01, 0.1, 0.85, 0.04], [0, 0, 0, 1]])
    states = [rng.integers(1, 3, patients)]
    for _ in range(days):
        states.append((rng.random((patients, 1)) > steps[states[-1]].cumsum(axis=1)[:, :-1]).sum(axis=1))
    patient, day = np.divmod(np.arange(patients * days), days)
    table = np.column_stack(states)
    return pd.DataFrame(
        {"id": patient, "day": day + 1, "arm": patient % 2, "y": table[patient, day + 1], "x": table[patient, day]}
    )


@pytest.mark.parametrize("carried", [True, False])
@pytest.mark.parametrize("levels", [[0, 1, 2, 3], [3, 2, 1, 0]])
def test_death_is_recognised(carried, levels):
    data = daily(200)
    data = data if carried else data[data.x < 3]
    assert bo.Model("y ~ arm + day + (1 | id)", data, levels=levels).absorbing == (3,)
    assert bo.Model("y ~ arm + day + (1 | id)", data, levels=levels, absorbing=[]).absorbing == ()


def test_population_effects_are_refused_where_a_level_absorbs():
    data = daily(200).query("x < 3")
    for engine in (bo.wald, bo.gee):
        result = engine(bo.Model("y ~ arm + day + (1 | id)", data))
        for call in (bo.probabilities, lambda *a, **k: bo.contrast(*a, "arm", **k)):
            with pytest.raises(bo.InputError, match=r"y ~ previous\(y\) \+ arm \+ day with absorbing=\[3\]"):
                call(result, target="population", at={"day": 28})
    assert len(bo.contrast(bo.wald(result.model), "arm", target="conditional")) == 3
    assert len(bo.probabilities(bo.wald(bo.Model(result.model.formula, data, absorbing=[])), target="population")) == 4


@given(st.integers(0, 10**6), st.integers(15, 200), st.integers(2, 8), st.floats(0.5, 4), st.floats(0, 3))
def test_patients_who_happen_to_stay_well_are_not_absorbed(seed, patients, visits, sd, trend):
    rng = np.random.default_rng(seed)
    patient, week = np.divmod(np.arange(patients * visits), visits)
    latent = sd * rng.normal(size=patients)[patient] - trend * week / visits + rng.logistic(size=len(week))
    data = pd.DataFrame({"patient": patient, "week": week, "y": np.searchsorted([-1.5, 0, 1.5], latent)})
    data["other"] = np.searchsorted([-1.5, 0, 1.5], latent + rng.normal(size=len(week)))
    gone = (rng.random(len(data)) < np.where(data.y == 3, 0.4, 0.05)).astype(int)
    data = data[pd.Series(gone).groupby(patient).cumsum() - gone == 0]
    study = bo.Model("y ~ week + other + (1 | patient)", data, levels=range(4)).spec.study
    assert (study.absorbing, study.lagged) == ((), ())


@pytest.mark.parametrize(
    ("formula", "shuffle"),
    [
        ("y ~ factor(x) + arm + day + (1 | id)", True),
        ("y ~ ill + arm + day + (1 | id)", True),
        ("y ~ word + arm + (1 | id)", False),
        ("y ~ x + arm + day", False),
        ("y ~ y_prev + arm + day", True),
    ],
)
def test_an_earlier_rating_is_recognised_in_any_coding(formula, shuffle):
    data = daily(60).query("y < 3")
    data = data.assign(ill=data.x > 0, word=data.x.map({0: "home", 1: "ward", 2: "icu"}), y_prev=data.x)
    study = bo.Model(formula, data.sample(frac=1, random_state=1) if shuffle else data).spec.study
    assert len(study.lagged) == 1 and study.lagged[0] in formula.split("+")[0]


def test_one_step_is_given_only_when_it_is_asked_for():
    result = bo.wald(bo.Model("y ~ factor(x) + arm + day", daily(200).query("y < 3")))
    with pytest.raises(bo.InputError, match=r"holds an earlier rating.* y ~ previous\(y\) \+ arm \+ day,"):
        bo.probabilities(result, target="population", at={"day": 28})
    assert "one step" in repr(bo.probabilities(result, target="population", by="x"))


def test_a_name_alone_is_no_earlier_rating_where_nobody_is_rated_twice():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({name: rng.integers(0, 3, 200) for name in ("y", "previous")})
    assert bo.Model("y ~ previous", data, levels=range(3)).spec.study.lagged == ()


def test_the_bundled_data_have_plain_histories():
    for formula, name in [
        ("pain ~ treatment + visit + (1 | patient)", "pain"),
        ("rating ~ treat + period + carry + (1 | subject)", "inhaler"),
    ]:
        study = bo.Model(formula, bo.datasets.load(name)).spec.study
        assert study.is_followed and not study.absorbing and not study.lagged


def test_real_trials(shared):
    def read(name):
        return pd.read_csv(shared / "data" / f"{name}.csv")

    assert shape("imps79o ~ TxDrug * sqrt(Week) + (1 | id)", read("schizophrenia")) == ("id", "Week", (0, 1, 3, 6))
    assert bo.Model("state ~ years + (1 | PTNUM)", read("cav")).absorbing == (4,)
    for formula, name in [
        ("imps79o ~ TxDrug * SqrtWeek + (1 | id)", "schizophrenia"),
        ("y ~ time + trt + factor(baseline) + (1 | id)", "arthritis"),
        ("y ~ time * sec + (1 | id)", "housing"),
        ("resp ~ time * group1 + (1 | subject)", "shoulder"),
    ]:
        study = bo.Model(formula, read(name)).spec.study
        assert study.is_followed and not study.absorbing and not study.lagged


def test_a_saved_fit_keeps_its_study(tmp_path):
    dates = pd.to_datetime(["2026-01-05", "2026-02-02", "2026-03-02", "2026-03-30"])
    options = {"subject": "patient", "time": "date", "schedule": dates[[0, 3]], "absorbing": []}
    model = bo.Model("y ~ treatment + (1 | patient)", DATA.assign(date=dates[DATA.week]), **options)
    model.fit(seed=1, progress=False).save(tmp_path / "fit.nc")
    loaded = bo.load(tmp_path / "fit.nc").model
    assert repr(loaded) == repr(model) and loaded.schedule == (dates[0], dates[3])


def test_windows_are_found_despite_extra_and_missed_ratings():
    data = trial(300, 10).assign(day=lambda d: 7 * d.week + days(d, RNG))
    extra = data.sample(30, random_state=0).assign(day=RNG.integers(1, 120, 30))
    for rows in (pd.concat([data, extra]), data.sample(frac=0.7, random_state=0)):
        np.testing.assert_allclose(bo.Model("y ~ day + (1 | patient)", rows).schedule, 14 * np.arange(10), atol=1)
    irregular = bo.Model("y ~ day + (1 | patient)", DATA.assign(day=RNG.uniform(0, 100, len(DATA))))
    assert irregular.spec.study.schedule.kind == "irregular" and len(irregular.schedule) == 4
    lasting = bo.Model("y ~ (1 | patient)", data.assign(day=pd.to_timedelta(data.day, "D")), time="day")
    assert len(lasting.schedule) == 10


def test_visits_outweigh_a_name_a_day_and_a_date():
    data = DATA.assign(moment=DATA.week, time=RNG.uniform(8, 18, len(DATA)), day=days(DATA, RNG, 4))
    data = data.assign(date=pd.Timestamp("2026-01-01") + pd.to_timedelta(data.day + 3 * data.patient, "D"))
    assert bo.Model("y ~ time + moment + (1 | patient)", data).spec.study.occasion == "moment"
    assert bo.Model("y ~ day + moment + (1 | patient)", data).time == "moment"
    assert bo.Model("y ~ day + factor(week) + (1 | patient)", data).time == "week"
    assert bo.Model("y ~ week + (1 | patient)", data, time="date").time == "week"
    assert bo.Model("y ~ factor(week) + (1 | patient)", data, time="day").spec.study.timed == ["day", "week"]


def test_death_is_recognised_at_three_visits_and_without_a_time():
    data = daily(400)
    assert bo.Model("y ~ factor(day) + (1 | id)", data[data.day.isin([7, 14, 28])]).absorbing == (3,)
    for rows in (data, data[data.x < 3]):
        assert bo.Model("y ~ arm + (1 | id)", rows).absorbing == (3,)
    assert bo.Model("y ~ treatment + (1 | patient)", trial(600, 6).sort_values(["patient", "y"])).absorbing == ()
    last = bo.wald(bo.Model("y ~ arm", data[data.day == 28], absorbing=[3]))
    assert bo.probabilities(last, target="population").estimate.iloc[-1] == pytest.approx(0.2, abs=0.1)


def test_gee_is_robust_to_a_subject_without_a_group_term():
    named, grouped = bo.Model("y ~ treatment", DATA, subject="patient"), bo.Model("y ~ treatment + (1 | patient)", DATA)
    np.testing.assert_allclose(bo.gee(named).cov, bo.gee(grouped).cov)
