import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bayes_ordinal as bo
from bayes_ordinal.model.predictor import cuts
from bayes_ordinal.model.priors.user_scale import to_standard, to_user
from bayes_ordinal.simulation.calibration.prior import draw_prior, log_prior

LEVELS = ["low", "mid", "high"]
FORMULA = "y ~ treatment + (1 | patient)"
SD = "sd(Intercept | patient)"
TRUTH = {"low|mid": -1, "mid|high": 1, "treatment[treatment]": 0.8, SD: 2}
CDFS = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda x: 1 - np.exp(-np.exp(x)),
    "loglog": lambda x: np.exp(-np.exp(-x)),
}


def averaged(link, x, sd):
    return integrate.quad(lambda v: CDFS[link](x - sd * v) * np.exp(-v * v / 2), -9, 9)[0] / np.sqrt(2 * np.pi)


def cumulative(data):
    return pd.crosstab(data["treatment"], data["y"], normalize="index").to_numpy().cumsum(axis=1)[:, :-1]


@pytest.mark.parametrize("link", CDFS)
def test_shares_are_the_models(link):
    data = bo.simulate(FORMULA, bo.parallel_trial(60_000, [0]), TRUTH, levels=LEVELS, link=link, seed=1)
    expected = [[averaged(link, cut - eta, 2) for cut in (-1, 1)] for eta in (0, 0.8)]
    assert cumulative(data) == pytest.approx(np.array(expected), abs=0.01)


def test_per_cut_effects_scale_and_offset():
    design = bo.parallel_trial(60_000, [0]).assign(o=0.5)
    truth = {"low|mid": -1, "mid|high": 1, "log_scale(treatment[treatment])": np.log(2)}
    truth |= {"treatment[treatment] at low|mid": 1, "treatment[treatment] at mid|high": -0.5}
    options = {"nominal": "~ treatment", "scale": "~ treatment"}
    data = bo.simulate("y ~ offset(o)", design, truth, levels=LEVELS, seed=1, **options)
    assert cumulative(data) == pytest.approx(special.expit([[-1.5, 0.5], [-2.5 / 2, 1 / 2]]), abs=0.01)
    with pytest.raises(bo.InputError, match="cross"):
        bo.simulate("y ~ 1", design, truth | {"treatment[treatment] at mid|high": 4}, levels=LEVELS, **options)


def test_a_patients_ratings_share_correlated_effects():
    truth = {"0|1": 0, "visit": 0, SD: 1, "sd(visit | patient)": 2, "cor(Intercept, visit | patient)": -0.9}
    design = bo.parallel_trial(40_000, [0, 1])
    data = bo.simulate("y ~ visit + (1 + visit | patient)", design, truth, levels=[0, 1], link="probit", seed=1)
    first, second = data["y"].to_numpy().reshape(-1, 2).T
    # Two normals with the correlation r have the same sign with the chance 1/2 + arcsin(r) / pi.
    r = (1 - 1.8) / np.sqrt(2 * (1 + 1 + 4 - 3.6))
    assert (first == second).mean() == pytest.approx(0.5 + np.arcsin(r) / np.pi, abs=0.01)


def test_the_design_is_kept_and_a_seed_repeats():
    design = bo.parallel_trial(20).set_index(np.arange(60) // 2).assign(note=" ")
    before, data = design.copy(), bo.simulate(FORMULA, design, TRUTH, levels=LEVELS, seed=3)
    pd.testing.assert_frame_equal(design, before)
    pd.testing.assert_frame_equal(data.drop(columns="y"), before)
    assert bo.Model(FORMULA, data).levels == tuple(LEVELS)
    again = bo.simulate(FORMULA, pl.from_pandas(design), pd.Series(TRUTH), levels=LEVELS, seed=3)
    assert again["y"].tolist() == data["y"].tolist()
    assert bo.simulate(FORMULA, design, TRUTH, levels=LEVELS, seed=4)["y"].tolist() != data["y"].tolist()


def test_a_fit_keeps_its_link_and_centring_on_a_new_design():
    formula, truth = "y ~ scale(x)", {"low|mid": -1, "mid|high": 1, "scale(x)": 1}
    data = bo.simulate(formula, pd.DataFrame({"x": np.arange(400)}), truth, levels=LEVELS, link="probit", seed=1)
    result = bo.wald(bo.Model(formula, data, link="probit"))
    new = bo.simulate(formula, pd.DataFrame({"x": [300] * 40_000}), result, seed=1)
    eta = result.estimate[2] * (300 - data["x"].mean()) / data["x"].std()
    shares = new["y"].value_counts(normalize=True, sort=False).cumsum()[:2]
    assert shares.tolist() == pytest.approx(stats.norm.cdf(result.estimate[:2] - eta), abs=0.01)
    with pytest.raises(bo.InputError, match="fit has link='probit'"):
        bo.simulate(formula, data, result, link="logit")
    with pytest.raises(bo.InputError, match="fit's formula"):
        bo.simulate("y ~ x", data, result)


def test_gee_cannot_give_ratings():
    data = bo.simulate(FORMULA, bo.parallel_trial(60), TRUTH, levels=LEVELS, seed=1)
    with pytest.raises(bo.InputError, match="does not estimate every parameter"):
        bo.simulate(FORMULA, data, bo.gee(bo.Model(FORMULA, data)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parameters": TRUTH | {"treatment": 1}}, r"Did you mean 'treatment\[treatment\]'"),
        ({"parameters": {"low|mid": 0}}, r"lacks 'mid\|high'"),
        ({"parameters": TRUTH | {"low|mid": 2}}, "must increase"),
        ({"parameters": TRUTH | {SD: -1}}, "an sd is 0 or more"),
        ({"parameters": TRUTH | {SD: np.nan}}, "finite number"),
        ({"parameters": [1, 2]}, "takes a fit, or a dict"),
        ({"levels": None}, "Give levels="),
        ({"levels": ["low"]}, "at least two"),
        ({"design": [1, 2]}, "design must be a pandas"),
        ({"design": bo.parallel_trial(4).assign(patient=[None, *range(11)])}, "missing patient"),
        ({"seed": -1}, "seed="),
        ({"dropout": 10}, "chance for each visit"),
        ({"dropout": 0.1}, "time="),
        ({"dropout": bo.Dropout(0.1, {"y": {"hgh": 2}}), "time": "visit"}, "Did you mean 'high'"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(bo.InputError, match=message):
        bo.simulate(FORMULA, **{"design": bo.parallel_trial(4), "parameters": TRUTH, "levels": LEVELS} | change)


def test_dropout_goes_by_arm_visit_and_last_rating():
    visits = ["pre", "post", "follow-up"]
    odds = {"treatment": {"treatment": 2}, "visit": {"follow-up": 0.5}, "y": {"high": 3}}
    design = bo.parallel_trial(60_000, visits).astype({"visit": str})
    data = bo.simulate(FORMULA, design, TRUTH, levels=LEVELS, seed=1, dropout=bo.Dropout(0.2, odds), time="visit")
    y, arm = data["y"].cat.codes.to_numpy().reshape(-1, 3), np.arange(60_000) % 2
    assert (y[:, 0] >= 0).all() and (y[y[:, 1] < 0, 2] < 0).all()
    for visit, treated, last in np.ndindex(2, 2, 3):
        expected = 0.25 * 0.5**visit * 2**treated * 3 ** (last == 2)
        left = y[(arm == treated) & (y[:, visit] == last), visit + 1] < 0
        assert stats.binomtest(left.sum(), len(left), expected / (1 + expected)).pvalue > 0.001


def test_dropout_follows_the_visits_and_not_the_rows():
    design = bo.parallel_trial(200, [0, 2, 10]).sample(frac=1, random_state=1)
    data = bo.simulate(FORMULA, design, TRUTH, levels=LEVELS, seed=1, dropout=0.4, time="visit")
    missed = data.sort_index()["y"].isna().to_numpy().reshape(-1, 3)
    assert missed.any() and not missed[:, 0].any() and (missed[:, 1] <= missed[:, 2]).all()


def test_layouts():
    parallel = bo.parallel_trial(9, [0, 4], ["usual", "new", "new"])
    assert parallel.groupby("treatment")["patient"].nunique().to_dict() == {"usual": 3, "new": 6}
    assert list(parallel["treatment"].cat.categories) == ["usual", "new"] and parallel["visit"].dtype.kind == "i"
    crossover = bo.crossover_trial(6, ["ABC", "BCA", "CAB"])
    assert (pd.crosstab(crossover["period"], crossover["treatment"]) == 2).all(axis=None)
    assert (pd.crosstab(crossover["patient"], crossover["treatment"]) == 1).all(axis=None)
    for bad in (lambda: bo.parallel_trial(4, 3), lambda: bo.parallel_trial(10**9), lambda: bo.crossover_trial(4, "AB")):
        with pytest.raises(bo.InputError):
            bad()


@given(st.sampled_from(list(CDFS)), st.floats(0, 4), st.floats(0.2, 5), st.sampled_from(["conditional", "population"]))
def test_trial_parameters_give_back_the_shares_and_the_ratio(link, sd, ratio, target):
    shares = dict(zip(LEVELS, [0.2, 0.35, 0.45], strict=True))
    low, high, effect, spread = bo.trial_parameters(
        shares, ratio, target=target, sd=sd, cut="mid|high", link=link
    ).values()
    assert [averaged(link, cut, spread) for cut in (low, high)] == pytest.approx([0.2, 0.55], abs=1e-5)
    control, treated = (averaged(link, high - eta, sd * (target == "population")) for eta in (0, effect))
    assert special.logit(control) - special.logit(treated) == pytest.approx(np.log(ratio), abs=1e-4)


@pytest.mark.parametrize(
    ("shares", "options", "message"),
    [
        ([30, 30, 40], {}, "add up to 1"),
        ([0.3, 0.3, 0.4], {"sd": 1}, "Say which odds ratio"),
        ([0.3, 0.3, 0.4], {"sd": 1, "target": "population"}, "cut="),
        ([0.3, 0.3, 0.4], {"link": "probit"}, "cut="),
    ],
)
def test_trial_parameters_refuse_what_is_ambiguous(shares, options, message):
    with pytest.raises(bo.InputError, match=message):
        bo.trial_parameters(dict(zip(LEVELS, shares, strict=True)), 2, **options)


def spec_of(formula, **options):
    rows = bo.parallel_trial(20, [0, 1, 4]).assign(y=np.arange(60) % 7, x=np.random.default_rng(0).normal(50, 3, 60))
    return bo.Model(formula, rows, **options).spec


def test_prior_draws_follow_the_users_priors():
    priors = {"thresholds": "normal(1, 3)", "x": "student_t(4, 1, 2)", "cor": "lkj(3)"}
    priors |= {"sd": "exponential(2)", SD: "half_normal(3)"}
    spec = spec_of("y ~ x + (1 + visit + x | patient)", priors=priors)
    draws = pd.DataFrame(spec.layout.flatten(draw_prior(spec, 4000, np.random.default_rng(1))), None, spec.layout.names)
    expected = {
        "5|6": lambda x: stats.norm.cdf(x, 1, 3) ** 6,
        "x": stats.t(4, 1, 2).cdf,
        SD: stats.halfnorm(0, 3).cdf,
        "sd(visit | patient)": stats.expon(0, 0.5).cdf,
        # Under LKJ(eta) in d dimensions, each correlation is a beta with both shapes eta - 1 + d / 2.
        "cor(visit, x | patient)": stats.beta(3.5, 3.5, -1, 2).cdf,
    }
    assert min(stats.kstest(draws[name], cdf).pvalue for name, cdf in expected.items()) > 0.001


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ (1 | patient)", {}),
        ("y ~ treatment * x + (1 + visit + x | patient)", {}),
        ("y ~ x + offset(visit) + (1 + visit || patient)", {"nominal": "~ treatment + visit", "scale": "~ visit"}),
        ("y ~ x", {"nominal": "~ treatment", "thresholds": "symmetric"}),
    ],
)
def test_prior_draws_are_ordered_and_map_back(formula, options):
    spec = spec_of(formula, **options)
    draws = draw_prior(spec, 2000, np.random.default_rng(1))
    assert (np.diff(cuts(draws, spec.design)) > 0).all()
    back = to_user(to_standard(draws, spec.scaling), spec.scaling)
    np.testing.assert_allclose(spec.layout.flatten(back), spec.layout.flatten(draws), rtol=1e-6, atol=1e-9)


def test_log_prior_is_the_stated_density():
    spec = spec_of("y ~ x + (1 | patient)", priors={"thresholds": "normal(0, 5)", "x": "normal(1, 2)"})
    draws = draw_prior(spec, 50, np.random.default_rng(1))
    stated = stats.norm.logpdf(draws.thresholds, 0, 5).sum(axis=1) + stats.norm.logpdf(draws.beta[:, 0], 1, 2)
    stated += stats.t.logpdf(draws.roots[0][:, 0, 0], 3, 0, 2.5)
    assert np.ptp(sum(part.sum(axis=1) for part in log_prior(spec, draws).values()) - stated) < 1e-9
