"""The calculator, against worked numbers, closed forms and dense integration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

import bayes_ordinal as bo
from bayes_ordinal.estimands.averaging.bins import binned
from bayes_ordinal.model.links import LINKS

PAIN = [-0.5, 1.0, 2.3]


def odds_above(probabilities):
    below = np.cumsum(probabilities)[:-1]
    return (1 - below) / below


@pytest.mark.parametrize(
    ("thresholds", "eta", "link", "expected"),
    [
        (PAIN, 0, "logit", [0.3775, 0.3535, 0.1778, 0.0911]),
        (PAIN, -0.7, "logit", [0.5498, 0.2957, 0.1070, 0.0474]),
        (PAIN, 0.6, "logit", [0.2497, 0.3489, 0.2468, 0.1545]),
        ([-1, 1], 0, "logit", [0.2689, 0.4621, 0.2689]),
        ([-1, 1], 0.8, "logit", [0.1419, 0.4080, 0.4502]),
        ([-1, 1], 0, "probit", [0.1587, 0.6827, 0.1587]),
        ([-1, 1], 0.5, "probit", [0.0668, 0.6247, 0.3085]),
    ],
)
def test_worked_probabilities(thresholds, eta, link, expected):
    assert_allclose(bo.category_probabilities(thresholds, eta, link=link), expected, atol=5e-5)


@pytest.mark.parametrize(
    ("thresholds", "beta", "ratio"), [(PAIN, -0.7, 0.4966), (PAIN, -0.4, 0.6703), ([-1, 1], 0.8, 2.2255)]
)
def test_worked_conditional_odds_ratios(thresholds, beta, ratio):
    old, new = bo.category_probabilities(thresholds, [0, beta])
    assert_allclose(odds_above(new) / odds_above(old), ratio, atol=5e-5)


def test_worked_population_numbers():
    old, new = bo.category_probabilities([-1, 1], [0, 0.8], mixture={-1: 0.5, 1: 0.5})
    assert_allclose([old[0], new[0]], [0.309601, 0.183675], atol=1e-6)
    assert (odds_above(new) / odds_above(old))[0] == pytest.approx(1.993, abs=5e-4)
    assert_allclose(bo.category_probabilities([1], link="probit", sd=[2, 0])[:, 0], [0.673, 0.841], atol=5e-4)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("sd", [0, 0.01, 0.3, 0.7, 1, 2, 4, 8, 8.1, 50])
def test_normal_average_matches_dense_integration(link, sd):
    cuts, v = np.linspace(-25, 25, 101), np.linspace(-8, 8, 4001)
    expected = LINKS[link].cdf(cuts[:, None] - 0.3 - sd * v) @ special.softmax(-(v**2) / 2)
    assert_allclose(bo.category_probabilities(cuts, 0.3, link=link, sd=sd).cumsum()[:-1], expected, atol=1e-7, rtol=0)


def test_both_tails_keep_their_relative_accuracy():
    assert np.log(bo.category_probabilities([-1, 1], -40)[-1]) == pytest.approx(-41)
    assert np.log(bo.category_probabilities([-1, 1], 40, sd=1)[0]) == pytest.approx(-41 + 0.5)


@given(
    st.lists(st.floats(0.001, 10), min_size=1, max_size=8),
    st.floats(-800, 800) | st.floats(-10, 30),
    st.floats(0, 12),
    st.sampled_from(list(LINKS)),
)
def test_probabilities_are_a_distribution_that_mirrors(gaps, eta, sd, link):
    thresholds = np.cumsum(gaps)
    found = bo.category_probabilities(thresholds, eta, link=link, sd=sd)
    assert (found >= 0).all()
    assert found.sum() == pytest.approx(1, abs=1e-12)
    mirror = {"cloglog": "loglog", "loglog": "cloglog"}.get(link, link)
    mirrored = bo.category_probabilities(-thresholds[::-1], -eta, link=mirror, sd=sd)
    assert_allclose(found, mirrored[::-1], atol=1e-7)


@given(st.integers(0, 1000), st.sampled_from(["normal", "standard_cauchy", "poisson"]))
def test_binned_rows_keep_the_stated_bound(seed, law):
    rng = np.random.default_rng(seed)
    eta, weight, edges = getattr(rng, law)(size=(3, 400)) * 1.0, rng.dirichlet(np.ones(400)), np.array([0, 1, 6, 400])
    points, weights, nodes = binned(eta, weight, edges, np.full((3, 3), 0.25))
    assert (weights >= 0).all()
    found = np.add.reduceat(special.ndtr(points) * weights, nodes[:-1], axis=1)
    assert_allclose(found, np.add.reduceat(special.ndtr(eta) * weight, edges[:-1], axis=1), atol=1.5e-6, rtol=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thresholds": [1, -1]}, "increasing"),
        ({"thresholds": []}, "increasing"),
        ({"eta": "high"}, "finite numbers"),
        ({"sd": -1}, "negative"),
        ({"link": "logitt"}, "Did you mean 'logit'"),
        ({"mixture": {0: 0.5}}, "sum to 1"),
        ({"mixture": {0: 1}, "sd": 1}, "not both"),
        ({"eta": [0, 1], "sd": [1, 2, 3]}, "one for each"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(bo.InputError, match=message):
        bo.category_probabilities(**{"thresholds": [-1, 1]} | options)
