import ast
import random
from pathlib import Path

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import bayes_ordinal as bo
from bayes_ordinal.model.formula.expression import read_expression
from validation import formulas as fuzzer

SEVERITIES = ["none", "mild", "moderate", "severe"]
ROW = np.arange(1, 2001)
# As in scripts/formula_figures.R, which wrote R's columns.
DATA = pd.DataFrame({
    "x": np.round(-np.log(ROW * 0.6180339887 % 1)), "z": 2 + 7 * (ROW * 0.4142135624 % 1),
    "age": np.round(-12 * np.log(ROW * 0.7320508076 % 1)),
    "sev": pd.Categorical.from_codes(ROW % 4, SEVERITIES, ordered=True), "site": np.array(list("abc"))[ROW % 3],
    "smoker": ROW % 5 < 2, "y": ROW % 7 % 3,
})  # fmt: skip
IN_R = pd.read_csv(Path(__file__).parents[1] / "data" / "formulas-in-r.csv")
WIDE = fuzzer.table()


def columns(terms, data=DATA, **options):
    return bo.Model(f"y ~ {terms}", data, **options).spec.design.x


@pytest.mark.parametrize(("term", "where", "values"), IN_R.to_numpy().tolist(), ids=IN_R.term + " " + IN_R["where"])
def test_a_term_has_the_columns_that_r_gives_it(term, where, values):
    new = DATA.iloc[[0, 1, 2, 3, 4, 5, 6, 12]]
    if where == "beyond":
        new = new.assign(x=new.x * 4 - 2, z=new.z * 2 - 6, age=new.age * 9 - 20)
    found = bo.Model(f"y ~ {term}", DATA).spec.encoder.design(new).x
    assert_allclose(found.ravel(), np.array(values.split(), float), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("options", ["df=2", "df=4", "knots=[3, 20]", "df=3, cyclic=True", "3, lower_bound=2"])
def test_cr_is_the_centred_regression_spline(options):
    theirs = formulaic.model_matrix(f"0 + cr(age, {options}, constraints='center')", DATA)
    new = pd.DataFrame({"age": [-30.0, 0, 7.5, 300]})
    ours = bo.Model(f"y ~ cr(age, {options})", DATA).spec.encoder.design(new).x
    assert_allclose(ours, theirs.model_spec.get_model_matrix(new), atol=1e-10)


@pytest.mark.parametrize("key", ["weights", "group_weights"])
@pytest.mark.parametrize("term", ["scale(z)", "center(z)", "poly(z, 3)", "bs(z, df=6)", "ns(age, df=4)", "cr(z, df=3)"])
def test_weights_give_the_model_of_the_rows_written_out(term, key):
    data = DATA[:60].assign(n=lambda d: d.index // 2 % 5 * (1 + 3 * (d.index < 20)), id=lambda d: d.index // 2)
    counted, written = data[data.n > 0], data.loc[data.index.repeat(data.n)]
    weighted = columns(f"{term} + (1 | id)", data, **{key: "n"})
    assert_allclose(np.repeat(weighted, counted.n, axis=0), columns(term, written), atol=1e-12)


@pytest.mark.parametrize("names", [("CD4+", "CD4-"), ("a b", "a b c"), ("µg", "μg"), ("class", "TRUE"), ("it's", "v0")])
@pytest.mark.parametrize("term", ["scale({})", "ns({}, df=2)", "I({} > 4)", "{}"])
def test_quoted_names_act_as_plain_ones(names, term):
    data = DATA.rename(columns=dict(zip(["age", "z"], names, strict=True)))
    encoder = bo.Model("y ~ " + " + ".join(term.format(f"`{name}`") for name in names), data).spec.encoder
    assert_array_equal(encoder.design(data[:3]).x, columns(f"{term.format('age')} + {term.format('z')}")[:3])


def test_a_column_may_share_a_functions_name_or_hold_a_dot():
    data = DATA.rename(columns={"x": "center", "z": "base.score"})
    assert_array_equal(columns("center + center(age) + scale(base.score)", data), columns("x + center(age) + scale(z)"))


def test_levels_are_named_as_they_are():
    data = DATA.assign(site=DATA.site.map({"a": "A", "b": "__b", "c": "x[T.c]"}))
    assert {"site[A]", "site[__b]", "site[x[T.c]]"} > set(names := bo.Model("y ~ site", data).parameter_names[2:])
    assert len(names) == 2


def test_an_order_holds_for_new_text_unseen_levels_and_a_refit():
    data = DATA[DATA.sev != "moderate"]
    spec = bo.Model("y ~ I(sev >= 'moderate') + z", data).spec
    assert spec.encoder.design(pd.DataFrame({"sev": ["severe", "none"], "z": 1})).x[:, 0].tolist() == [1, 0]
    assert_array_equal(bo.Model(spec.formula, spec.source, **spec.options).spec.design.x, spec.design.x)
    both = DATA.assign(before=DATA.sev.array[::-1], grade=DATA.sev.cat.rename_categories([4, 3, 2, 1]))
    assert_array_equal(columns("I(sev > before)", both)[:, 0], both.sev > both.before)
    assert_array_equal(columns("I(grade >= 2)", both)[:, 0], both.sev >= "moderate")


@pytest.mark.parametrize(
    "term", ["C(site, contr.treatment('c'))", "C(site, levels=['c', 'a', 'b'])", "factor(site, c('c', 'a', 'b'))"]
)
@pytest.mark.parametrize("reference", [None, {"site": "c"}])
def test_coding_caption_and_contrast_share_a_reference(term, reference):
    result = bo.wald(bo.Model(f"y ~ {term}", DATA, reference=reference))
    assert result.spec.references == {"site": "c"} and "site = c" in repr(result.summary())
    table = bo.contrast(result, "site", target="conditional")
    assert_allclose(table["estimate"].unique()[[0, -1]], result.summary()["odds_ratio"][2:])


@pytest.mark.parametrize("nominal", [None, "~ C(site, contr.sum) + smoker"])
def test_a_sum_coded_coefficient_is_no_odds_ratio(nominal):
    table = bo.wald(bo.Model("y ~ C(site, contr.sum) + smoker + z", DATA, nominal=nominal)).summary()[2:]
    assert table["odds_ratio"].isna().tolist() == ["contr.sum" in name for name in table.index]
    assert "site = a (for contrasts only" in " ".join(repr(table).split())


def test_a_coding_with_no_reference_follows_the_levels_own_order():
    model = bo.Model("y ~ C(sev, contr.poly) + site", DATA, reference={"sev": "moderate"})
    assert_array_equal(model.spec.design.x, columns("C(sev, contr.poly) + site"))
    assert model.spec.encoder.fixed.has_reference == (False, False, False, True, True)


@pytest.mark.parametrize(
    ("terms", "kind"),
    [
        ("visit + arm:after_baseline(visit)", "ordered"),
        ("visit + after_baseline(visit, 'start'):arm", "text"),
        ("factor(visit) + arm:after_baseline(visit)", "numbers"),
    ],
)
def test_no_arm_effect_at_baseline(terms, kind):
    data = bo.datasets.load("pain").rename(columns={"pain": "y", "treatment": "arm"})
    data["week"] = data.visit.cat.codes * 2
    cells = " + ".join(f"I((arm == 'treatment') & (week == {week}))" for week in (2, 4))
    by_hand = bo.wald(bo.Model(f"y ~ factor(week) + {cells} + (1 | patient)", data))
    labels = data.week.map({0: "start", 2: "late", 4: "latest"})
    visits = {
        "ordered": pd.Categorical(labels, ["start", "late", "latest"], True),
        "text": labels,
        "numbers": data.week,
    }
    result = bo.wald(bo.Model(f"y ~ {terms} + (1 | patient)", data.assign(visit=visits[kind])))
    assert_allclose(result.estimate[-3:], by_hand.estimate[-3:], atol=1e-4)
    table = bo.contrast(result, "arm", by="visit", target="conditional")
    assert_allclose(np.unique(table["estimate"].round(8)), np.sort(np.exp([0, *result.estimate[-3:-1]])), atol=1e-6)


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("I(x * (['`', open('MARK', 'w').close(), '`'] != 0))", "cannot use"),
        ("I(x * ('`' == open('MARK', 'w') == '`'))", "comparisons"),
        ('I(f\'{open("MARK", "w")}\')', "cannot use"),
        ("I((x).__class__)", "cannot use"),
        ("I(x[0])", "cannot use"),
        ("I(x + I(9)**I(9)**I(9))", "infinite"),
        ("I(I('a') * 999999999999)", "number is needed"),
        ("(x + z)**99999999", "limit is 10"),
        ("*".join(fuzzer.NUMERIC), "limit is"),
        ("-" * 3000 + "x", "missing after '-'"),
        (f"I({'-' * 3000}x)", "limit is 1,000"),
        (f"I({'-' * 300}x)", "limit is 150"),
        ("scale(" * 11 + "x" + ")" * 11, "limit is 10"),
        ("'" + "\\'" * 24_000, "limit is 200"),
        ("x + " * 20_000 + "z", "limit is 50,000"),
        ("bs(x, df=50):bs(z, df=50):bs(v1, df=50)", "125,000 columns"),
        ("C(round(x * 9)):C(round(z * 5)):C(round(v1 * 5))", "columns in the design matrix"),
        ("I(site >= 'b')", "have no order"),
        ("I(sev >= 'modrate')", "Did you mean 'moderate'"),
        ("I(arm == 'drg' | smoker)", "Did you mean 'drug'"),
        ("I(x == 'a')", "numbers with numbers"),
        ("I(site == c('a', 'b'))", "%in%"),
        ("I(2 * week %in% c(2, 4))", "unclear"),
        ("I(log(x) > 0)", "undefined in rows"),
        ("sqrt(z, x)", r"do not fit sqrt\(x\)"),
        ("np.log(z, 2)", "do not fit"),
        ("x - offset(z)", r"\+ offset\(-\(z\)\)"),
        ("x:offset(z)", "term of its own"),
        ("offset(site)", "one number a row"),
        ("x * + (1 | id) + z", "missing after"),
        ("(x:-z) + v1", "Cannot read"),
        ("2:x", "Cannot read"),
        ("site %in% arm", "a/b"),
        ("ns(week, df=20)", "Lower df"),
        ("poly(week, 4)", "distinct values"),
        ("poly(x, z)", "one number"),
        ("C(site, levels=['a', 'b'])", "each level once"),
        ("C(site, contr.treatment('b')) + x:C(site, contr.treatment('c'))", "Name the reference once"),
        ("C(week, contr.treatment(4))", "counts the levels"),
        ("site + arm:after_baseline(site)", "name the baseline"),
        ("sev + arm * after_baseline(sev)", "no effect at baseline"),
    ],
    ids=lambda text: text[:40],
)
def test_what_is_refused(terms, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(bo.InputError, match=cause):
        bo.Model(f"y ~ {terms}", WIDE)
    assert not list(tmp_path.iterdir())


def test_two_references_for_one_factor_are_refused():
    with pytest.raises(bo.InputError, match="but reference= takes 'b'"):
        bo.Model("y ~ C(site, levels=['c', 'a', 'b'])", DATA, reference={"site": "b"})


def test_exactly_500_predictors_are_accepted():
    names = [f"x{n}" for n in range(501)]
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 501)), columns=names).assign(y=WIDE.y)
    assert_array_equal(columns(" + ".join(names[:500]), data), data[names[:500]])
    with pytest.raises(bo.InputError, match="501 terms in the formula; the limit is 500"):
        columns(" + ".join(names), data)


ALGEBRA = st.recursive(
    st.sampled_from(["x", "z", "site", "arm", "sev", "poly(v1, 2)", "C(dose, contr.sum)"]),
    lambda terms: (
        st.builds("({} {} {})".format, terms, st.sampled_from("++:*/"), terms)
        | st.builds("({} + {})**2".format, terms, terms)
    ),
    max_leaves=4,
)


@given(ALGEBRA)
def test_products_are_those_of_formulaic(terms):
    theirs = formulaic.model_matrix(terms, WIDE).iloc[:, 1:]
    try:
        spec = bo.Model(f"y ~ {terms}", WIDE).spec
    except bo.InputError:
        assert np.linalg.matrix_rank(theirs - theirs.mean()) < theirs.shape[1]
    else:
        assert list(spec.encoder.fixed.names) == [name.replace("[T.", "[") for name in theirs]
        assert_allclose(spec.design.x, theirs, atol=1e-10)


@settings(max_examples=300)
@given(st.integers(0, 2**32))
def test_any_formula_gives_a_model_or_an_input_error(seed):
    assert fuzzer.outcome(*fuzzer.case(random.Random(seed)), WIDE) in ("model", "refused")


def test_over_a_hundred_per_cut_columns_raise_no_warning():
    assert fuzzer.outcome("y ~ v1", {"nominal": "~ bs(z / µg, 50) * v2"}, WIDE) == "model"


def test_a_terms_name_reads_back_as_the_same_tree():

    rng, read = random.Random(0), 0
    for _ in range(1000):
        try:
            first = read_expression(f"I({fuzzer.expression(rng, 3)})")
        except bo.InputError:
            continue
        assert ast.dump(read_expression(first.text).tree) == ast.dump(first.tree)
        read += 1
    assert read > 300


def test_visits_before_the_baseline_have_no_arm_effect_when_their_labels_say_so():
    data = bo.parallel_trial(8, ["screening", "baseline", "week 2"]).astype({"visit": str}).assign(y=[1, 2] * 12)
    names = bo.Model("y ~ visit + treatment:after_baseline(visit)", data).parameter_names
    assert [name.rpartition("[")[2] for name in names if "treatment" in name] == ["week 2]"]
