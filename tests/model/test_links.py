"""A link is one entry. A fifth is added here, and every engine, effect and check must get it right.

Its error is the larger of two logistic ones, which is skewed. SciPy knows it as `genlogistic(2)`.
"""

import pickle
from dataclasses import replace
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import bayes_ordinal as bo
from bayes_ordinal.checks.predictive.given_earlier import chances_given_earlier
from bayes_ordinal.compute.blocks import arrange
from bayes_ordinal.compute.kernels.integrate import integrate
from bayes_ordinal.errors import InputError
from bayes_ordinal.model.families import Cumulative
from bayes_ordinal.model.links import LINKS, Link

ENTRY = {
    "name": "skewed",
    "log_cdf": lambda x, xp: -2 * xp.logaddexp(0.0, -x),
    "log_tail": lambda x, xp: xp.log1p(xp.exp(-xp.logaddexp(0.0, -x))) - xp.logaddexp(0.0, x),
    "log_pdf": lambda x, xp: 0.6931471805599453 - x - 3 * xp.logaddexp(0.0, -x),
    "log_pdf_slope": lambda x, xp: 3 * xp.exp(-xp.logaddexp(0.0, x)) - 1,
    "quantile": lambda p: special.logit(np.sqrt(p)),
    "tail_quantile": lambda p: -special.logit(p / (1 + np.sqrt(1 - p))),
    "variance": np.pi**2 / 3 - 1,
    "step": 0.8,
    "smoothness": 1.1,
}
SKEWED = Link.from_formulas(**ENTRY)
EVERY_LINK = pytest.mark.parametrize("link", [*LINKS.values(), SKEWED], ids=repr)

ERROR = stats.genlogistic(2)
PATIENTS, VISITS, OPEN = 120, 4, 1e100
NAMES = ["0|1", "1|2", "2|3", "arm", "sd(Intercept | patient)"]
TRUTH = np.array([0.0, 1.2, 2.6, 0.8, 1.2])
NODES, WEIGHTS = special.roots_hermitenorm(60)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


@pytest.fixture(scope="module", autouse=True)
def registered():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(LINKS, SKEWED.name, SKEWED)
        yield


@pytest.fixture(scope="module")
def model(registered):
    rng, patient = np.random.default_rng(1), np.repeat(np.arange(PATIENTS), VISITS)
    latent = TRUTH[3] * (patient % 2) + rng.normal(0, TRUTH[4], PATIENTS)[patient] + ERROR.rvs(len(patient), rng)
    frame = pd.DataFrame({"patient": patient, "visit": np.tile(range(VISITS), PATIENTS), "arm": patient % 2})
    frame["y"] = np.searchsorted(TRUTH[:3], latent)
    return bo.Model("y ~ arm + (1 | patient)", frame, levels=range(4), time="visit", link="skewed")


@pytest.fixture(scope="module")
def wald(model):
    return bo.wald(model)


@pytest.fixture(scope="module")
def gee(model):
    return bo.gee(model)


@pytest.fixture(scope="module")
def fit(model):
    return model.fit(seed=1, progress=False)


def chances(values):
    """By arm, node of the group effect, and level."""
    eta = values[3] * np.arange(2)[:, None] + values[4] * NODES
    return np.diff(ERROR.cdf(values[:3] - eta[..., None]), prepend=0, append=1)


def log_likelihood(values, model):
    by_row = chances(values)[model.spec.data["arm"], :, model.spec.y]
    return np.log(by_row.reshape(PATIENTS, VISITS, -1).prod(axis=1) @ WEIGHTS).sum()


def maximum(function, start):
    found = optimize.minimize(lambda values: -function(values), start, method="Nelder-Mead", tol=1e-6)
    assert found.success
    return found.x


@EVERY_LINK
def test_an_entry_agrees_with_itself(link):
    width = 0.01
    x = np.arange(-45, 45, width)
    density, middle = link.pdf(x), np.linspace(-2.5, 2.5, 10)
    np.testing.assert_allclose(link.cdf(x) + link.tail(x), 1)
    np.testing.assert_allclose(np.gradient(link.cdf(x), width), density, atol=1e-4)
    np.testing.assert_allclose([link.quantile(link.cdf(middle)), link.tail_quantile(link.tail(middle))], [middle] * 2)
    assert np.cov(x, aweights=density, ddof=0) == pytest.approx(link.variance)
    assert link.symmetric == np.allclose(link.pdf(-x), density)
    assert link.gives_odds_ratios == np.allclose(link.cdf(x), special.expit(x))
    assert (np.diff(np.log(density[density > 1e-200]), 2) < 1e-10).all()
    assert abs(np.diff(density, 3)).max() / width**3 * link.smoothness**4 < 0.56
    for start in np.linspace(0, link.step, 8):
        assert link.pdf(start + np.arange(-45, 45, link.step)).sum() * link.step == pytest.approx(1, abs=1e-7)


@EVERY_LINK
def test_category_probabilities_keep_their_digits_in_both_tails(link):
    small = np.array([1e-20, 1e-14, 1e-8])
    cuts = np.concatenate([link.quantile(small), link.tail_quantile(small[::-1])])
    steps = np.diff(small, prepend=0)
    np.testing.assert_allclose(Cumulative(link).probabilities(cuts), [*steps, 1 - 2e-8, *steps[::-1]], rtol=1e-9)


@pytest.mark.filterwarnings("ignore:overflow encountered in exp")  # SciPy's, at the open end
def test_the_kernel_from_formulas_gives_each_rows_likelihood():
    lower = np.array([-OPEN, -OPEN, -OPEN, -60, -1, -0.5, 0.3, 2, 50, -40, 0.5, 80])
    upper = np.array([-70, 0.2, 45, -58, 0.4, 3, 0.3001, 9, 51, OPEN, OPEN, OPEN])
    blocks = arrange(np.arange(12), np.ones(12), np.ones(12))
    found = integrate(SKEWED.row_likelihood, lower[blocks.rows], upper[blocks.rows], np.zeros((1, 16)), blocks, 4)
    mass = np.where(lower > 0, ERROR.sf(lower) - ERROR.sf(upper), ERROR.cdf(upper) - ERROR.cdf(lower))
    np.testing.assert_allclose(found.loglik[:12], np.log(mass), atol=1e-8)
    np.testing.assert_allclose(found.derivatives[:2, :12], [-ERROR.pdf(lower), ERROR.pdf(upper)] / mass, 1e-8, 1e-12)


def test_the_cache_key_follows_a_links_code():
    def key(**changes):
        return Link.from_formulas(**ENTRY | changes).row_likelihood.key

    def slope(power):
        return lambda x, xp: (power + 1) * xp.exp(-xp.logaddexp(0.0, x)) - 1

    assert key() == SKEWED.row_likelihood.key
    assert key(log_cdf=lambda x, xp: -3 * xp.logaddexp(0.0, -x)) != key()
    assert key(log_pdf_slope=slope(2)) == key(log_pdf_slope=slope(2)) != key(log_pdf_slope=slope(3))

    settings, keys = ModuleType("settings"), set()
    for power in (2, 3):
        settings.power = power
        keys.add(key(log_cdf=lambda x, xp: -settings.power * xp.logaddexp(0.0, -x)))
    assert len(keys) == 2


def test_a_model_and_its_fit_survive_pickling_and_saving(model, fit, tmp_path):
    assert pickle.loads(pickle.dumps(model.spec)).link is SKEWED
    fit.save(tmp_path / "fit.nc")
    assert bo.load(tmp_path / "fit.nc").spec.link is SKEWED


def test_wald_finds_the_maximum_of_the_likelihood(model, wald):
    best = maximum(lambda values: log_likelihood(values, model), TRUTH)
    np.testing.assert_allclose(wald.summary().loc[NAMES, "estimate"], best, atol=1e-3)
    assert wald.loglik == pytest.approx(log_likelihood(best, model), abs=1e-3)


def test_gee_finds_the_maximum_for_independent_ratings(model, gee):
    best = maximum(lambda values: log_likelihood(np.append(values, 0), model), TRUTH[:4])
    np.testing.assert_allclose(gee.summary().loc[NAMES[:4], "estimate"], best, atol=1e-4)


@pytest.mark.parametrize("method", ["auto", "explicit"])
def test_nuts_draws_from_the_posterior(model, fit, method):
    """With so many ratings the priors hardly count, so the likelihood weights a sample to the posterior."""
    found = fit if method == "auto" else model.fit(method=method, chains=2, seed=1, progress=False)
    best = maximum(lambda values: log_likelihood(values, model), TRUTH)
    draws = model.spec.layout.flatten(fit.parameters)
    proposal = stats.multivariate_normal(best, 1.3 * np.cov(draws.T), seed=1)
    points = proposal.rvs(2000)
    weights = special.softmax([log_likelihood(point, model) for point in points] - proposal.logpdf(points))
    mean = weights @ points
    sd = np.sqrt(weights @ (points - mean) ** 2)
    ours = model.spec.layout.flatten(found.parameters)
    np.testing.assert_allclose((ours.mean(axis=0) - mean) / sd, 0, atol=0.3)
    np.testing.assert_allclose(ours.std(axis=0), sd, rtol=0.15)


def test_effects_follow_the_link(model, wald, fit):
    values, arms = wald.summary().loc[NAMES, "estimate"].to_numpy(), {"arm": [0, 1]}
    averaged, at_zero = WEIGHTS @ chances(values), chances(np.append(values[:4], 0))[:, 0]
    for target, expected in {"population": averaged, "conditional": at_zero}.items():
        below = expected.cumsum(axis=1)[:, :-1]
        np.testing.assert_allclose(bo.probabilities(wald, at=arms, target=target).estimate, expected.ravel(), atol=1e-6)
        for scale, inverse in {"link": ERROR.ppf, "odds_ratio": special.logit}.items():
            found = bo.contrast(wald, "arm", target=target, scale=scale, by=[]).estimate
            shifts = found if scale == "link" else np.log(found)
            np.testing.assert_allclose(shifts, inverse(below[0]) - inverse(below[1]), atol=1e-5)
    posterior = np.mean([WEIGHTS @ chances(draw) for draw in model.spec.layout.flatten(fit.parameters)], axis=0)
    np.testing.assert_allclose(bo.probabilities(fit, at=arms, target="population").estimate, posterior.ravel(), 1e-3)
    icc = bo.heterogeneity(wald).set_index("measure").loc["icc", "estimate"]
    assert icc == pytest.approx(values[4] ** 2 / (values[4] ** 2 + ERROR.var()))


@pytest.mark.parametrize("sd", [0.5, 4, 12])
def test_the_mirror_of_a_link_needs_no_entry(sd, monkeypatch):
    monkeypatch.setitem(LINKS, "other way", replace(SKEWED.mirror, name="other way"))
    cuts, v = np.array([-3, 0.5, 4]), np.linspace(-9, 9, 4001)
    below = ERROR.sf(sd * v - cuts[:, None]) @ special.softmax(-(v**2) / 2)
    found = bo.category_probabilities(cuts, link="other way", sd=sd)
    np.testing.assert_allclose(found, np.diff(below, prepend=0, append=1), atol=1e-7)


def test_simulated_ratings_follow_the_link():
    design = pd.DataFrame({"patient": np.arange(40_000), "arm": np.arange(40_000) % 2})
    parameters = dict(zip(NAMES, TRUTH, strict=True))
    drawn = bo.simulate("y ~ arm + (1 | patient)", design, parameters, levels=range(4), link="skewed", seed=1)
    shares = pd.crosstab(drawn["arm"], drawn["y"], normalize="index")
    np.testing.assert_allclose(shares, WEIGHTS @ chances(TRUTH), atol=0.017)


def test_checks_compare_each_rating_with_its_chances_under_the_link(model, wald):
    values = wald.summary().loc[NAMES, "estimate"].to_numpy()
    by_node = chances(values)[np.arange(PATIENTS) % 2]
    belief, expected = np.tile(WEIGHTS, (PATIENTS, 1)), []
    for y in model.spec.y.reshape(PATIENTS, VISITS).T:
        expected.append(np.einsum("pn,pnk->pk", belief, by_node) / belief.sum(axis=1, keepdims=True))
        belief *= by_node[np.arange(PATIENTS), :, y]
    found = chances_given_earlier(wald.plan, wald.parameters.take([0]), [None])
    np.testing.assert_allclose(found, np.stack(expected, axis=1).reshape(found.shape), atol=1e-4)


@pytest.mark.parametrize(
    ("engine", "skipped"),
    [("fit", []), ("wald", ["prior_sensitivity"]), ("gee", ["group_slopes", "group_normality", "prior_sensitivity"])],
)
def test_every_check_runs_and_no_shift_is_called_an_odds_ratio(engine, skipped, request):
    result = request.getfixturevalue(engine)
    statuses = bo.check(result).table["status"]
    assert statuses.index[statuses == "skipped"].tolist() == skipped
    assert "shifts on the skewed scale" in repr(result.summary())
    assert "odds" not in f"{result.summary()!r}{bo.describe(result, 'arm', target='population')}"


def test_bambi_is_not_given_a_link_that_it_lacks(model):
    with pytest.raises(InputError, match="Bambi has no skewed link"):
        model.to_bambi()
