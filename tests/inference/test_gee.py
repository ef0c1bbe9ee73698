import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from trials import arm, normal_by_row, trial

import bayes_ordinal as bo
from bayes_ordinal.inference.gee.association import working_correlation
from bayes_ordinal.inference.gee.fit import estimate_gee

pytestmark = pytest.mark.filterwarnings("error")
BOTH = pytest.mark.parametrize("association", ["independence", "uniform"])
FORMULA = "y ~ arm + x + (1 | g)"
CDFS = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": stats.gumbel_l.cdf,
    "loglog": stats.gumbel_r.cdf,
}


def clusters(groups=60, visits=3, seed=0, cuts=(-1, 0.5, 2)):
    options = {"columns": {"arm": arm, "x": normal_by_row}, "shift": lambda d, rng: 0.5 * d["x"]}
    data = trial(groups, visits, seed=seed, effect=1, trend=0, cuts=cuts, **options)
    return data.rename(columns={"patient": "g", "week": "t"})[["g", "t", "arm", "x", "y"]]


def numbers(model, **options):
    return bo.gee(model, **options).summary()[["estimate", "std_error", "lower", "upper"]].to_numpy()


def test_insomnia_as_published(shared):
    model = bo.Model("response ~ occasion * treat + (1 | case)", pd.read_csv(shared / "data" / "insomnia.csv"))
    table = bo.gee(model).summary()
    assert_allclose(table["estimate"], [-2.26709, -0.95146, 0.35174, -1.03808, -0.03361, -0.70776], atol=2e-5)
    assert_allclose(table["std_error"].iloc[3:], [0.16759, 0.23844, 0.24352], atol=2e-5)


def test_arthritis_as_multgee(shared):
    formula = "y ~ factor(time) + factor(trt) + factor(baseline) + (1 | id)"
    table = bo.gee(bo.Model(formula, pd.read_csv(shared / "data" / "arthritis.csv")), association="uniform").summary()
    added = [0.00140, -0.36172, -0.51212, -0.66963, -1.26070, -2.64373, -3.96613]
    assert_allclose(table["estimate"], [-1.84315, 0.26692, 2.23132, 4.52542, *np.negative(added)], atol=5e-5)
    assert table.loc["factor(trt)[2]", "std_error"] == pytest.approx(0.16799, abs=5e-5)


@pytest.mark.parametrize(("correction", "cov_type"), [("none", "robust"), ("auto", "bias_reduced")])
def test_two_levels_as_statsmodels(correction, cov_type):
    import statsmodels.api as sm

    data = clusters(20, 4, cuts=[0.5]).iloc[:-2]
    theirs = sm.GEE(data["y"], data[["arm", "x"]].assign(one=-1.0), data["g"], family=sm.families.Binomial())
    theirs = theirs.fit(cov_type=cov_type, ctol=1e-10)
    ours, order = bo.gee(bo.Model(FORMULA, data), correction=correction), ["0|1", "arm", "x"]
    assert_allclose(ours.summary()["estimate"], theirs.params[["one", "arm", "x"]], atol=1e-6)
    cov = np.asarray(theirs.cov_params())[np.ix_([2, 0, 1], [2, 0, 1])]
    assert_allclose(ours.cov.loc[order, order], cov, atol=1e-6)


def test_ordinal_estimates_as_statsmodels():
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    data = clusters()
    theirs = OrderedModel(data["y"], data[["arm", "x"]], distr="probit").fit(method="newton", disp=False)
    ours = bo.gee(bo.Model(FORMULA, data, link="probit")).summary()
    assert_allclose(ours.loc[["arm", "x"], "estimate"], theirs.params[:2], atol=1e-5)


def brute_force(data, cuts_of, cdf, start, ratio):
    """The textbook equations on K - 1 indicators, a group at a time, with numerical derivatives."""
    levels = data["y"].max() + 1
    groups = [{name: column.to_numpy() for name, column in rows.items()} for _, rows in data.groupby("g")]
    kernel = ratio ** np.outer(range(levels), range(levels))

    def joint(p, q):
        table = kernel
        for _ in range(25):
            table = table * (p / table.sum(axis=1))[:, None]
            table = table * q / table.sum(axis=0)
        return table

    def parts(rows):
        def means(values):
            return np.diff(cdf(cuts_of(values, rows)), prepend=0, append=1)

        p = means(start)
        slopes = optimize.approx_fprime(start, lambda values: means(values)[:, :-1].ravel())
        blocks = [
            [((np.diag(a) if i == j else joint(a, b)) - np.outer(a, b))[:-1, :-1] for j, b in enumerate(p)]
            for i, a in enumerate(p)
        ]
        weighted = np.linalg.solve(np.block(blocks), slopes)
        return (np.eye(levels)[rows["y"]] - p)[:, :-1].ravel() @ weighted, slopes.T @ weighted

    scores, informations = map(np.array, zip(*map(parts, groups), strict=True))
    bread = np.linalg.inv(informations.sum(axis=0))
    return bread @ scores.sum(axis=0), bread @ scores.T @ scores @ bread


def shifted(thresholds, eta):
    return thresholds - eta[:, None]


# Options, formula, the reported parameters that are free, and the cuts from those.
MODELS = {
    "plain": ({}, FORMULA, range(5), lambda v, d: shifted(v[:3], v[3] * d["arm"] + v[4] * d["x"])),
    "offset": ({}, "y ~ arm + offset(x) + (1 | g)", range(4), lambda v, d: shifted(v[:3], v[3] * d["arm"] + d["x"])),
    "nominal": (
        {"nominal": "~ arm"}, FORMULA, range(7), lambda v, d: shifted(v[:3], v[3] * d["x"]) - np.outer(d["arm"], v[4:]),
    ),
    "scale": (
        {"scale": "~ t"}, "y ~ arm + offset(x) + (1 | g)", range(5),
        lambda v, d: shifted(v[:3], v[3] * d["arm"] + d["x"]) / np.exp(v[4] * d["t"])[:, None],
    ),
    "equidistant": (
        {"thresholds": "equidistant"}, FORMULA, [0, 2, 3, 4],
        lambda v, d: shifted(np.linspace(v[0], v[1], 3), v[2] * d["arm"] + v[3] * d["x"]),
    ),
}  # fmt: skip


@BOTH
@pytest.mark.parametrize(
    ("kind", "link"), [*(("plain", link) for link in CDFS), *((kind, "logit") for kind in list(MODELS)[1:])]
)
def test_solves_the_textbook_equations(kind, link, association):
    options, formula, free, cuts_of = MODELS[kind]
    data, free = clusters(30).drop(index=[0, 4, 5]), list(free)
    result = bo.gee(bo.Model(formula, data, link=link, **options), association=association, correction="none")
    estimate = result.summary()["estimate"].to_numpy()[free]
    step, cov = brute_force(data, cuts_of, CDFS[link], estimate, result.local_odds_ratio)
    assert_allclose(step, 0, atol=1e-5)
    assert_allclose(result.cov.iloc[free, free], cov, atol=1e-5)


def test_local_odds_ratio_of_two_binary_ratings_is_their_odds_ratio():
    data = clusters(80, 2, cuts=[0.5])
    table = pd.crosstab(*data.pivot(index="g", columns="t", values="y").to_numpy().T).to_numpy()
    result = bo.gee(bo.Model("y ~ arm + t + (1 | g)", data), association="uniform")
    assert result.local_odds_ratio == pytest.approx(table[0, 0] * table[1, 1] / table[0, 1] / table[1, 0])


@given(st.integers(0, 1000), st.integers(2, 6), st.floats(-1.5, 1.5))
def test_working_tables_have_their_margins_and_ratio(seed, levels, log_ratio):
    p, q = margins = np.random.default_rng(seed).dirichlet(np.full(levels, 3), 2)
    block = working_correlation(margins[None], log_ratio)[0, ::2, 1::2]
    table = block * np.sqrt(np.outer(p, q)) + np.outer(p, q)
    assert_allclose([table.sum(axis=1), table.sum(axis=0)], margins, atol=1e-8)
    assert_allclose(table[:-1, :-1] * table[1:, 1:], np.exp(log_ratio) * table[1:, :-1] * table[:-1, 1:], atol=1e-12)


@BOTH
@given(seed=st.integers(0, 1000))
def test_row_order_and_index_change_nothing(association, seed):
    data = clusters(30).iloc[2:]
    shuffled = data.sample(frac=1, random_state=seed).set_axis(["same"] * len(data))
    assert_allclose(*(numbers(bo.Model(FORMULA, d), association=association) for d in (data, shuffled)), atol=1e-8)


@BOTH
def test_units_and_origin_change_nothing(association):
    data = clusters()
    near, far = (
        bo.gee(bo.Model("y ~ arm * x + (1 | g)", data.assign(x=x)), association=association).summary()
        for x in (data["x"], 1e5 + 1000 * data["x"])
    )
    assert_allclose(far.loc[["x", "arm:x"], "z"], near.loc[["x", "arm:x"], "z"], rtol=1e-7)
    assert far.loc["x", "estimate"] == pytest.approx(near.loc["x", "estimate"] / 1000)
    assert far.loc["0|1", "estimate"] == pytest.approx(near.loc["0|1", "estimate"] + 100 * near.loc["x", "estimate"])


@BOTH
@pytest.mark.parametrize("groups", [12, 60])
def test_weights_are_repeats(association, groups):
    data = clusters(groups).assign(w=lambda d: 1 + (d["x"] > 0), n=lambda d: 1 + d["g"] % 3)
    copies = data.loc[data.index.repeat(data["n"])]
    copies = copies.assign(g=10 * copies["g"] + copies.groupby(level=0).cumcount()).reset_index(drop=True)
    written = bo.Model(FORMULA, copies.loc[copies.index.repeat(copies["w"])], time="t")
    weighted = bo.Model(FORMULA, data, weights="w", group_weights="n", time="t")
    assert_allclose(numbers(weighted, association=association), numbers(written, association=association), atol=1e-8)


def test_without_a_group_term_each_rating_stands_alone():
    data = pd.DataFrame({"y": [0, 1, 0, 1], "arm": [0, 0, 1, 1], "w": [600, 400, 20, 80]})
    result = bo.gee(bo.Model("y ~ arm", data, weights="w"))
    assert_allclose(result.summary().loc["arm"].iloc[:2], [np.log(6), np.sqrt((1 / data["w"]).sum())])
    assert "all 1,100 ratings as independent" in " ".join(result.summary().attrs["notes"])


@pytest.mark.parametrize("terms", ["(1 | site/g)", "(1 | g) + (1 | site)", "(1 + x | site)"])
def test_clusters_on_the_outermost_group(terms):
    data = clusters().assign(site=lambda d: d["g"] // 5)
    model = bo.Model(f"y ~ arm + x + {terms}", data)
    assert_allclose(numbers(model), numbers(bo.Model("y ~ arm + x + (1 | site)", data)))
    assert (bo.gee(model).cluster, bo.gee(model).groups) == ("site", 12)


def test_few_groups_get_a_named_correction_and_a_t_reference():
    few, many = (bo.gee(bo.Model(FORMULA, clusters(groups))) for groups in (49, 50))
    row = few.summary().loc["arm"]
    assert row["p"] == pytest.approx(2 * stats.t(47).sf(abs(row["z"])))
    assert row["upper"] == pytest.approx(row["estimate"] + stats.t(47).ppf(0.975) * row["std_error"])
    assert "Mancl-DeRouen" in repr(few) and "t distribution with 47" in " ".join(repr(few).split())
    assert many.df is None and "Mancl" not in repr(many)


def test_summary_is_population_averaged_without_an_sd():
    logit, probit = (bo.gee(bo.Model(FORMULA, clusters(), link=link)) for link in ("logit", "probit"))
    assert list(logit.summary().index) == list(logit.cov) == ["0|1", "1|2", "2|3", "arm", "x"]
    assert logit.summary().loc["arm", "lower"] > 0 and "population-averaged log odds ratios" in repr(logit)
    assert "odds" not in repr(probit)
    assert pickle.loads(pickle.dumps(logit)).summary().equals(logit.summary())


def test_incomplete_follow_up_is_named_with_and_without_blank_rows():
    data = clusters()
    gone = (data["t"] == 2) & (data["g"] < 10)
    blank, absent, whole = (
        bo.gee(bo.Model("y ~ arm + t + (1 | g)", d)) for d in (data.assign(y=data["y"].mask(gone)), data[~gone], data)
    )
    assert_allclose(blank.estimate, absent.estimate)
    assert "dropout" in repr(blank) and "dropout" in repr(absent) and "dropout" not in repr(whole)
    assert "10 left out" in repr(blank)


@pytest.mark.parametrize("empty", [0, 2, 4])
def test_an_empty_level_is_left_out_and_named(empty):
    data = clusters()
    model = bo.Model(FORMULA, data.assign(y=data["y"] + (data["y"] >= empty)), levels=range(5))
    assert_allclose(numbers(model), numbers(bo.Model(FORMULA, data)))
    assert f"No row has the level {empty}" in repr(bo.gee(model))


@BOTH
@pytest.mark.parametrize("link", CDFS)
def test_separation_is_named_and_spares_the_other_terms(link, association):
    data = clusters(120).assign(y=lambda d: d["y"] * (1 - d["arm"]))
    with pytest.warns(bo.FitWarning, match="do not bound 'arm'"):
        table = bo.gee(bo.Model(FORMULA, data, link=link), association=association).summary()
    assert table.loc["arm"].isna().all()
    controls = bo.gee(bo.Model("y ~ x + (1 | g)", data[data["arm"] == 0], link=link)).summary()
    slack = 1e-5 if association == "independence" else controls.loc["x", "std_error"]
    assert_allclose(table.loc["x"].iloc[:2], controls.loc["x"].iloc[:2], atol=slack)


def test_complete_separation_gives_no_number():
    with pytest.warns(bo.FitWarning, match="separation"):
        table = bo.gee(bo.Model(FORMULA, clusters().assign(y=lambda d: np.digitize(d["x"], [-0.5, 0.5])))).summary()
    assert table["lower"].isna().all()


@pytest.mark.parametrize("groups", [20, 60])
def test_a_term_that_rests_on_one_group_gets_no_interval(groups):
    data = clusters(groups, 8).assign(odd=lambda d: (d["g"] == 2).astype(int))
    with pytest.warns(bo.FitWarning) as caught:
        table = bo.gee(bo.Model("y ~ arm + odd + (1 | g)", data)).summary()
    assert "'odd' comes from a single g" in str(caught[-1].message)
    assert table["lower"].isna().tolist() == [False] * 4 + [True]


def test_a_robust_error_of_zero_is_not_printed():
    with pytest.warns(bo.FitWarning) as caught:
        table = bo.gee(bo.Model("y ~ arm + t + (1 | g)", clusters().assign(y=lambda d: d["g"] % 3))).summary()
    assert "same answer for 't'" in str(caught[-1].message)
    assert table["p"].isna().tolist() == [False] * 3 + [True]


def test_cuts_that_meet_give_no_errors():
    data = clusters().assign(y=lambda d: d["y"].mask((d["y"] == 1) & (d["arm"] == 1), 2))
    with pytest.warns(bo.FitWarning, match="two cuts meet"):
        assert bo.gee(bo.Model(FORMULA, data, nominal="~ arm")).summary()["std_error"].isna().all()


@given(st.integers(0, 10_000), st.sampled_from([{}, {"nominal": "~ arm"}, {"thresholds": "symmetric"}]))
def test_sparse_data_give_an_error_or_a_reason(seed, options):
    data = clusters(6, 2, seed, cuts=np.arange(-3, 5))
    result = estimate_gee(bo.Model(FORMULA, data, levels=range(9), **options).spec)
    assert result.problems or (result.summary()["std_error"] > 0).all()


def test_large_groups_need_no_square_matrix():
    model = bo.Model(FORMULA, clusters(6, 3000))
    tracemalloc.start()
    result = bo.gee(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.converged and peak < 3000**2


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        (FORMULA, clusters(), {"association": "exchangeable"}, "'independence', 'uniform'"),
        (FORMULA, clusters(), {"correction": True}, "'mancl-derouen'"),
        ("y ~ arm + (1 | g) + (1 | t)", clusters(), {}, "'t' is crossed with 'g'"),
        ("y ~ arm", clusters(), {"association": "uniform"}, "no group has two"),
        (FORMULA, clusters(4, 400), {"association": "uniform"}, "limit is 500"),
        (FORMULA, clusters().assign(y=lambda d: d["g"] % 3), {"association": "uniform"}, "no finite estimate"),
        (FORMULA, clusters(2, 30), {}, "spread between groups"),
    ],
)
def test_refusals(formula, data, options, message):
    with pytest.raises(bo.InputError, match=message):
        bo.gee(bo.Model(formula, data), **options)


def test_has_no_group_effects_and_takes_only_a_model():
    result = bo.gee(bo.Model(FORMULA, clusters()))
    with pytest.raises(bo.InputError, match="no group effects"):
        result.with_effects()
    with pytest.raises(bo.InputError, match=r"result\.model"):
        bo.gee(result)


def test_compiles_nothing():
    code = (
        "import sys, bayes_ordinal as bo; bo.gee(bo.Model('pain ~ visit + (1 | patient)', bo.datasets.load('pain')));"
        "sys.exit('pytensor' in sys.modules or 'numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
