"""The checks' pictures: what they draw, what they hide, and that users' text stays text."""

import io
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import stats
from trials import choice_by_patient, trial

import bayes_ordinal as bo
from bayes_ordinal.plot.chains import _band
from bayes_ordinal.plot.quantile_residuals import quantile_residuals

pytestmark = pytest.mark.filterwarnings("error")
NAMES = ["observed", "predictive", "per_cut", "trajectories", "normality", "residuals", "reliability", "traces"]
LEVELS = ["under $5", "$5 to $10", r"$\oops{$"]
FORMULA = "y ~ arm + week + (1 | patient)"


def labelled(patients, weeks=3, sd=1.5, **options):
    """A simulated trial with awkward labels, and ids that a picture must not show."""
    data = trial(patients, weeks, seed=2, sd=sd, effect=0.7, trend=0, cuts=(-1, 1), **options)
    return data[["week"]].assign(
        patient="secret-" + data["patient"].astype(str),
        y=pd.Categorical.from_codes(data["y"], LEVELS, ordered=True),
        arm=np.take(["$a$", r"$\b{$"], data["patient"] % 2),
    )


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


@pytest.fixture(scope="module")
def data():
    return labelled(60)


@pytest.fixture(scope="module")
def fit(data):
    return bo.Model(FORMULA, data).fit(seed=1, progress=False)


@pytest.mark.parametrize("name", NAMES)
def test_a_picture_renders_users_text_names_nobody_and_leaves_pyplot_alone(fit, name):
    before = plt.get_fignums()
    figure = bo.plot.traces(fit, fit.model.parameter_names[1]) if name == "traces" else getattr(bo.plot, name)(fit)
    figure.savefig(io.BytesIO(), dpi=30)  # read as a formula, the labels would raise
    assert "secret" not in words(figure) and plt.get_fignums() == before


def test_observed_bars_are_the_weighted_shares_and_an_empty_level_keeps_its_place(data):
    data = data.assign(w=1 + data.index % 4, y=data["y"].cat.set_categories([LEVELS[0], "unused", *LEVELS[1:]]))
    (axes,) = bo.plot.observed(bo.wald(bo.Model(FORMULA, data, weights="w")), by="week").axes
    counts = data.pivot_table("w", "y", "week", "sum", observed=False)
    np.testing.assert_allclose([bar.get_height() for bar in axes.patches], (counts / counts.sum()).to_numpy().ravel())


def test_the_predictive_picture_holds_the_table(fit):
    table = bo.predictive_check(fit, by="arm", cumulative=True, patients="new", replicates=100)
    grid = bo.plot.predictive(fit, by="arm", cumulative=True, patients="new", replicates=100).axes
    np.testing.assert_allclose([bar.get_width() for axes in grid for bar in axes.patches], table["observed"])
    np.testing.assert_allclose(np.concatenate([axes.lines[0].get_xdata() for axes in grid]), table["estimate"])


def test_per_cut_effects_are_near_those_of_the_nominal_model():
    data = labelled(600)
    common, by_cut = (bo.wald(bo.Model(FORMULA, data, nominal=nominal)) for nominal in (None, "~ week"))
    dots, dashes, _ = bo.plot.per_cut(common, "week").axes[0].lines
    np.testing.assert_allclose(dots.get_xdata(), by_cut.parameters.nominal[0, 0], atol=0.005)
    assert dashes.get_xdata()[0] == pytest.approx(common.parameters.beta[0, 1])


def test_a_named_trajectory_is_in_order_of_time_over_that_patients_probabilities(data):
    fit = bo.Model(FORMULA, data[::-1]).fit(seed=1, progress=False)
    (axes,), rows = bo.plot.trajectories(fit, "secret-7").axes, data[data["patient"] == "secret-7"]
    assert axes.get_title() == "patient secret-7"
    assert axes.lines[0].get_ydata().tolist() == rows["y"].cat.codes.tolist()
    areas = axes.collections[0].get_sizes().reshape(3, 3).T
    expected = bo.probabilities(fit, rows, target="group")["estimate"].to_numpy().reshape(3, 3)
    np.testing.assert_allclose(areas / areas.sum(axis=1, keepdims=True), expected, atol=0.04)


def test_two_kinds_of_patient_show_as_a_dip_at_zero():
    result = bo.wald(bo.Model(FORMULA, labelled(300, weeks=12, sd=0, shift=choice_by_patient([-2, 2]))))
    heights = np.array([bar.get_height() for bar in bo.plot.normality(result).axes[0].patches])
    assert heights[15:17].mean() < 0.5 * stats.norm.pdf(0) < heights.max()


def test_residuals_are_independent_and_normal_under_dropout():
    data = labelled(2000, leaving=0.5)
    values, _ = quantile_residuals(bo.wald(bo.Model(FORMULA, data)), np.random.default_rng(5))
    later = np.flatnonzero(data["week"] > 0)
    assert stats.kstest(values, "norm").pvalue > 0.05 and abs(values[later].mean()) < 0.05
    assert abs(np.corrcoef(values[later], values[later - 1])[0, 1]) < 0.05


def test_a_correct_model_is_calibrated():
    x, y = bo.plot.reliability(bo.wald(bo.Model(FORMULA, labelled(500, leaving=0.5)))).axes[0].lines[-1].get_data()
    assert abs(x - y).mean() < 0.04


def test_traces_hold_each_chains_draws(fit):
    lines = bo.plot.traces(fit, ["week"]).axes[0].lines
    np.testing.assert_array_equal([line.get_ydata() for line in lines], fit.idata["posterior"]["beta"].sel(term="week"))


@pytest.mark.parametrize(("chains", "draws"), [(2, 200), (4, 250), (7, 60)])
def test_the_rank_band_holds_all_chains_in_99_of_100_well_mixed_runs(chains, draws):
    ranks = stats.rankdata(np.random.default_rng(5).normal(size=(1500, chains * draws)), axis=1)
    # A chain's count at a rank is within the limits if that many of its draws, and no more, lie at or below it.
    ranks = np.pad(np.sort(ranks.reshape(-1, chains, draws)), [(0, 0), (0, 0), (1, 1)], constant_values=(0, np.inf))
    (lower, upper), at = _band(chains, draws), chains * np.arange(1, draws + 1)
    held = ((ranks[..., lower] <= at) & (at < ranks[..., upper + 1])).all(axis=(1, 2))
    assert 0.98 < held.mean() < 0.998


def test_traces_show_a_stray_chain_and_its_divergences(fit):
    tree = fit.idata.copy(deep=True)
    tree["posterior"]["beta"].values[1] += 5
    tree["sample_stats"]["diverging"].values[:] = False
    tree["sample_stats"]["diverging"].values[2, [7, 300]] = True
    draws, ranks = bo.plot.traces(replace(fit, idata=tree), ["week"]).axes
    assert draws.collections[0].get_offsets()[:, 0].tolist() == [7, 300]
    x, excess = ranks.lines[1].get_data()
    np.testing.assert_allclose(excess + x, np.clip(4 * x - 3, 0, 1), atol=1e-12)  # it has the highest quarter
    assert excess.min() < ranks.collections[0].get_paths()[0].vertices[:, 1].min()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: bo.plot.observed(fit.model.data), "takes a Model"),
        (lambda fit: bo.plot.residuals(fit.model), "fitted result"),
        (lambda fit: bo.plot.reliability(bo.gee(fit.model)), "GEE"),
        (lambda fit: bo.plot.traces(bo.wald(fit.model)), "model.fit"),
        (lambda fit: bo.plot.traces(fit, ["weeks"]), "Did you mean 'week'"),
        (lambda fit: bo.plot.per_cut(fit, ["weeks"]), "Did you mean 'week'"),
        (lambda fit: bo.plot.trajectories(fit, ["nobody"]), "no patient 'nobody'"),
        (lambda fit: bo.plot.normality(bo.wald(bo.Model("y ~ arm", fit.model.data))), "no group term"),
        (lambda fit: bo.plot.predictive(fit, by=["patient", "week"]), "panels"),
    ],
)
def test_bad_input_is_refused(fit, call, message):
    with pytest.raises(bo.InputError, match=message):
        call(fit)
