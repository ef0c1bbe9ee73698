"""From a formula and a table to a Model: levels, columns, priors, and the refusals."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from trials import trial

import bayes_ordinal as bo
from bayes_ordinal.model.predictor import bounds, cuts
from bayes_ordinal.model.priors.standardise import centred_root
from bayes_ordinal.model.priors.user_scale import to_user

LEVELS = ["none", "mild", "moderate", "severe"]
FORMULA = "y ~ treatment + week + (1 | patient)"
DATA = trial()
WORDED = DATA.assign(y=np.array(LEVELS)[DATA.y])


def from_prior(model, draws=50):
    """Parameters from the same standardised values, whatever the model."""
    rng, values = np.random.default_rng(0), {}
    for block in model.spec.scaling.blocks:
        size = (draws, len(block.scale))
        values[block.name] = rng.normal(size=size) if "normal" in block.family else rng.uniform(0.05, 0.95, size)
    values["centred_thresholds"].sort()
    return to_user(values, model.spec.scaling)


def test_printing_states_the_model():
    data = WORDED.assign(week=DATA.week.mask(DATA.index == 4))
    text = repr(
        bo.Model(FORMULA, data, levels=LEVELS, reference={"treatment": "drug"}, priors={"week": "normal(0, 1)"})
    )
    for fact in (
        "logit P(y <= k | u) = theta_k - x'beta - u[patient]",
        "none < mild < moderate < severe",
        "treatment = drug",
        "week ~ normal(0, 1) (yours",
        "half_student_t(3, 2.5)",
        "179 used; 1 left out (1 with missing week)",
        "week (0, 1, 2)",
    ):
        assert fact in text


@pytest.mark.parametrize("empty", [1, 3, 4])
def test_an_empty_level_keeps_its_place(empty):
    data = DATA.assign(y=DATA.y + 1).query("y != @empty")
    model = bo.Model(FORMULA, data, levels=[1, 2, 3, 4])
    assert model.spec.counts.tolist() == [(data.y == level).sum() for level in (1, 2, 3, 4)]
    assert f"No row has the level {empty}" in repr(model)


@pytest.mark.parametrize("kind", [object, "str", "string", "category"])
def test_text_levels_are_never_guessed(kind):
    with pytest.raises(bo.InputError, match=r"levels=.*'mild', 'moderate', 'none', 'severe'"):
        bo.Model(FORMULA, WORDED.astype({"y": kind}))
    assert (bo.Model(FORMULA, WORDED.astype({"y": kind, "treatment": kind}), levels=LEVELS).spec.y == DATA.y).all()


def test_spellings_of_a_level_are_merged_and_named():
    data = WORDED.copy()
    data.loc[data.index[data.y == "mild"][:2], "y"] = ["Mild ", "MILD"]
    model = bo.Model(FORMULA, data, levels=LEVELS)
    assert (model.spec.y == DATA.y).all()
    assert "'MILD' as 'mild'" in repr(model)


@pytest.mark.parametrize(("data", "value", "levels"), [(WORDED, "sever", LEVELS), (DATA, 99, [0, 1, 2, 3])])
def test_a_value_outside_the_levels_is_named_with_its_rows(data, value, levels):
    with pytest.raises(bo.InputError, match=rf"{value}'? \(rows 7, 12\)"):
        bo.Model(FORMULA, data.assign(y=data.y.mask(data.index.isin([7, 12]), value)), levels=levels)


@pytest.mark.parametrize("stray", [[99], [-9], [9], [-1], [98, 99], [-99, 999], [77, 88, 99, 999]])
def test_stray_codes_need_levels(stray):
    data = DATA.assign(y=np.r_[stray, DATA.y[len(stray) :] + 1])
    with pytest.raises(bo.InputError, match="far from"):
        bo.Model(FORMULA, data)
    assert len(bo.Model(FORMULA, data, levels=sorted({1, 2, 3, 4, *stray})).levels) == 4 + len(stray)


@pytest.mark.parametrize("codes", [[0, 1, 2, 4], [-2, -1, 1, 2], [0, 25, 50, 100], [1, 1.5, 2, 3], [-3, 0, 3, 6]])
def test_ordinary_codes_keep_their_order(codes):
    assert bo.Model(FORMULA, DATA.assign(y=np.array(codes)[DATA.y])).levels == tuple(codes)


def test_references():
    data = DATA.assign(visit=np.array(["week 2", "week 10", "week 1"])[DATA.week])
    assert bo.Model("y ~ visit", data).parameter_names[3:] == ["visit[week 2]", "visit[week 10]"]
    data["visit"] = pd.Categorical(data.visit, ["unused", "week 10", "week 1", "week 2"])
    assert bo.Model("y ~ visit", data).parameter_names[3:] == ["visit[week 1]", "visit[week 2]"]
    model = bo.Model("y ~ factor(week) + (1 + week | patient)", data, reference={"week": 2})
    assert model.parameter_names[3:5] == ["factor(week)[0]", "factor(week)[1]"]
    np.testing.assert_array_equal(model.spec.design.x, np.column_stack([data.week == 0, data.week == 1]))
    np.testing.assert_array_equal(model.spec.design.z[0][:, 1], data.week)


@pytest.mark.parametrize("terms", ["0 + f", "f - 1", "-1 + f", "1 + f"])
def test_the_intercept_changes_nothing(terms):
    data = DATA.assign(f=np.array(["a", "b", "c"])[DATA.week])
    model = bo.Model(f"y ~ {terms} + (1 | patient)", data)
    assert model.parameter_names[3:5] == ["f[b]", "f[c]"]
    np.testing.assert_array_equal(model.spec.design.x, np.column_stack([data.f == "b", data.f == "c"]))


def test_transforms_offsets_and_odd_names():
    data = DATA.rename(columns={"age": "âge (years)", "y": "pain score", "patient": "patient id"})
    formula = "`pain score` ~ log(`âge (years)`) + I(week**2) + treatment:week + offset(week / 2) + (1 | `patient id`)"
    design = bo.Model(formula, data).spec.design
    np.testing.assert_allclose(design.x[:, :2], np.column_stack([np.log(DATA.age), DATA.week**2]))
    np.testing.assert_allclose(design.offset, DATA.week / 2)


@pytest.mark.parametrize("term", ["scale(age)", "bs(age, df=4)", "cr(age, df=3)", "poly(age, 2)", "C(week, contr.sum)"])
def test_new_rows_use_the_fitted_centring_and_knots(term):
    spec = pickle.loads(pickle.dumps(bo.Model(f"y ~ treatment * {term}", DATA))).spec
    np.testing.assert_allclose(spec.encoder.design(DATA.iloc[[40]]).x, spec.design.x[[40]], atol=1e-12)


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_missing_values_leave_rows_out(missing):
    data = WORDED.astype(object)
    data.loc[[0, 1, 2, 10], "y"], data.loc[20, "treatment"], data.loc[30, "patient"], data.loc[40, "age"] = [
        missing
    ] * 4
    formula = "y ~ treatment + scale(age) + (1 | patient)"
    model = bo.Model(formula, data, levels=LEVELS)
    complete = bo.Model(formula, WORDED.drop([0, 1, 2, 10, 20, 30, 40]), levels=LEVELS)
    assert model.spec.left_out == {"missing y": 4, "missing treatment": 1, "missing age": 1, "missing patient": 1}
    assert model.spec.groupings[0].labels.tolist() == list(range(1, 60))
    pd.testing.assert_frame_equal(
        model.fit(seed=1, progress=False).summary(), complete.fit(seed=1, progress=False).summary()
    )


@pytest.mark.parametrize(
    ("formula", "data", "options", "cause"),
    [
        ("y ~ x", DATA.assign(x=3.0), {}, "'x' is constant"),
        ("y ~ x", DATA.assign(x="a"), {}, "'x' is constant"),
        ("y ~ age + week + x", DATA.assign(x=2 * DATA.age + 1), {}, "'x' duplicates 'age':"),
        ("y ~ x", DATA.assign(x=DATA.age.mask(DATA.index == 5, np.inf)), {}, "'x' is infinite in row 5"),
        ("y ~ log(week)", DATA, {}, "infinite or undefined in rows 0, 3"),
        (FORMULA, DATA.assign(y=1), {"levels": [0, 1, 2]}, "two observed levels"),
        (FORMULA, DATA.assign(patient=1), {}, "only one 'patient'"),
        ("y ~ treatmnt", DATA, {}, "'treatmnt'. Did you mean 'treatment'"),
        (FORMULA, DATA.iloc[:0], {}, "no rows"),
        (FORMULA, DATA.assign(week=np.nan), {}, "180 with missing week"),
        *(
            (f"y ~ (1 | {name})", DATA.assign(**{name: DATA.patient}), {}, "Rename")
            for name in ("chain", "cut", "term")
        ),
        ("y ~ x", DATA.assign(x=DATA.age.round().astype(str).mask(DATA.index == 3, "<18")), {}, "'<18' \\(row 3"),
        ("age ~ week", DATA, {}, "continuous"),
        ("y ~ week + y", DATA, {}, "also stands"),
        ("y ~ week + 1 | patient", DATA, {}, "in brackets"),
        ("y ~ week + (1 | patient", DATA, {}, "brackets"),
        ("y ~ week age", DATA, {}, "backticks"),
        ("treatment + week", DATA, {}, "one ~"),
        ("y ~ (1 | patient) + (1 + week | patient)", DATA, {}, "repeat an effect"),
        ("y ~ I(__import__('os').getpid())", DATA, {}, "cannot use"),
        ("y ~ np.load('x')", DATA, {}, "cannot use"),
        ("y ~ I(age.values)", DATA, {}, "no column"),
        ("y ~ I(age + 9**9**9)", DATA, {}, "infinite"),
        ("y ~ log(treatment)", DATA, {}, "numeric columns"),
        (FORMULA, DATA, {"link": "logistic"}, "Choose from 'logit'"),
        (FORMULA, DATA, {"reference": {"treatment": "placebo"}}, "'placebo'"),
        (FORMULA, DATA, {"reference": {"week": 0}}, r"factor\(week\)"),
        (FORMULA, DATA, {"weights": "age"}, "whole numbers"),
        (FORMULA, DATA.assign(n=DATA.week + 1), {"group_weights": "n"}, "varies within"),
        (FORMULA, DATA, {"levels": [0, 1, 1, 2, 3]}, "each level once"),
        (FORMULA, DATA, {"priors": {"wek": "normal(0, 1)"}}, "Did you mean 'week'"),
        (FORMULA, DATA, {"priors": {"week": "normal(0, -1)"}}, "above 0"),
        (FORMULA, DATA, {"priors": {"sd": "normal(0, 1)"}}, "half_normal"),
        (FORMULA, DATA, {"priors": {"week": "horseshoe(1)"}}, "student_t"),
        (FORMULA, DATA, {"nominal": "y ~ week"}, "one-sided"),
        (FORMULA, "data.csv", {}, "read_table"),
        (DATA, FORMULA, {}, "comes first.*got a DataFrame"),
        ("y ~ age + age^2", DATA, {}, r"Write I\(age\*\*2\)"),
        ("y ~ sqrt(week) ** 3", DATA, {}, r"Write I\(sqrt\(week\)\*\*3\)"),
        ("y ~ .", DATA, {}, "Name each predictor"),
        ("y ~ day", DATA.assign(day=pd.to_datetime(DATA.week, unit="D")), {}, r"factor\(day\)"),
        (FORMULA, DATA, {"time": "y"}, "which is the outcome"),
        (FORMULA, DATA, {"weights": "y"}, "which is the outcome"),
        (FORMULA, DATA, {"time": "patient"}, "which is a group column"),
    ],
)
def test_bad_input_names_its_cause(formula, data, options, cause):
    with pytest.raises(bo.InputError, match=cause):
        bo.Model(formula, data, **options)


def test_a_power_of_a_sum_still_crosses_its_terms():
    assert bo.Model("y ~ (age + week)^2", DATA).parameter_names[-3:] == ["age", "week", "age:week"]


def test_spellings_of_a_predictor_or_an_id_are_merged():
    clean, odd = DATA.astype({"treatment": str, "patient": str}), DATA.index % 7 == 0
    typed = clean.assign(
        treatment=clean.treatment.mask(odd, clean.treatment.str.upper() + " "),
        patient=clean.patient.mask(odd, clean.patient + " "),
    )
    model = bo.Model(FORMULA, typed)
    pd.testing.assert_frame_equal(model.data, bo.Model(FORMULA, clean).data)
    assert "'DRUG ' as 'drug'" in repr(model)
    genes = bo.Model("y ~ gene", DATA.assign(gene=np.array(["AA", "Aa", "aa"])[DATA.week]))
    assert len(genes.spec.encoder.factors["gene"]) == 3


def test_the_time_column():
    assert bo.Model(FORMULA, DATA).time == "week"
    assert bo.Model("y ~ treatment + (1 | patient)", DATA).time is None
    assert bo.Model("y ~ treatment + (1 | patient)", DATA, time="week").time == "week"
    assert bo.Model(FORMULA, DATA.assign(week=DATA.week // 2)).time == "week"
    assert bo.Model("y ~ week + x + (1 | patient)", DATA.assign(x=np.sin(DATA.index))).time == "week"


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_tables(convert):
    ours, theirs = (bo.Model(FORMULA, data, levels=LEVELS).spec for data in (WORDED, convert(WORDED)))
    np.testing.assert_array_equal(ours.design.x, theirs.design.x)
    np.testing.assert_array_equal(ours.y, theirs.y)


def test_a_model_does_not_change():
    data = DATA.copy()
    model = bo.Model(FORMULA, data)
    data.loc[:, "week"] = 0
    assert model.data.week.equals(DATA.week)
    with pytest.raises(AttributeError):
        model.link = "probit"


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("(1 + week | patient)", ["sd(Intercept | patient)", "sd(week | patient)", "cor(Intercept, week | patient)"]),
        ("(week || patient)", ["sd(Intercept | patient)", "sd(week | patient)"]),
        ("(1 | patient) + (0 + week | patient)", ["sd(Intercept | patient)", "sd(week | patient)"]),
        ("(1 | treatment/patient)", ["sd(Intercept | treatment)", "sd(Intercept | treatment:patient)"]),
    ],
)
def test_group_terms_mean_what_they_do_in_lme4(terms, names):
    assert bo.Model(f"y ~ {terms}", DATA).parameter_names[3:] == names


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ treatment * x + I(x**2) + (1 | patient)", {}),
        ("y ~ treatment * x * age + (1 + x | patient)", {}),
        ("y ~ treatment + (1 | patient)", {"nominal": "~ x"}),
    ],
)
@given(origin=st.floats(-2000, 2000), unit=st.floats(0.01, 100))
def test_default_priors_ignore_units_and_origin(formula, options, origin, unit):
    def implied(x):
        model = bo.Model(formula, DATA.assign(x=x), **options)
        parameters, design = from_prior(model), model.spec.design
        return cuts(parameters, design), design.z[0] @ parameters.roots[0]

    for plain, moved in zip(implied(DATA.week * 1.0), implied((DATA.week + origin) * unit), strict=True):
        np.testing.assert_allclose(moved, plain, atol=1e-4)


def test_independent_slopes_stay_independent():
    roots = from_prior(bo.Model("y ~ week + (1 + week || patient)", DATA.assign(week=DATA.week + 10))).roots[0]
    assert not (roots @ roots.mT)[:, 0, 1].any()


def test_a_users_prior_is_on_the_users_scale():
    priors = {"treatment": "normal(0, 1)", "thresholds": "normal(0, 1)", "sd": "half_normal(1)"}
    one, other = (
        from_prior(
            bo.Model(
                "y ~ treatment * age + (1 + week | patient)",
                DATA if k else DATA.assign(age=DATA.age + 100, week=DATA.week * 7),
                priors=priors,
            )
        )
        for k in (0, 1)
    )
    np.testing.assert_allclose(one.beta[:, 0], other.beta[:, 0])
    np.testing.assert_allclose(one.thresholds, other.thresholds)
    np.testing.assert_allclose(one.roots[0], other.roots[0])


def test_partial_correlations_give_the_lkj_prior():
    model = bo.Model("y ~ (1 + week + age | patient)", DATA, priors={"cor": "lkj(2)"})
    rng, scaling = np.random.default_rng(1), model.spec.scaling
    values = {block.name: rng.beta(block.df, block.df, (20_000, len(block.df))) for block in scaling.blocks}
    # Under LKJ(eta) in d dimensions, each correlation is Beta(eta - 1 + d / 2) stretched to (-1, 1).
    for cor in model.spec.layout.values(to_user(values, scaling))["cor_patient"].T:
        assert stats.kstest(cor, stats.beta(2.5, 2.5, -1, 2).cdf).pvalue > 0.001


@pytest.mark.parametrize("structure", ["flexible", "equidistant", "symmetric"])
@pytest.mark.parametrize("categories", [5, 6])
def test_cuts_are_ordered_in_every_row_and_bounds_are_two_of_them(structure, categories):
    data = trial(cuts=np.linspace(-2, 2, categories - 1))
    model = bo.Model(FORMULA, data, nominal="~ treatment + age", scale="~ week", thresholds=structure)
    parameters, spec = from_prior(model), model.spec
    values, gaps = cuts(parameters, spec.design), np.diff(parameters.thresholds)
    assert (np.diff(values) > 0).all()
    lower, upper = bounds(parameters, spec.design, spec.y)
    rows = np.flatnonzero((spec.y > 0) & (spec.y < categories - 1))
    np.testing.assert_allclose(
        [lower[:, rows], upper[:, rows]], [values[:, rows, spec.y[rows] + k] for k in (-1, 0)], atol=1e-9
    )
    assert np.allclose(gaps, gaps[:, ::-1]) == (structure != "flexible")
    assert np.allclose(gaps, gaps[:, :1]) == (structure == "equidistant")


@pytest.mark.parametrize("shape", [(30_000, 5), (3, 6), (2000, 70)])
def test_the_centred_root_squares_to_the_covariance(shape):
    rng = np.random.default_rng(0)
    values, weights = rng.normal(5, 2, shape), rng.integers(1, 4, shape[0])
    _, root = centred_root(values, weights)
    np.testing.assert_allclose(root.T @ root, np.cov(values.T, fweights=weights, ddof=0), atol=1e-12)
