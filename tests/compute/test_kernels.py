"""The kernels against SciPy's distributions and dense integration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from twins import ERRORS, dense, log_interval

from bayes_ordinal.compute.blocks import arrange, collapse, fingerprint
from bayes_ordinal.compute.kernels.conditional import draw_effects
from bayes_ordinal.compute.kernels.integrate import integrate
from bayes_ordinal.compute.kernels.intervals import LOGIT
from bayes_ordinal.model.links import LINKS

OPEN = 1e100


def run(link, lower, upper, loading, groups, nodes, weights=None):
    """Log-likelihood by group, and derivatives by row."""
    lower, upper, groups = np.asarray(lower, float), np.asarray(upper, float), np.asarray(groups)
    blocks = arrange(groups, np.ones(len(lower)) if weights is None else weights, np.ones(groups.max() + 1))
    rows, real = blocks.rows, blocks.weights > 0
    result = integrate(
        LINKS[link].row_likelihood, lower[rows], upper[rows], np.ascontiguousarray(loading[:, rows]), blocks, nodes
    )
    derivatives = np.empty((2 + len(loading), len(lower)))
    derivatives[:, rows[real]] = result.derivatives[:, real]
    return result.loglik[blocks.lanes], derivatives


def one_row(link, lower, upper):
    loglik, derivatives = run(link, [lower], [upper], np.zeros((1, 1)), [0], 4)
    return loglik[0], derivatives[:2, 0]


def group(rng, link, rows, sd, categories, end=None):
    edges = np.r_[-OPEN, np.linspace(-2, 2, categories + 1)[1:-1], OPEN]
    eta = rng.choice([-0.5, 0, 0.7], rows)
    y = np.searchsorted(edges, eta + sd * rng.normal() + ERRORS[link].rvs(size=rows, random_state=rng)) - 1
    y = y if end is None else np.full(rows, end % categories)
    return edges[y] - eta, edges[y + 1] - eta, np.full((1, rows), sd)


@pytest.mark.parametrize("link", LINKS)
def test_links_are_scipys_distributions(link):
    x, ours, theirs = np.linspace(-3, 3, 13), LINKS[link], ERRORS[link]
    np.testing.assert_allclose([ours.cdf(x), ours.tail(x), ours.pdf(x)], [theirs.cdf(x), theirs.sf(x), theirs.pdf(x)])
    np.testing.assert_allclose(ours.quantile(ours.cdf(x)), x, atol=1e-7)
    assert ours.variance == pytest.approx(theirs.var())


@pytest.mark.parametrize("link", LINKS)
@given(lower=st.floats(-6, 6), gap=st.floats(1e-3, 12), end=st.sampled_from(["lower", "upper", None]))
def test_row_likelihood_and_derivatives(link, lower, gap, end):
    bounds = np.array([-OPEN if end == "lower" else lower, OPEN if end == "upper" else lower + gap])
    loglik, derivatives = one_row(link, *bounds)
    expected = log_interval(link, *bounds)
    assert loglik == pytest.approx(expected, rel=1e-9, abs=1e-9)
    with np.errstate(over="ignore"):
        slopes = np.exp(ERRORS[link].logpdf(bounds) - expected) * [-1, 1]
    np.testing.assert_allclose(derivatives, slopes, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize(("link", "size"), [("logit", 40), ("logit", 800), ("probit", 10), ("probit", 40)])
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("category", range(3))
def test_far_tails(link, size, sign, category):
    bounds = np.array([-OPEN, -1, 1, OPEN])[category : category + 2] - sign * size
    loglik, derivatives = one_row(link, *bounds)
    expected = log_interval(link, *bounds)
    assert loglik == pytest.approx(expected, rel=1e-11, abs=1e-11)
    np.testing.assert_allclose(derivatives, np.exp(ERRORS[link].logpdf(bounds) - expected) * [-1, 1], 1e-9, 1e-12)


def test_top_logit_category_far_below():
    assert [one_row("logit", 1 + size, OPEN)[0] for size in (40, 800)] == pytest.approx([-41, -801], abs=1e-10)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("sd", [0.01, 1.5, 6.0])
@pytest.mark.parametrize("rows", [1, 5, 2000])
@pytest.mark.parametrize(("categories", "end"), [(2, None), (30, None), (4, 0), (4, -1)])
def test_integral_matches_a_dense_grid(link, sd, rows, categories, end):
    bounds = group(np.random.default_rng(rows + categories), link, rows, sd, categories, end)
    assert run(link, *bounds, np.zeros(rows, int), 300)[0][0] == pytest.approx(dense(link, *bounds)[0], abs=1e-5)


@pytest.mark.parametrize(("link", "effects"), [*((link, 1) for link in LINKS), ("logit", 2), ("logit", 0)])
def test_derivatives_match_finite_differences(link, effects):
    rng = np.random.default_rng(1)
    lower, upper, _ = group(rng, link, 60, 0.5, 4)
    values = np.vstack([lower, upper, rng.normal(size=(effects, 60))])
    groups, weights = np.r_[np.arange(20), rng.integers(0, 20, 40)], rng.integers(1, 3, 60).astype(float)

    def total(values):
        return run(link, values[0], values[1], values[2:], groups, 95, weights)

    direction = rng.normal(size=values.shape)
    change = (total(values + 1e-5 * direction)[0].sum() - total(values - 1e-5 * direction)[0].sum()) / 2e-5
    assert (total(values)[1] * direction).sum() == pytest.approx(change, rel=1e-6)


def test_two_effects_match_a_dense_grid():
    lower, upper, _ = group(np.random.default_rng(2), "logit", 6, 1, 4)
    loading = np.array([2 - 0.3 * np.arange(6), 0.6 * np.arange(6)])
    expected = dense("logit", lower, upper, loading, points=401)[0]
    assert run("logit", lower, upper, loading, np.zeros(6, int), 21)[0][0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("link", "effects", "rows", "sd", "end"),
    [("logit", 1, 3, 1.5, None), ("logit", 1, 200, 6, 0), ("probit", 1, 20, 6, -1), ("logit", 2, 4, 3, 0)],
)
def test_conditional_draws_follow_the_dense_posterior(link, effects, rows, sd, end):
    rng, count = np.random.default_rng(3), 20_000
    lower, upper, loading = group(rng, link, rows, sd, 4, end)
    loading = np.vstack([loading, np.linspace(-1, 3, rows)])[:effects]
    blocks = arrange(np.repeat(np.arange(count), rows), np.ones(count * rows), np.ones(count))
    slots = blocks.rows % rows
    draws = draw_effects(
        LINKS[link].row_likelihood, lower[slots], upper[slots], np.ascontiguousarray(loading[:, slots]), blocks, rng
    )
    _, grid, shares = dense(link, lower, upper, loading, points=8001 if effects == 1 else 601)
    for direction in np.array([[1, 0], [1, 2**0.5], [1, -(2**0.5)]])[: 2 * effects - 1, :effects]:
        order = np.argsort(direction @ grid)
        points, cdf = (direction @ grid)[order], np.cumsum(shares[order])
        ranks = np.interp(draws @ direction, points, cdf - shares[order] / 2)
        assert stats.kstest(ranks, "uniform").statistic < 0.015


@given(seed=st.integers(0, 10_000), kinds=st.integers(1, 6))
def test_collapsing_keeps_every_group(seed, kinds):
    rng = np.random.default_rng(seed)
    groups = np.r_[np.arange(40), rng.integers(0, 40, 50)]
    values, weights, copies = (
        rng.integers(0, kinds, 90) * 1.0,
        rng.integers(1, 2 + seed % 2, 90),
        rng.integers(1, 4, 40),
    )
    blocks = collapse(groups, weights, copies, fingerprint([values]))
    slot = np.arange(len(blocks.rows))
    lane = (np.searchsorted(blocks.starts, slot, "right") - 1) * 16 + slot % 16
    by_lane = np.bincount(lane, blocks.weights * np.exp(values[blocks.rows]))
    expected = np.bincount(groups, weights * np.exp(values))
    np.testing.assert_allclose(by_lane[blocks.lanes], expected)
    assert by_lane @ blocks.copies == pytest.approx(expected @ copies)


def test_conditional_draws_on_a_plateau_between_two_cliffs():
    lower, upper, loading = np.full(3, -8.0), np.full(3, 8.0), np.full((1, 3), 15.0)
    blocks = arrange(np.repeat(np.arange(5000), 3), np.ones(15_000), np.ones(5000))
    rows = blocks.rows % 3
    draws = draw_effects(LOGIT, lower[rows], upper[rows], loading[:, rows].copy(), blocks, np.random.default_rng(1))
    _, grid, shares = dense("logit", lower, upper, loading)
    assert stats.kstest(draws[:, 0], lambda v: np.interp(v, grid[0], np.cumsum(shares))).pvalue > 0.001


def test_drawing_ends_for_a_group_at_absurd_parameters_and_spoils_no_other():
    lower = np.array([-1e3, 4e123, -8e2, -1.0, 0.5, -OPEN])
    upper = np.array([4e123, OPEN, 4e123, 0.5, OPEN, 2.0])
    loading, count = np.repeat([[5e87, 1.5]], 3, axis=1), 4000
    # The first three rows are the absurd group's. It alternates with an ordinary one, so that they share each block.
    blocks = arrange(np.repeat(np.arange(count), 3), np.ones(3 * count), np.ones(count))
    rows, rng = blocks.rows % 6, np.random.default_rng(1)
    draws = draw_effects(LOGIT, lower[rows], upper[rows], loading[:, rows].copy(), blocks, rng)[blocks.lanes, 0]
    _, grid, shares = dense("logit", lower[3:], upper[3:], loading[:, 3:])
    assert stats.kstest(draws[1::2], lambda v: np.interp(v, grid[0], np.cumsum(shares))).pvalue > 1e-4


@pytest.mark.parametrize("link", LINKS)
def test_far_nodes_add_nothing_to_the_gradient(link):
    lower, upper, loading = np.full(4, -3.0), np.full(4, 2.0), np.full((1, 4), 8.0)
    slope = run(link, lower, upper, loading, np.zeros(4, int), 300)[1][2].sum()
    above, below = (dense(link, lower, upper, loading + step)[0] for step in (1e-4, -1e-4))
    assert slope == pytest.approx((above - below) / 2e-4, rel=1e-5)
