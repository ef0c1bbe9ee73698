"""Wald fits whose covariance of group effects is singular, against a likelihood in NumPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special
from statsmodels.tools.numdiff import approx_fprime, approx_hess
from trials import trial

import bayes_ordinal as bo

NODES, MASS = special.roots_hermitenorm(40)
MASS = MASS / MASS.sum()


def mirrored(angles, trials=12):
    """Simulated people whose intercept and two slopes lie in a plane: a covariance of rank 2, with no correlation of 1.

    The latent errors are evenly spaced quantiles, so out of that plane people differ by less than chance.
    """
    x1, x2, draw = np.meshgrid([0, 1], [0, 1], (np.arange(trials) + 0.5) / trials, indexing="ij")
    rows = []
    for person, angle in enumerate(angles):
        a, b = 1.4 * np.cos(angle), 1.4 * np.sin(angle)
        eta = 0.6 * x1 + a + (b - a / 2) * x1 + (0.8 * b + a / 2) * x2
        y = np.digitize(eta + special.logit(draw), [-0.5, 1.2])
        rows.append(pd.DataFrame({"person": person, "x1": x1.ravel(), "x2": x2.ravel(), "y": y.ravel()}))
    return pd.concat(rows, ignore_index=True)


@pytest.fixture(scope="module")
def planar():
    model = bo.Model("y ~ x1 + x2 + (1 + x1 + x2 | person)", mirrored(np.arange(10) * 2 * np.pi / 10))
    with pytest.warns(bo.FitWarning, match="boundary: it is singular, of rank 2 for 3 effects\\. "):
        return bo.wald(model)


def test_rank_deficiency_is_named_with_no_correlation_at_1(planar):
    assert planar.converged and abs(planar.estimate[-3:]).max() < 0.95
    assert planar.summary()["lower"].isna().tolist() == [False] * 4 + [True] * 6 and "no intervals" in repr(planar)


def test_effects_checks_and_the_report_work_on_a_singular_fit(planar, tmp_path):
    tables = [bo.contrast(planar, "x1", target=target) for target in ("population", "conditional")]
    tables += [bo.heterogeneity(planar), bo.group_effects(planar), bo.side_by_side(planar)]
    tables += [bo.probabilities(planar, target="group", by="person")]
    for table in tables:
        assert (table["std_error"] > 0).all() and (table["lower"] < table["upper"]).all()
    assert "singular" in repr(bo.check(planar))
    bo.report(planar, tmp_path / "report.html")
    assert "singular" in (tmp_path / "report.html").read_text()


def test_modes_of_correlated_effects_maximise_each_groups_posterior(planar):
    data, (factor,) = planar.spec.data, planar.spec.layout.unflatten(planar.estimate).roots
    edges = np.r_[-np.inf, planar.estimate[:2], np.inf]
    for person, rows in data.groupby("person"):
        z, y = np.column_stack([np.ones(len(rows)), rows.x1, rows.x2]), rows.y.cat.codes.to_numpy()

        def depth(v, z=z, y=y):
            eta = z[:, 1:] @ planar.estimate[2:4] + z @ factor @ v
            return v @ v / 2 - np.log(special.expit(edges[y + 1] - eta) - special.expit(edges[y] - eta)).sum()

        mode = factor @ optimize.minimize(depth, np.zeros(3)).x
        np.testing.assert_allclose(planar.modes["person"].loc[person], mode, atol=0.005)


@pytest.mark.parametrize("origin", [0, 200])
def test_errors_at_a_correlation_of_1_are_those_of_the_model_of_rank_1(origin):
    person, x, draw = (part.ravel() for part in np.meshgrid(np.arange(20), [0, 1], np.arange(8), indexing="ij"))
    eta = 0.6 * x + special.ndtri((person + 0.5) / 20) * (1 + 0.9 * x)
    y = np.digitize(eta + special.logit((draw + 0.5) / 8), [-0.5, 1.2])
    data = pd.DataFrame({"person": person, "x": x + origin, "y": y})
    with pytest.warns(bo.FitWarning, match="rank 1 for 2 effects, with 'cor"):
        result = bo.wald(bo.Model("y ~ x + (1 + x | person)", data))
    grid = np.linspace(-6, 6, 241)

    def loglik(values):
        edges = np.r_[-np.inf, values[:2], np.inf]
        eta = values[2] * x[:, None] + np.outer(values[3] + values[4] * x, grid)
        rows = np.log(special.expit(edges[y + 1, None] - eta) - special.expit(edges[y, None] - eta))
        return special.logsumexp(rows.reshape(20, 16, -1).sum(axis=1) - grid**2 / 2, axis=1).sum()

    def lowest(values):
        return special.expit(values[0] - values[2] - (values[3] + values[4]) * NODES) @ MASS

    best = optimize.minimize(lambda values: -loglik(values), [-0.5, 1.2, 0.6, 1, 0.9], method="Nelder-Mead").x
    slope = approx_fprime(best, lowest, centered=True)
    error = np.sqrt(slope @ np.linalg.solve(-approx_hess(best, loglik), slope))
    row = bo.probabilities(result, target="population", at={"x": origin + 1}).iloc[0]
    assert row["estimate"] == pytest.approx(lowest(best), abs=1e-3)
    assert row["std_error"] == pytest.approx(error, rel=0.01)


def test_a_slope_far_from_its_origin_is_no_boundary():
    angles = np.arange(10) * 2 * np.pi / 10
    data = mirrored(angles).query("x2 == 0")
    near, far = (bo.wald(bo.Model("y ~ x1 + (1 + x1 | person)", data.assign(x1=data.x1 + k))) for k in (0, 2000))
    assert far.estimate[-1] < -0.9999 and not far.problems
    ours, theirs = (bo.probabilities(fit, target="population")["std_error"] for fit in (near, far))
    np.testing.assert_allclose(ours, theirs, rtol=0.002)


@pytest.mark.filterwarnings("ignore:.*boundary")
@pytest.mark.parametrize("seed", [1, 6, 11])
def test_a_search_that_stalls_on_the_edge_begins_again(seed):
    """Simulated experiments in which a single search ends at no maximum."""
    rng, row = np.random.default_rng(seed), np.arange(192)
    g, a, b = row // 24, row % 2, row // 2 % 2
    eta = 0.5 * a + rng.normal(0, 0.8 * (seed % 3 > 0), 8)[g] + a * rng.normal(0, 0.4, 8)[g]
    data = pd.DataFrame({"y": np.digitize(eta + rng.logistic(size=192), [-1, 0, 1]), "a": a, "b": b, "g": g})
    maximal, plain = (bo.wald(bo.Model(f"y ~ a + b + ({terms} | g)", data)) for terms in ("1 + a + b", "1"))
    assert maximal.converged and maximal.loglik > plain.loglik - 0.02
    assert bo.contrast(maximal, "a", target="population")["p"].notna().all()


LAYOUT = bo.Model("y ~ week + (1 + week + age | patient)", trial()).spec.layout


@given(st.lists(st.floats(-3, 3), min_size=3, max_size=3))
def test_any_correlations_are_made_admissible_and_valid_ones_are_kept(values):
    vector = np.r_[0, 1, 2, 0, 1, 1, 1, values]
    (a, b, c), kept = values, LAYOUT.admissible(vector)
    np.testing.assert_allclose(LAYOUT.flatten(LAYOUT.unflatten(kept)), kept, atol=1e-7)
    if max(map(abs, values)) <= 1 and 1 + 2 * a * b * c >= a * a + b * b + c * c:
        np.testing.assert_allclose(kept, vector, atol=1e-7)
