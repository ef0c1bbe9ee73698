"""Probabilities and contrasts of fitted results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from trials import arm, normal_by_patient, trial

import bayes_ordinal as bo
from bayes_ordinal.estimands import targets
from bayes_ordinal.estimands.averaging import averager as averaging

NUMBERS = ["estimate", "std_error", "lower", "upper"]
PAIN = "pain ~ treatment * visit + (1 | patient)"


@pytest.fixture(scope="module")
def pain():
    return bo.datasets.load("pain")


@pytest.fixture(scope="module")
def fit(pain):
    return bo.Model(PAIN, pain).fit(seed=1, progress=False)


@pytest.fixture(scope="module")
def wald(fit):
    return bo.wald(fit.model)


def simulated(patients):
    """Four visits; the arm raises the latent score by 1."""
    options = {"columns": {"arm": arm, "age": normal_by_patient}, "shift": lambda d, rng: 1.5 * d.age}
    return trial(patients, 4, sd=1.5, effect=1, trend=0, cuts=(-1, 0.5, 2), **options).drop(columns="treatment")


def test_a_table_is_tidy_and_says_what_it_is(fit):
    table = bo.probabilities(fit, by=["treatment", "visit"], target="population")
    assert list(table.columns) == ["treatment", "visit", "category", *NUMBERS]
    assert all(table[name].cat.ordered for name in ("treatment", "visit", "category"))
    assert list(table.category[:4]) == ["none", "mild", "moderate", "severe"]
    assert_allclose(table.groupby(["treatment", "visit"]).estimate.sum(), 1)
    assert (table.attrs["target"], table.attrs["scale"]) == ("population", "probability")
    assert "population-averaged" in repr(table)
    assert "all 60 patients at every visit" in repr(table)
    cumulative = bo.probabilities(fit, by=["treatment", "visit"], target="population", cumulative=True)
    assert_allclose(cumulative.estimate, table.estimate.to_numpy().reshape(6, 4).cumsum(axis=1)[:, :3].ravel())


@pytest.mark.parametrize("target", ["conditional", "group"])
def test_rows_of_newdata_summarise_the_draws(fit, pain, target):
    posterior, rows = fit.idata["posterior"], pain.iloc[[3, 0, 3]].assign(treatment="control")
    u = posterior["u_patient"].values[:, :, [1, 0, 1]] if target == "group" else np.full((3, 1), 0.6)
    draws = special.expit(posterior["thresholds"].values[:, :, None] - u).reshape(-1, 9)
    table = bo.probabilities(fit, rows, target=target, u=0.6 * (target != "group"), cumulative=True, prob=0.8)
    expected = [draws.mean(axis=0), draws.std(axis=0, ddof=1), *np.quantile(draws, [0.1, 0.9], axis=0)]
    assert_allclose(table[NUMBERS].T, expected)
    assert list(table.row[::3]) == [3, 0, 3]


def test_chunks_and_effects_on_disk_change_nothing(wald, pain, monkeypatch):
    whole = bo.probabilities(wald, pain[:20], target="group", at={"visit": ["week 4", "baseline"]})
    monkeypatch.setattr(averaging, "_CELLS", 20_000)
    monkeypatch.setattr(targets, "MOST_STORED", 10)
    parts = bo.probabilities(wald, pain[:20], target="group", at={"visit": ["week 4", "baseline"]})
    pd.testing.assert_frame_equal(whole, parts)


def test_an_interaction_gives_a_contrast_for_each_visit_with_its_draws(fit):
    beta = fit.idata["posterior"]["beta"]
    last = beta.sel(term="treatment[treatment]") + beta.sel(term="treatment[treatment]:visit[week 4]")
    table = bo.contrast(fit, "treatment", target="conditional", margin=0.8)
    assert list(table.visit[::3]) == ["baseline", "week 2", "week 4"]
    assert table.contrast[0] == "treatment vs control"
    assert_allclose(table[["estimate", "prob_above"]][6:], [[np.exp(last.mean()), (last > np.log(0.8)).mean()]] * 3)
    assert_allclose(bo.contrast_draws(fit, "treatment", target="conditional")[..., -1], np.exp(last))
    assert list(bo.contrast(fit, "visit", target="population").contrast[::3]) == [
        "week 2 vs baseline",
        "week 4 vs baseline",
    ]


def test_wine_odds_ratio_has_the_exponentiated_limits():
    result = bo.wald(bo.Model("rating ~ temp + contact + (1 | judge)", bo.datasets.load("wine")))
    table, row = bo.contrast(result, "temp", target="conditional"), result.summary().loc["temp[warm]"]
    assert table.estimate[0] == pytest.approx(21.4, abs=0.05)
    assert_allclose(table[["estimate", "lower", "upper"]], [np.exp(row[["estimate", "lower", "upper"]])] * 4)
    assert_allclose(table.p, row.p, rtol=1e-6)


def test_delta_method_matches_the_probit_closed_form():
    data = simulated(300)
    result = bo.wald(bo.Model("y ~ arm + age + (1 | patient)", data, link="probit"))
    cut, _, _, arm, age, sd = result.summary().estimate
    width = np.hypot(1, sd)
    z = (cut - arm * data.arm - age * data.age).to_numpy() / width
    slopes = [1 + 0 * z, 0 * z, 0 * z, -data.arm, -data.age, -z * sd / width]
    gradient = (np.array(slopes) * np.exp(-(z**2) / 2)).mean(axis=1) / np.sqrt(2 * np.pi) / width
    row = bo.probabilities(result, target="population").iloc[0]
    assert_allclose(
        [row.estimate, row.std_error], [special.ndtr(z).mean(), np.sqrt(gradient @ result.cov @ gradient)], rtol=1e-5
    )


def test_every_engine_finds_a_positive_effect_and_reversed_levels_flip_it():
    data = simulated(200)
    model = bo.Model("y ~ arm + age + (1 | patient)", data)
    reverse = bo.Model(model.formula, data, levels=[3, 2, 1, 0])
    assert (bo.contrast(model.fit(seed=1, draws=400, progress=False), "arm", target="population").lower > 1).all()
    for engine in (bo.wald, bo.gee):
        up, down = (bo.contrast(engine(m), "arm", target="population", scale="link") for m in (model, reverse))
        assert (up.lower > 0).all()
        assert_allclose(up.estimate, -down.estimate[::-1], atol=1e-4)


def test_gee_gives_its_own_coefficient_and_only_the_population_target(pain):
    result = bo.gee(bo.Model("pain ~ treatment + (1 | patient)", pain))
    columns = ["estimate", "lower", "upper", "p"]
    table = bo.contrast(result, "treatment", target="population", scale="link")
    assert_allclose(table[columns], [result.summary().loc["treatment[treatment]", columns]] * 3, rtol=1e-6)
    for target in ("conditional", "group"):
        with pytest.raises(bo.InputError, match="GEE models population-averaged"):
            bo.probabilities(result, target=target)
    with pytest.raises(bo.InputError, match="no group effects"):
        bo.heterogeneity(result)


def test_patients_who_dropped_out_still_count():
    data = simulated(3000)
    gone = (data.y.eq(3) & data.arm.eq(1) & data.week.eq(0)).groupby(data.patient).transform("any") & (data.week > 0)
    assert 0.3 < gone[(data.arm == 1) & (data.week == 3)].mean() < 0.4
    truth = bo.category_probabilities([-1, 0.5, 2], 1, sd=1.5 * np.sqrt(2))
    tables = []
    for rows in (data[~gone], data.assign(y=data.y.mask(gone))):
        result = bo.wald(bo.Model("y ~ arm * week + age + (1 | patient)", rows))
        tables.append(bo.probabilities(result, by=["arm", "week"], target="population")[-4:])
    assert_allclose(tables[0][NUMBERS], tables[1][NUMBERS], atol=1e-8)
    assert_allclose(tables[0].estimate, truth, atol=0.025)
    survivors = bo.probabilities(result, data[~gone], by=["arm", "week"], target="population")
    assert survivors.estimate.iloc[-1] < truth[-1] - 0.05


def test_a_patient_with_no_rating_is_in_the_population_but_has_no_own_effect():
    data = simulated(40)
    result = bo.wald(bo.Model("y ~ week + age + (1 | patient)", data.assign(y=data.y.mask(data.patient == 0))))
    everyone = bo.probabilities(result, data, by=[], target="population")
    assert_allclose(bo.probabilities(result, target="population")[NUMBERS], everyone[NUMBERS])
    assert "all 39 patients" in bo.probabilities(result, target="group").attrs["population"]


def test_a_ready_made_product_is_refused_with_the_formula(shared):
    data = pd.read_csv(shared / "data" / "schizophrenia.csv")
    right = bo.wald(bo.Model("imps79o ~ TxDrug * SqrtWeek + (1 | id)", data))
    table = bo.contrast(right, "TxDrug", target="conditional", scale="link")
    assert_allclose(table.estimate[::3], -0.05843 - 1.20615 * np.sqrt([0, 1, 3, 6]), atol=0.005)
    by_week = bo.wald(bo.Model(right.model.formula, data, time="Week"))
    assert_allclose(
        bo.contrast(by_week, "TxDrug", target="conditional", scale="link", at={"Week": 6}).estimate, table.estimate[-3:]
    )
    wrong = bo.wald(bo.Model("imps79o ~ TxDrug + SqrtWeek + TxSWeek + (1 | id)", data))
    for variable in ("TxDrug", "SqrtWeek", "TxSWeek"):
        with pytest.raises(bo.InputError, match=r"imps79o ~ TxDrug \* SqrtWeek \+ \(1 \| id\)"):
            bo.contrast(wrong, variable, target="population")
    with pytest.raises(bo.InputError, match="is the product"):
        bo.probabilities(wrong, at={"TxDrug": [0, 1]}, target="population")


def test_an_arm_times_a_function_of_time_is_refused_but_a_crossover_is_not(pain):
    data = pain.assign(treated=(pain.treatment == "treatment") & (pain.visit != "baseline"))
    result = bo.wald(bo.Model("pain ~ treatment + visit + treated + (1 | patient)", data))
    with pytest.raises(bo.InputError, match=r"pain ~ treatment \* visit \+ \(1 \| patient\)"):
        bo.contrast(result, "treatment", target="population")
    result = bo.wald(bo.Model("rating ~ treat + period + carry + (1 | subject)", bo.datasets.load("inhaler")))
    table = bo.contrast(result, "treat", target="conditional", scale="link", values=(-0.5, 0.5))
    assert_allclose(table.estimate, result.summary().estimate["treat"])


def test_an_indicator_of_a_visit_is_no_product(pain):
    data = pain.assign(late=(pain.visit == "week 4") * 1)
    result = bo.wald(bo.Model("pain ~ late + (1 | patient)", data, time="visit"))
    assert_allclose(
        bo.contrast(result, "late", target="conditional", scale="link").estimate, result.summary().estimate["late"]
    )


def test_a_rare_middle_category_has_limits_inside_0_and_1():
    data = simulated(40).assign(y=lambda d: np.where(d.index == 5, 1, 2 * (d.y > 1)))
    table = bo.probabilities(bo.wald(bo.Model("y ~ arm + (1 | patient)", data)), by="arm", target="population")
    assert ((table.lower > 0) & (table.lower < table.estimate) & (table.upper < 1)).all()


def test_separation_gives_no_ordinary_interval():
    data = simulated(40).assign(y=lambda d: d.y * (1 - d.arm))
    with pytest.warns(bo.FitWarning):
        result = bo.wald(bo.Model("y ~ arm + (1 | patient)", data))
    table = bo.contrast(result, "arm", target="population")
    assert table[["lower", "upper", "p"]].isna().all(axis=None)
    assert "do not bound" in repr(table)


def test_weights_equal_repeated_rows():
    data = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [600, 400, 20, 80]})
    weighted = bo.wald(bo.Model("y ~ x", data, weights="n"))
    repeated = bo.wald(bo.Model("y ~ x", data.loc[data.index.repeat(data.n)]))
    expected = bo.probabilities(repeated, target="population")[NUMBERS]
    assert expected.estimate[0] == pytest.approx(620 / 1100, abs=1e-6)
    assert_allclose(bo.probabilities(weighted, target="population")[NUMBERS], expected, atol=1e-6)
    assert_allclose(bo.probabilities(weighted, data, by=[], target="population")[NUMBERS], expected, atol=1e-6)


@pytest.mark.parametrize(("option", "copy"), [("weights", 0), ("group_weights", 1000)])
def test_weights_in_a_mixed_model_equal_repeated_rows(option, copy):
    data, formula = simulated(40).assign(n=lambda d: 1 + d.patient % 3), "y ~ week + age + (1 | patient)"
    full = data.loc[data.index.repeat(data.n)]
    full["patient"] += copy * full.groupby(level=0).cumcount()
    models = bo.Model(formula, data, **{option: "n"}), bo.Model(formula, full)
    assert_allclose(*(bo.probabilities(bo.wald(m), target="population")[NUMBERS] for m in models), atol=1e-4)


@pytest.mark.parametrize("term", ["scale(age)", "bs(age, df=4)"])
def test_one_new_row_uses_the_fits_own_centring_and_knots(term):
    data = simulated(60)
    result = bo.wald(bo.Model(f"y ~ {term} + (1 | patient)", data))
    one, every = (bo.probabilities(result, rows, target="population") for rows in (data[:1], data))
    assert_allclose(one[NUMBERS], every[NUMBERS][:4])


def test_columns_named_like_ours_survive(pain, wald):
    data = pain.rename(columns={"treatment": "category", "visit": "estimate"})
    result = bo.wald(bo.Model("pain ~ category * estimate + (1 | patient)", data))
    table = bo.probabilities(result, by=["category", "estimate"], target="population")
    assert list(table.columns) == ["category_", "estimate_", "category", *NUMBERS]
    assert_allclose(table.estimate, bo.probabilities(wald, by=["treatment", "visit"], target="population").estimate)


def test_group_predictions_follow_each_patients_probabilities(fit, pain):
    ratings = bo.predict(fit, pain[:6], target="group", seed=1)
    assert ratings.dims == ("chain", "draw", "row")
    shares = [(ratings == code).mean(["chain", "draw"]) for code in range(4)]
    assert_allclose(np.ravel(shares, "F"), bo.probabilities(fit, pain[:6], target="group").estimate, atol=0.03)


def test_group_effects_are_the_posterior_means_and_the_modes(fit, wald):
    u = fit.idata["posterior"]["u_patient"].values.reshape(4000, 60)
    assert_allclose(bo.group_effects(fit)[["estimate", "upper"]].T, [u.mean(axis=0), np.quantile(u, 0.975, axis=0)])
    assert_allclose(bo.group_effects(wald).estimate, wald.modes["patient"]["Intercept"], atol=1e-8)


def test_walds_intraclass_correlation_has_the_profile_interval(wald):
    sd = wald.summary().loc["sd(Intercept | patient)", ["estimate", "lower", "upper"]]
    assert_allclose(bo.heterogeneity(wald).loc[0, sd.index].astype(float), sd**2 / (sd**2 + np.pi**2 / 3), atol=1e-6)


ROW = pd.DataFrame({"treatment": ["control"], "visit": ["week 2"], "patient": [1]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": None}, "needs target=.*not a population average"),
        ({"target": "marginal"}, "no target 'marginal'"),
        ({"u": 1}, "belongs to target='conditional'"),
        ({"newdata": ROW.assign(visit="week 9")}, "'week 9', which the model has not seen"),
        ({"newdata": ROW.drop(columns="visit")}, "no column in newdata named 'visit'"),
        ({"newdata": ROW.assign(visit=None)}, "'visit' is missing in row 0"),
        ({"newdata": ROW.assign(patient=999), "target": "group"}, "no 'patient' named 999"),
        ({"newdata": ROW[:0]}, "no rows"),
        ({"by": "vist"}, "Did you mean 'visit'"),
        ({"by": 3}, "by= takes"),
        ({"at": {"visit": "week 9"}}, "no level of 'visit' named 'week 9'"),
        ({"at": {"age": 3}}, "no predictor for at= named 'age'"),
        ({"at": "week 4"}, "takes a dict"),
        ({"cumulative": "yes"}, "cumulative= is"),
        ({"prob": 95}, "between 0 and 1"),
    ],
)
def test_bad_requests(wald, options, message):
    with pytest.raises(bo.InputError, match=message):
        bo.probabilities(wald, **{"target": "population"} | options)
    with pytest.raises(bo.InputError, match=message):
        bo.contrast(wald, "treatment", **{"target": "population"} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variable": "arm"}, "no predictor in the formula named 'arm'"),
        ({"scale": "odds"}, "no scale 'odds'"),
        ({"values": ("control", "control")}, "two different values"),
        ({"at": {"treatment": "control"}}, "at= cannot set it"),
        ({"margin": -1}, "where 1 is no effect"),
    ],
)
def test_bad_contrasts(wald, options, message):
    with pytest.raises(bo.InputError, match=message):
        bo.contrast(wald, **{"variable": "treatment", "target": "population"} | options)


def test_the_wrong_kind_of_result_is_refused(wald):
    with pytest.raises(bo.InputError, match="takes a fitted result, not Model"):
        bo.probabilities(wald.model, target="population")
    with pytest.raises(bo.InputError, match="needs posterior draws"):
        bo.predict(wald, target="population")


@pytest.mark.parametrize("low", [1, -0.5])
def test_two_codes_one_apart_are_compared_as_arms(low):
    data = simulated(60)
    tables = [
        bo.contrast(bo.wald(bo.Model("y ~ arm + (1 | patient)", rows)), "arm", target="population", scale="difference")
        for rows in (data, data.assign(arm=data.arm + low))
    ]
    assert_allclose(tables[1][NUMBERS], tables[0][NUMBERS], atol=1e-5)
    assert set(tables[1].contrast) == {f"{low + 1} vs {low}"}


def test_a_table_says_where_it_leaves_the_data():
    result = bo.wald(bo.Model("y ~ arm + week + bs(age, df=4)", simulated(60).assign(arm=lambda d: 10 * d.arm)))
    note = "week = 9 is an extrapolation: the data run from 0 to 3."
    assert note in bo.probabilities(result, target="population", at={"week": [1, 9]}).attrs["notes"]
    assert note in bo.contrast(result, "week", target="population", values=(0, 9)).attrs["notes"]
    assert "extrapolation" not in repr(bo.contrast(result, "week", target="population", values=(0, 3)))
    assert "values=(0, 10)" in repr(bo.contrast(result, "arm", target="population"))
    with pytest.raises(bo.InputError, match=r"fitted range.*values="):
        bo.contrast(result, "age", target="population")


def test_gee_tables_state_their_assumption_of_dropout():
    data = simulated(60)
    for rows, stated in ((data, False), (data.query("week < 3 or patient > 20"), True)):
        table = bo.probabilities(bo.gee(bo.Model("y ~ arm + week + (1 | patient)", rows)), target="population")
        assert any("completely at random" in note for note in table.attrs["notes"]) == stated


def test_a_caption_names_geometric_means_and_odd_columns(fit):
    assert "geometric" in repr(bo.contrast(fit, "treatment", target="population"))
    assert "geometric" not in repr(bo.contrast(fit, "treatment", target="population", scale="difference"))
    model = bo.Model("y ~ t + (1 | id)", simulated(40).rename(columns={"patient": "id", "week": "t"}))
    named = bo.probabilities(bo.wald(model), target="population").attrs["population"]
    assert named == "all 40 groups (id) at every value of t, whether rated or not"
