"""Wald fits against R's clmm, published fits, statsmodels and dense integration."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from trials import trial
from twins import dense

import bayes_ordinal as bo
from bayes_ordinal.compute.compile import native

FORMULA = "y ~ treatment + week + (1 | patient)"
REFERENCES = [("schizophrenia", link) for link in ("logit", "probit", "cloglog", "loglog")]
REFERENCES += [(name, "logit") for name in ("insomnia", "shoulder", "arthritis", "tvsfp")]


def dense_groups(model, values):
    """`dense` for each patient, at thresholds, coefficients and an sd."""
    spec, count = model.spec, len(model.levels) - 1
    edges, eta = np.r_[-1e100, values[:count], 1e100], spec.design.x @ values[count:-1]
    for rows in (spec.codes[0] == group for group in range(spec.codes[0].max() + 1)):
        y = spec.y[rows]
        yield dense(
            model.link, edges[y] - eta[rows], edges[y + 1] - eta[rows], np.full((1, len(y)), values[-1]), points=2001
        )


def dense_loglik(model, values):
    return sum(group[0] for group in dense_groups(model, values))


@pytest.mark.parametrize("key", REFERENCES)
def test_matches_clmm(clmm, key):
    r = clmm[key]
    result = bo.wald(bo.Model(r["formula"], r["frame"], link=r["link"]))
    table = result.summary()
    assert result.loglik == pytest.approx(r["loglik"], abs=0.001)
    assert result.aic == pytest.approx(2 * (len(table) - r["loglik"]), abs=0.002)
    np.testing.assert_allclose(table.estimate, [*r["estimate"].values(), r["sd"]], atol=0.001)
    np.testing.assert_allclose(table.std_error[:-1], list(r["std_error"].values()), rtol=0.01)
    np.testing.assert_allclose(np.sqrt(np.diag(result.cov)), table.std_error)
    assert ("odds_ratio" in table) == (r["link"] == "logit")


ITEMS = "SexItems ~ Item2vs1 + Item3vs1 + (1 | ID)"
DRUG = "imps79o ~ TxDrug + SqrtWeek + TxSWeek + "
# From the mixor vignette (Archer, Hedeker, Nordgren and Gibbons), in our signs. Its sds are roots of its variances.
PUBLISHED = [
    ("schizophrenia", DRUG + "(1 + SqrtWeek | id)", {}, -1662.743,
     [-7.318831, -3.417571, -0.811659, 0.057917, -0.882261, -1.694861, 2.645306, 1.417362, -0.402339]),
    ("schizophrenia", DRUG + "(1 + SqrtWeek || id)", {}, -1669.325,
     [-6.79432, -3.01715, -0.59587, 0.08664, -0.69872, -1.66334, 2.025643, 1.116208]),
    ("norcag", ITEMS, {"group_weights": "freq"}, -1218.427,
     [2.081101, 3.21533, 4.864335, 3.807599, -0.570918, 2.267067]),
    ("norcag", ITEMS, {"group_weights": "freq", "nominal": "~ Item2vs1 + Item3vs1"}, -1200.805,
     [1.81905, 3.41132, 5.03097, 3.15542, 4.11604, 4.2201, -0.59966, -0.33648, -1.21696, 2.097644]),
    ("norcag", ITEMS, {"group_weights": "freq", "scale": "~ Item2vs1 + Item3vs1"}, -1209.303,
     [2.22116, 3.6129, 5.83479, 4.50668, -0.62054, 0.63125, -0.0154, 2.605304]),
]  # fmt: skip


@pytest.mark.parametrize(("name", "formula", "options", "loglik", "estimates"), PUBLISHED)
def test_matches_published_fits(shared, name, formula, options, loglik, estimates):
    result = bo.wald(bo.Model(formula, pd.read_csv(shared / "data" / f"{name}.csv"), **options))
    assert result.loglik == pytest.approx(loglik, abs=0.01)
    assert (abs(result.estimate - estimates) < 0.05 * result.std_error).all()


def test_three_levels_match_stata(shared):
    data = pd.read_csv(shared / "data" / "tvsfp.csv")
    nested, plain = (
        bo.wald(bo.Model(f"thksord ~ thkspre + cc * tv{more}", data)) for more in (" + (1 | class) + (1 | school)", "")
    )
    assert nested.loglik == pytest.approx(-2114.5881, abs=0.05)
    assert plain.loglik == pytest.approx(-2125.1032, abs=0.001)
    assert "school effects by the Laplace approximation" in nested.summary().attrs["notes"][0]
    assert bo.likelihood_ratio(plain, nested).statistic[0] == pytest.approx(2 * (2125.1032 - 2114.5881), abs=0.02)


def test_crossed_factors_match_clmm(shared):
    data = pd.read_csv(shared / "data" / "trolley.csv", sep=";")
    result = bo.wald(bo.Model("response ~ action + intention + contact + (1 | id) + (1 | story)", data))
    # R's clmm (ordinal 2025.12-29), with the Laplace approximation for both factors.
    theirs = [-4.34576, -3.38409, -2.56224, -1.022, 0.05831, 1.50344, -1.24449, -0.93409, -1.86508, 1.95315, 0.54277]
    errors = [0.20099, 0.19898, 0.19779, 0.19652, 0.19643, 0.19771, 0.0565, 0.05121, 0.07611]
    assert (abs(result.estimate - theirs) < 0.2 * result.std_error).all()
    np.testing.assert_allclose(result.std_error[:9], errors, rtol=0.01)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_without_groups_matches_statsmodels(link):
    data = trial(200, 2, cuts=(-1, -0.5, 0.5, 2))
    ours = bo.wald(bo.Model("y ~ age + week", data, link=link))
    theirs = OrderedModel(data.y, data[["age", "week"]], distr=link).fit(method="newton", disp=False)
    np.testing.assert_allclose(
        ours.estimate[:4], theirs.model.transform_threshold_params(theirs.params)[1:-1], atol=1e-4
    )
    np.testing.assert_allclose(ours.estimate[4:], theirs.params[:2], atol=1e-4)
    np.testing.assert_allclose(ours.std_error[[4, 5, 0]], theirs.bse[:3], rtol=0.002)


@pytest.mark.parametrize(
    ("link", "patients", "visits", "sd"), [("logit", 20, 4, 6), ("probit", 20, 30, 4), ("logit", 6, 2000, 1)]
)
def test_hard_data_match_dense_integration(link, patients, visits, sd):
    data = trial(patients, visits, sd=sd, link=link)
    model = bo.Model("y ~ treatment + (1 | patient)", data, link=link)
    result = bo.wald(model)
    assert result.loglik == pytest.approx(dense_loglik(model, result.estimate), abs=0.001)
    for step in result.root.T / 20:
        assert dense_loglik(model, result.estimate + step) == pytest.approx(
            dense_loglik(model, result.estimate - step), abs=5e-4
        )


def test_modes_and_profile_interval():
    model = bo.Model("rating ~ temp + contact + (1 | judge)", bo.datasets.load("wine"))
    result = bo.wald(model)
    peaks = [grid[0, shares.argmax()] * result.estimate[-1] for _, grid, shares in dense_groups(model, result.estimate)]
    np.testing.assert_allclose(result.modes["judge"]["Intercept"], peaks, atol=0.006)
    row = result.summary().iloc[-1]
    assert np.isnan(row.z)
    assert np.isnan(row.p)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)

    def minus_loglik(values, sd):
        edges, eta = np.r_[-np.inf, values[:4], np.inf], (model.spec.design.x @ values[4:])[:, None] + sd * nodes
        rows = stats.logistic.cdf(edges[model.spec.y + 1, None] - eta) - stats.logistic.cdf(
            edges[model.spec.y, None] - eta
        )
        return -np.log(pd.DataFrame(rows).groupby(model.spec.codes[0]).prod() @ weights / weights.sum()).sum()

    for sd in (row.lower, row.upper):
        drop = optimize.minimize(minus_loglik, result.estimate[:-1], (sd,)).fun + result.loglik
        assert 2 * drop == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)


def test_prior_mode_has_no_jacobian():
    priors = {"beta": "normal(0.5, 0.3)", "thresholds": "student_t(4, 0, 1)", "sd": "half_student_t(3, 0.5)"}
    model = bo.Model(FORMULA, trial(20, 4, sd=2), priors=priors)
    result = bo.wald(model, prior=True)

    def height(values):
        prior = stats.t.logpdf(values[:3], 4).sum() + stats.norm.logpdf(values[3:5], 0.5, 0.3).sum()
        return dense_loglik(model, values) + prior + stats.t.logpdf(values[5], 3, 0, 0.5)

    for step in result.root.T / 20:
        assert height(result.estimate + step) == pytest.approx(height(result.estimate - step), abs=2e-4)
    assert result.aic is None
    assert result.loglik == pytest.approx(dense_loglik(model, result.estimate), abs=0.001)


def test_units_row_order_and_index_change_nothing():
    data = trial().assign(x=lambda d: d.age + 100_000)
    formula = "y ~ treatment * x + (1 | patient)"
    large = bo.wald(bo.Model(formula, data)).summary()
    small = bo.wald(
        bo.Model(formula, data.assign(x=data.x / 100_000).sample(frac=1, random_state=1).set_axis([0] * 180))
    ).summary()
    np.testing.assert_allclose(large.z, small.z, atol=1e-4)
    assert small.estimate["x"] == pytest.approx(large.estimate["x"] * 100_000, rel=1e-4)


def test_weights_repeat_rows_and_group_weights_repeat_groups():
    data = trial().assign(n=lambda d: 1 + d.index % 3, copies=lambda d: 1 + d.patient % 4)
    rows = data.loc[data.index.repeat(data.n)]
    groups = pd.concat([rows[rows.copies > k].assign(patient=lambda d, k=k: d.patient + 100 * k) for k in range(4)])
    weighted = bo.wald(bo.Model(FORMULA, data, weights="n", group_weights="copies"), prior=True)
    repeated = bo.wald(bo.Model(FORMULA, groups), prior=True)
    assert weighted.loglik == pytest.approx(repeated.loglik, abs=1e-3)
    pd.testing.assert_frame_equal(weighted.summary(), repeated.summary(), atol=1e-3)


def test_an_offset_is_a_known_coefficient():
    data = trial()
    free = bo.wald(bo.Model("y ~ treatment + age", data))
    fixed = bo.wald(bo.Model("y ~ treatment + offset(known)", data.assign(known=data.age * free.estimate[-1])))
    np.testing.assert_allclose(fixed.estimate, free.estimate[:-1], atol=1e-4)


@pytest.mark.parametrize("formula", [FORMULA, "y ~ treatment + week"])
def test_separation_gets_no_number(formula):
    data = trial(sd=2).assign(y=lambda d: d.y.where(d.treatment == "control", 0))
    with pytest.warns(bo.FitWarning, match=r"do not bound 'treatment\[drug\]' \("):
        table = bo.wald(bo.Model(formula, data)).summary()
    assert table.loc["treatment[drug]"].isna().all()
    alone = bo.wald(bo.Model(formula.replace("treatment + ", ""), data.query("treatment == 'control'"))).summary()
    pd.testing.assert_frame_equal(table.drop("treatment[drug]"), alone, atol=0.005, rtol=0.01)
    assert np.isfinite(bo.wald(bo.Model(formula, data), prior=True).summary().upper).all()


def test_an_sd_at_zero_is_said():
    data = trial(40, 4).assign(y=np.random.default_rng(0).permuted(np.tile(np.arange(4), (40, 1)), axis=1).ravel())
    with pytest.warns(bo.FitWarning, match="estimated at 0"):
        result = bo.wald(bo.Model(FORMULA, data))
    plain, row = bo.wald(bo.Model("y ~ treatment + week", data)), result.summary().iloc[-1]
    np.testing.assert_allclose(result.std_error[:-1], plain.std_error, rtol=0.001)
    assert (row.estimate, row.lower) == (0, 0)
    assert np.isnan(row.std_error)
    assert 0.05 < row.upper < 1
    assert bo.likelihood_ratio(plain, result).p[0] == 1


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_one_rating_a_patient_gives_no_ordinary_sd(link):
    with pytest.warns(bo.FitWarning, match="one rating"):
        result = bo.wald(bo.Model("y ~ treatment + age + (1 | patient)", trial(200, 1), link=link))
    assert np.isnan(result.summary().std_error).all()


@pytest.mark.filterwarnings("ignore:.*estimated at 0")
def test_small_nested_trials_do_not_stop_at_a_saddle():
    for seed in range(15):
        data = trial(20, seed=seed, sd=0.7).assign(site=lambda d: d.patient // 2)
        nested, plain = (bo.wald(bo.Model(FORMULA + more, data)) for more in (" + (1 | site)", ""))
        assert nested.converged
        assert nested.loglik > plain.loglik - 0.001


def test_empty_levels_are_left_out_and_named():
    result = bo.wald(bo.Model(FORMULA, trial().query("y != 2"), levels=[0, 1, 2, 3]))
    assert list(result.summary().index[:2]) == ["0|1", "1|3"]
    assert "No row has the level 2" in repr(result)


def test_likelihood_ratio():
    data = trial(sd=1.5)
    none, time, full = (bo.wald(bo.Model(f, data)) for f in ("y ~ week", "y ~ week + (1 | patient)", FORMULA))
    assert bo.likelihood_ratio(time, full).p[0] == pytest.approx(stats.chi2.sf(2 * (full.loglik - time.loglik), 1))
    assert bo.likelihood_ratio(none, time).p[0] == pytest.approx(stats.chi2.sf(2 * (time.loglik - none.loglik), 1) / 2)
    for smaller, cause in [
        (full, "special case"),
        (bo.wald(bo.Model("y ~ age", data)), "special case"),
        (bo.wald(bo.Model("y ~ week", data, link="probit")), "same link"),
        (bo.wald(bo.Model("y ~ week", data.iloc[1:])), "different ratings"),
        (bo.wald(none.model, prior=True), "prior=False"),
    ]:
        with pytest.raises(bo.InputError, match=cause):
            bo.likelihood_ratio(smaller, time)


def test_the_worked_wald_summary():
    row = bo.wald_table(-0.70, 0.24).iloc[0]
    assert row[["p", "lower", "upper", "odds_ratio"]].tolist() == pytest.approx(
        [0.0035, -1.1704, -0.2296, 0.4966], abs=5e-5
    )
    assert row[["z", "odds_ratio_lower", "odds_ratio_upper"]].tolist() == pytest.approx(
        [-2.917, 0.310, 0.795], abs=5e-4
    )
    assert bo.wald_table([-0.40], [1]).odds_ratio[0] == pytest.approx(0.6703, abs=5e-5)
    with pytest.raises(bo.InputError, match="above 0"):
        bo.wald_table(1, 0)


def test_wald_and_fit_share_one_compiled_function():
    bo.Model(FORMULA, trial()).fit(seed=1, progress=False)
    compiled = set(native._compiled)
    result = bo.wald(
        bo.Model("y ~ age * treatment + (1 | patient)", trial(31, 5, sd=2, cuts=(-1, 0, 1, 2, 3)), link="probit")
    )
    assert set(native._compiled) == compiled
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).summary(), result.summary())
