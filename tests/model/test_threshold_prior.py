"""The default prior of the thresholds against SciPy's Dirichlet, and long scales against maximum likelihood."""

from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from trials import trial

import bayes_ordinal as bo
from bayes_ordinal.checks.model.prior_sensitivity import prior_sensitivity
from bayes_ordinal.inference.density import warps
from bayes_ordinal.inference.pymc.stick_breaking import student_quantile
from bayes_ordinal.model.priors.induced_dirichlet import concentrations, log_tilt
from bayes_ordinal.simulation.calibration.prior import draw_prior
from validation.many_levels import simulated_trial

T = stats.t(3, 0, 2.5)
SORTED = "student_t(3, 0, 2.5)"


def shares(thresholds):
    return np.diff(T.cdf(thresholds), prepend=0, append=1)


def upper_half():
    """120 ratings between 53 and 100."""
    rng, arm = np.random.default_rng(0), np.arange(120) % 2
    return pd.DataFrame({"arm": arm, "y": np.clip(np.round(72 + 5 * (1.3 * arm + rng.logistic(size=120))), 53, 100)})


@given(st.integers(2, 101), st.integers(0, 1000))
def test_the_density_is_that_of_dirichlet_shares(levels, seed):
    draws, concentration = np.sort(T.rvs((2, levels - 1), random_state=seed)), concentrations(4, levels)
    ours = log_tilt(draws / 2.5, concentration).sum(axis=1) + np.log(np.diff(draws)) @ (concentration[1:-1] - 1)
    assert np.ptp(ours - stats.dirichlet(concentration).logpdf(shares(draws).T)) < 1e-4
    assert np.isfinite(log_tilt(np.zeros(levels - 1), concentration)).all()
    assert concentration.sum() <= 5


@given(st.floats(0.01, 1), st.floats(-8, 8))
def test_a_gaps_coordinate_has_its_inverse_and_its_slope(shape, x):
    warp, points = warps.GapWarp(np.array([shape]), np.array([-3.0])), x + np.array([[-1e-5], [0], [1e-5]])
    logs, log_slopes = warps.log_gaps(points, warp)
    assert np.log((logs[2, 0] - logs[0, 0]) / 2e-5) == pytest.approx(log_slopes[1], abs=1e-5)
    np.testing.assert_allclose(warps.from_log_gaps(logs, warp), points, atol=1e-6)


def test_the_density_has_no_spike_far_out():
    far = np.geomspace(10, 1e20, 2000)
    thresholds = np.column_stack([-far, 0 * far, far, far])
    heights = log_tilt(thresholds, np.full(5, 0.5)).sum(axis=1) + stats.t.logpdf(thresholds, 3).sum(axis=1)
    assert (np.diff(heights) < 0).all()


def test_the_quantile_is_scipys():
    below = np.r_[np.geomspace(1e-12, 0.49, 30), 1 - np.geomspace(1e-6, 0.49, 30)]
    np.testing.assert_allclose(student_quantile(pt.constant(below)).eval(), stats.t.ppf(below, 3), rtol=1e-6)


def test_prior_draws_increase_and_have_dirichlet_shares():
    model = bo.Model("y ~ 1", upper_half(), levels=range(101))
    with model.to_pymc():
        textbook = pm.sample_prior_predictive(2000, random_seed=1)["prior"]["thresholds"].values[0]
    below = np.cumsum(concentrations(4, 101))
    for draws in (textbook, draw_prior(model.spec, 2000, np.random.default_rng(1)).thresholds):
        assert (np.diff(draws) > 0).all()
        for cut in (0, 30, 80, 99):
            assert stats.kstest(T.cdf(draws[:, cut]), stats.beta(below[cut], below[-1] - below[cut]).cdf).pvalue > 1e-5


def test_short_scales_have_sorted_draws():
    assert (bo.Model("y ~ 1", trial()).spec.scaling.concentration == 1).all()
    assert f"sorted draws of {SORTED}" in " ".join(repr(bo.Model("y ~ 1", trial())).split())
    assert "Dirichlet(0.04)" in repr(bo.Model("y ~ 1", upper_half(), levels=range(101)))


def test_runs_of_empty_levels_have_the_conjugate_posterior():
    # Under the logit link this is no exact conjugate, so the Dirichlet's draws are reweighted by the likelihood.
    data, rng = pd.DataFrame({"y": [4, 5, 5, 12, 19]}), np.random.default_rng(1)
    model = bo.Model("y ~ 1", data, levels=range(21))
    fit = model.fit(draws=2500, seed=1, progress=False)
    proposed = rng.dirichlet(concentrations(4, 21) + model.spec.counts, 100_000)
    below = np.clip(np.cumsum(proposed, axis=1)[:, :-1], 0, 1)
    chances = np.diff(stats.logistic.cdf(T.ppf(below)), prepend=0, append=1)
    weights = (chances[:, data.y] / proposed[:, data.y]).prod(axis=1)
    ours = T.cdf(fit.parameters.thresholds)
    assert (abs(ours.mean(axis=0) - weights @ below / weights.sum()) < 0.1 * ours.std(axis=0)).all()


def test_a_pain_scale_agrees_with_maximum_likelihood():
    model = bo.Model("y ~ arm", upper_half(), levels=range(101))
    fit, wald = model.fit(seed=1, progress=False), bo.wald(model).summary().loc["arm"]
    assert fit.problems == []
    assert (np.diff(fit.parameters.thresholds) > 0).all()
    for result in (fit, bo.wald(model, prior=True)):
        assert abs(result.summary().estimate["arm"] - wald.estimate) < 0.3 * wald.std_error
    chances = bo.probabilities(fit, pd.DataFrame({"arm": [0, 1]}), target="population").estimate
    chances = chances.to_numpy().reshape(2, 101).mean(axis=0)
    assert chances[:51].sum() < 0.03
    assert chances.sum() == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:The data do not bound")
def test_symmetric_thresholds_on_a_long_scale():
    model = bo.Model("y ~ arm", simulated_trial(21, np.random.default_rng(2)), levels=range(21), thresholds="symmetric")
    gaps = np.diff(model.fit(seed=1, progress=False).parameters.thresholds)
    assert (gaps > 0).all()
    np.testing.assert_allclose(gaps, gaps[:, ::-1], atol=1e-8)


def test_a_prior_that_leaves_the_ratings_no_probability_is_refused():
    with pytest.raises(bo.InputError, match="no probability under the priors"):
        bo.Model("y ~ treatment", trial(), priors={"beta": "normal(1e30, 1)"}).fit(seed=1, progress=False)


@pytest.mark.parametrize("engine", [lambda m: m.fit(seed=1, progress=False), lambda m: bo.wald(m, prior=True)])
def test_sorted_draws_keep_their_meaning_and_get_the_blame(engine):
    data = simulated_trial(101, np.random.default_rng(1))
    result = engine(bo.Model("y ~ arm", data, levels=range(101), priors={"thresholds": SORTED, "arm": "normal(0, 9)"}))
    assert (result.spec.scaling.concentration == 1).all()
    advice, call = prior_sensitivity(result).advice.splitlines()
    assert "For 'arm', the prior on 'thresholds' pulls" in advice
    assert "priors={'arm': 'normal(0, 9)'}" in call


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_fit_keeps_its_prior_and_its_tree_depths(version):
    fit = bo.load(Path(__file__).parents[1] / "data" / f"fit-version-{version}.nc")
    assert str(fit.spec.priors[0].prior) == SORTED
    assert fit.at_max_depth == 0
    assert prior_sensitivity(fit).status in ("ok", "warn")


@given(
    st.sampled_from(["normal", "t", "cauchy", "half_cauchy", "Half-Normal", "half", "halfx", "induced_dirichlet", ""]),
    st.lists(st.sampled_from(["0", "1", "-1", "nan", "1e999", "1e-320", "", "x"]), max_size=4),
    st.sampled_from(["thresholds", "beta", "sd"]),
)
def test_any_text_gives_a_model_or_an_input_error(name, numbers, key):
    text = f"{name}({', '.join(numbers)})"
    try:
        model = bo.Model("y ~ week + (1 | patient)", trial(), priors={key: text})
    except bo.InputError:
        return
    assert bo.Prior.parse(model.spec.options["priors"][key]) == bo.Prior.parse(text)


def test_a_cauchy_is_a_student_t_with_one_degree_of_freedom():
    priors = {"sd": "half_cauchy(2)", "week": "cauchy(1, 3)"}
    draws = draw_prior(
        bo.Model("y ~ week + (1 | patient)", trial(), priors=priors).spec, 2000, np.random.default_rng(1)
    )
    assert stats.kstest(draws.roots[0].ravel(), stats.halfcauchy(0, 2).cdf).pvalue > 1e-5
    assert stats.kstest(draws.beta.ravel(), stats.cauchy(1, 3).cdf).pvalue > 1e-5
    model = bo.Model("y ~ week + (1 | patient)", trial(), priors={"sd": "half_cauchy(0, 1)"})
    assert "half_cauchy(1)" in repr(model)
    assert model.fit(seed=1, progress=False).problems == []
