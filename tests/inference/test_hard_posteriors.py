"""Two modes against a grid, few groups, and what a rerun or a cut-short tree may not hide."""

import numpy as np
import pytest
from arviz_stats import diagnose
from hypothesis import given
from hypothesis import strategies as st
from trials import trial

import bayes_ordinal as bo
from bayes_ordinal.inference.density import warps
from bayes_ordinal.inference.nuts import fast_path
from validation.conflict import CASES


@pytest.mark.parametrize("name", ["9 of 46 against 37", "Cauchy", "a group term"])
def test_a_sceptical_prior_against_the_data_gives_both_modes(name):
    case = CASES[name]
    (values, shares), fit = case.exact(), case.model().fit(seed=1, progress=False)
    assert 0.1 < shares @ (values < 0.5) < 0.9
    assert fit.problems == []
    assert fit.draws.shape[:2] == (4, 1000)
    assert (case.draws(fit) < 0.5).mean() == pytest.approx(shares @ (values < 0.5), abs=0.06)
    assert case.draws(fit).mean() == pytest.approx(shares @ values, abs=0.15)


@given(st.floats(1, 100), st.floats(-1.1, 1.1))
def test_the_sds_coordinate_is_odd_and_has_its_slope(reach, share):
    warp, x = warps.SdWarp(np.array([2.0]), np.array([reach])), share * reach + np.array([-1e-5, 0, 1e-5])
    sds, slopes = warps.signed_sd(x, warp)
    assert (sds[2] - sds[0]) / 2e-5 == pytest.approx(slopes[1], rel=1e-4)
    np.testing.assert_allclose(warps.signed_sd(-x, warp)[0], -sds)


def doctored(monkeypatch, change):
    """A fit whose runs each pass through `change`, which takes the run's number and its trace."""
    real, runs = fast_path.run_nuts, []

    def run_nuts(compiled, run):
        runs.append(run)
        change(len(runs), trace := real(compiled, run))
        return trace

    monkeypatch.setattr(fast_path, "run_nuts", run_nuts)
    return bo.Model("y ~ treatment", trial()).fit(seed=1, progress=False, method="quadrature")


def test_a_rerun_that_misses_a_region_is_set_aside(monkeypatch):
    def first_finds_another_mode(number, trace):
        if number == 1:
            trace.variables["x"][0, :, -1] += 30

    with pytest.warns(bo.FitWarning) as caught:
        fit = doctored(monkeypatch, first_finds_another_mode)
    assert fit.r_hat.max() > 1.2
    assert any("was set aside" in str(warning.message) for warning in caught)


def test_a_rerun_that_covers_the_draws_replaces_them(monkeypatch):
    def first_diverges(number, trace):
        trace.statistics["diverging"][0, 0] = number == 1

    fit = doctored(monkeypatch, first_diverges)
    assert (fit.problems, fit.sampling.target_accept) == ([], 0.95)


def test_tree_depth_is_reported_and_arviz_reads_it(monkeypatch, capsys):
    def cut_short(number, trace):
        trace.statistics["reached_max_treedepth"][0, :7] = True

    with pytest.warns(bo.FitWarning, match="7 of 4,000 draws reached the greatest tree depth"):
        fit = doctored(monkeypatch, cut_short)
    diagnose(fit.idata)
    assert "7 of 4000" in capsys.readouterr().out


def test_the_textbook_model_with_no_predictor_is_quiet(caplog, capfd):
    fit = bo.Model("y ~ (1 | patient)", trial()).fit(seed=1, progress=False, method="explicit")
    assert fit.sampling.route == "explicit"
    assert "Traceback" not in caplog.text + capfd.readouterr().err
