"""The polynomial that stands in for the log-density: against closed forms, the quadrature and the textbook model."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trials import trial

import bayes_ordinal as bo
from bayes_ordinal.compute.kernels.polynomial import Region, fit_polynomial
from bayes_ordinal.inference.nuts import fast_path, interpolation
from bayes_ordinal.inference.nuts.whitened import Whitened
from bayes_ordinal.results.plan import choose_plan
from validation.agreement import worst_gap
from validation.interpolation import gaps

FORMULA = "y ~ treatment + age + (1 | patient)"
GRADIENTS = 18_400


def quiet(model, **options):
    return model.fit(**{"seed": 1, "progress": False} | options)


def prepare(spec):
    return fast_path.choose_coordinates(fast_path.find_rough_mode(choose_plan(spec)))


@pytest.fixture(scope="module")
def prepared():
    return prepare(bo.Model("y ~ (1 | patient)", trial(200, cuts=[0, 1], sd=1.5)).spec)


@settings(max_examples=20)
@given(seed=st.integers(0, 10_000), degree=st.integers(2, 5))
def test_a_polynomial_is_recovered_within_the_region_and_unused_outside(prepared, seed, degree):
    rng = np.random.default_rng(seed)
    directions, points = rng.normal(size=(4, 3)), rng.normal(size=(100, 3))

    def value(x):
        return ((1 + x @ directions.T) ** degree).sum(axis=-1)

    def gradient(x):
        return degree * (1 + x @ directions.T) ** (degree - 1) @ directions

    terms = [term for count in range(degree) for term in combinations_with_replacement(range(3), count)]
    terms.append((0,) * degree)
    region = Region(np.array([-1.0]), np.array([2.0]), np.array([1.5]))
    ours = Whitened(*prepared, region, fit_polynomial(terms, 1, points, value(points), gradient(points)))
    for x in 1.3 * rng.normal(size=(20, 3)):
        inside = -1 < x[0] < 2 and np.hypot(*x[1:]) < 1.5
        expected = (value(x), gradient(x)) if inside else Whitened(*prepared)(x)
        np.testing.assert_allclose(np.append(*ours(x)), np.append(*expected), rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "patients", "visits", "link"),
    [
        ("y ~ treatment + (1 | patient)", 60, 3, "logit"),
        (FORMULA, 400, 4, "probit"),
        ("y ~ treatment + (1 | patient)", 12, 100, "logit"),
        ("y ~ treatment + age", 100, 2, "logit"),
        ("y ~ treatment + (1 | patient) + (1 | rater)", 300, 15, "logit"),
    ],
)
def test_the_posterior_is_that_of_a_much_finer_quadrature(formula, patients, visits, link):
    data = trial(patients, visits, seed=2, sd=1.5, cuts=(-1.5, 0, 1.5), link=link)
    # Raters whose effects differ clearly: each sees the ratings that a noisy sort puts together.
    data["rater"] = (data.y + np.random.default_rng(0).normal(0, 4, len(data))).rank().sub(1) * 10 // len(data)
    found = gaps(interpolation.interpolated(*prepare(bo.Model(formula, data, link=link).spec), GRADIENTS))
    assert max(found.error, found.mean, found.sd) < 0.02
    assert found.tail < 0.001


def test_an_interpolated_fit_agrees_with_the_other_methods_and_says_so():
    model = bo.Model(FORMULA, trial(100, 4, sd=1.5))
    fit, *others = (quiet(model, method=method) for method in ("auto", "quadrature", "explicit"))
    assert fit.sampling.interpolated and "interpolated log-density off by 0.0" in " ".join(repr(fit).split())
    for other in others:
        assert not other.sampling.interpolated and "interpolated" not in repr(other)
        assert worst_gap(fit.idata["posterior"], other.idata["posterior"]) < 4.5


def test_a_posterior_far_from_normal_is_not_interpolated():
    separated = trial().assign(y=lambda d: d.y.where(d.treatment == "control", 0))
    assert interpolation.interpolated(*prepare(bo.Model(FORMULA, separated).spec), GRADIENTS) is None


def test_a_short_run_is_not_worth_a_polynomial(prepared):
    assert interpolation.interpolated(*prepared, 500) is None


def test_a_wrong_polynomial_is_caught_on_the_draws(monkeypatch):
    monkeypatch.setattr(interpolation, "AIMED_ERROR", np.inf)
    monkeypatch.setattr(interpolation, "fit_polynomial", lambda *known: fit_polynomial(*known[:-1], known[-1] + 0.1))
    sampling = quiet(bo.Model(FORMULA, trial(300))).sampling
    assert not sampling.interpolated and sampling.quadrature_error < 0.05
