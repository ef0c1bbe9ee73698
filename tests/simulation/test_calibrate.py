from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_ordinal as bo
from bayes_ordinal.inference.nuts import fast_path
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.simulation.calibration import trial as calibration_trial
from bayes_ordinal.simulation.calibration.trial import CalibrationTrial
from bayes_ordinal.simulation.unweighted import unweighted
from validation.calibration import INTERCEPT, Study

MODEL = Study(INTERCEPT, 12, 3, 0).model()


def calibrate(trials):
    """In this process, where a fault can be planted."""
    with ThreadPoolExecutor(1) as executor:
        return bo.calibrate(MODEL, trials=trials, draws=150, seed=1, executor=executor, progress=False)


@pytest.fixture(scope="module")
def sound():
    return calibrate(60)


def test_the_sampler_passes(sound):
    assert sound.ok and "Calibration passes" in repr(sound)
    assert {*MODEL.parameter_names, "u(Intercept | patient)[1]", "log-likelihood"} <= set(sound.ranks)
    assert len(sound.ranks) == 60 and sound.fits["empty_levels"].any()
    assert sound.ranks.min(axis=None) == 0 and sound.ranks.max(axis=None) == 99


def test_a_wrong_density_fails(monkeypatch):
    # The prior counted ten times. A dropped Jacobian needs hundreds of trials: validation/calibration.py has it.
    monkeypatch.setattr(fast_path, "POSTERIOR", np.array([10.0, 1.0]))
    found = calibrate(20)
    assert not found.ok and "Calibration fails" in found.verdict


def test_shrunken_patient_effects_fail(monkeypatch):
    effects = Fit.effects
    monkeypatch.setattr(Fit, "effects", lambda fit, draws: tuple(0.6 * u for u in effects(fit, draws)))
    table = calibrate(20).table
    assert table.loc["spread of u(Intercept | patient) / sd", "status"] == "fail"
    assert (table.loc[MODEL.parameter_names, "status"] == "ok").all()


def test_a_fit_that_breaks_down_is_shown_and_fails_the_verdict(monkeypatch):
    def broken(*arguments):
        raise RuntimeError("no start was found")

    monkeypatch.setattr(calibration_trial, "short_fit", broken)
    found = calibrate(20)
    assert not found.ok and "20 fits broke down" in repr(found)
    assert (found.fits["route"] == "failed: no start was found").all()


def test_uniform_ranks_fail_one_time_in_a_hundred(sound):
    rng = np.random.default_rng(1)
    tables = (pd.DataFrame(rng.integers(100, size=(60, 5))) for _ in range(400))
    failures = sum(not replace(sound, ranks=ranks, seed=seed).ok for seed, ranks in enumerate(tables))
    assert stats.binomtest(failures, 400, 0.01, alternative="greater").pvalue > 0.01


def test_each_weighted_rating_is_simulated_by_itself():
    rows = MODEL.data.assign(times=np.arange(36) % 3 + 1, copies=lambda rows: rows["patient"] % 2 + 1)
    model = bo.Model(INTERCEPT, rows, weights="times", group_weights="copies")
    spec = unweighted(model.spec)
    assert np.bincount(spec.codes[0]).tolist() == [6] * 18 and (spec.frequency == 1).all()
    assert "u(Intercept | patient)[12]" in CalibrationTrial(spec, 100, 1)(0).ranks
    assert spec.groupings[0].labels[:3].tolist() == ["1", "1 (copy 2)", "2"]


def test_the_plot_has_each_quantitys_ranks(sound):
    figure = bo.plot.ranks(sound, ["visit", "log-likelihood"])
    assert [axes.get_title().split("\n")[0] for axes in figure.axes] == ["visit", "log-likelihood"]
    x, y = figure.axes[1].lines[-1].get_data()
    assert y == pytest.approx(stats.ecdf(sound.pit["log-likelihood"]).cdf.evaluate(x) - x, abs=0.04)
    with pytest.raises(bo.InputError, match="Did you mean 'visit'"):
        bo.plot.ranks(sound, ["vist"])


@pytest.mark.parametrize("change", [{"trials": 5}, {"draws": 10}, {"model": "y ~ x"}, {"executor": "dask"}])
def test_bad_input_is_refused(change):
    with pytest.raises(bo.InputError):
        bo.calibrate(**{"model": MODEL} | change)
