"""Effects as functions of the parameters, for every model structure. The expected values are written out by hand."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import special
from trials import arm, normal_by_patient, trial

import bayes_ordinal as bo
from bayes_ordinal.estimands.averaging import averager as averaging
from bayes_ordinal.results.fit import Sampling
from bayes_ordinal.results.plan import choose_plan

THRESHOLDS, BETA = np.array([-1.0, 0.2, 1.5]), [0.7, -0.4, 0.5]
ERRORS = {
    "logit": lambda rng, n: rng.logistic(size=n),
    "probit": lambda rng, n: rng.normal(size=n),
    "loglog": lambda rng, n: rng.gumbel(size=n),
    "cloglog": lambda rng, n: -rng.gumbel(size=n),
}


def clinics(patients=40):
    """The ratings hardly matter: the tests state the parameters."""
    columns = {
        "arm": arm,
        "site": lambda d, rng: d.patient // 8,
        "age": normal_by_patient,
        "dose": lambda d, rng: rng.uniform(size=patients)[d.patient],
        "rater": lambda d, rng: rng.integers(5, size=len(d)),
    }
    return trial(patients, cuts=THRESHOLDS, columns=columns).drop(columns="treatment")


def posterior(model, vectors):
    """A Fit whose draws are the given parameters."""
    vectors, variables, start = np.atleast_2d(vectors), {}, 0
    for name, variable in model.spec.layout.variables.items():
        part = vectors[:, start : (start := start + len(variable.names))]
        shape = [len(labels) for labels in variable.coords.values()]
        variables[name] = (("chain", "draw", *variable.coords), part.reshape(1, len(part), *shape))
    idata = xr.DataTree.from_dict({"posterior": xr.Dataset(variables)})
    fit = bo.Fit(model.spec, choose_plan(model.spec), idata, Sampling("explicit", 0, 0, 0.8), model=model)
    fit.__dict__["problems"] = []
    return fit


def fixed(terms, rest, draws=2, **options):
    model = bo.Model(f"y ~ arm + week + age {terms}", clinics(), **options)
    return posterior(model, np.tile([*THRESHOLDS, *BETA, *rest], (draws, 1)))


# Terms, options, the further parameters, and a row's shift by group effects from independent standard normals.
STRUCTURES = {
    "none": ("", {}, [], lambda r, v: 0),
    "intercept": ("+ (1 | patient)", {}, [1.5], lambda r, v: 1.5 * v[0]),
    "slope": (
        "+ (1 + week | patient)",
        {},
        [1.5, 0.8, -0.6],
        lambda r, v: 1.5 * v[0] + r.week * 0.8 * (0.8 * v[1] - 0.6 * v[0]),
    ),
    "independent": ("+ (1 + week || patient)", {}, [1.5, 0.8], lambda r, v: 1.5 * v[0] + r.week * 0.8 * v[1]),
    "nested": ("+ (1 | site/patient)", {}, [0.9, 1.5], lambda r, v: 0.9 * v[0] + 1.5 * v[1]),
    "crossed": ("+ (1 | patient) + (0 + age | rater)", {}, [1.5, 0.9], lambda r, v: 1.5 * v[0] + r.age * 0.9 * v[1]),
    "offset": ("+ offset(dose) + (1 | patient)", {}, [1.5], lambda r, v: r.dose + 1.5 * v[0]),
    "nominal": ("+ (1 | patient)", {"nominal": "~ dose"}, [0.5, 0.0, -0.7, 1.5], lambda r, v: 1.5 * v[0]),
    "scale": ("+ (1 | patient)", {"scale": "~ arm"}, [0.6, 1.5], lambda r, v: 1.5 * v[0]),
}


@pytest.mark.parametrize(
    ("name", "link"), [*((name, "logit") for name in STRUCTURES), *(("slope", link) for link in list(ERRORS)[1:])]
)
def test_population_probabilities_and_predictions_match_brute_force(name, link):
    terms, options, rest, shift = STRUCTURES[name]
    fit, rng = fixed(terms, rest, draws=3000, link=link, **options), np.random.default_rng(1)
    rows = clinics().loc[np.tile(np.arange(120), 3000)]
    error = ERRORS[link](rng, len(rows)) * (np.exp(0.6 * rows.arm) if name == "scale" else 1)
    latent = rows[["arm", "week", "age"]] @ BETA + shift(rows, rng.normal(size=(2, len(rows)))) + error
    cuts = THRESHOLDS - (np.outer(rows.dose, rest[:3]) if name == "nominal" else 0)
    ratings = (latent.to_numpy()[:, None] > cuts).sum(axis=1)
    expected = pd.crosstab(rows.week.to_numpy(), ratings, normalize="index").to_numpy()
    # 120,000 ratings a week: a share's standard error is at most 0.0015.
    assert_allclose(bo.probabilities(fit, by="week", target="population").estimate, expected.ravel(), atol=0.005)
    predicted = bo.predict(fit, target="population", seed=1).values.reshape(-1, 3)
    assert_allclose([np.bincount(week) / len(week) for week in predicted.T], expected, atol=0.007)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("sd", [0, 0.5, 2, 8])
def test_a_large_population_is_binned_within_the_stated_error(link, sd):
    data = clinics(600).assign(age=lambda d: d.age**3)
    model = bo.Model("y ~ arm + week + age + (1 | patient)", data, link=link, scale="~ arm")
    table = bo.probabilities(
        posterior(model, [[*THRESHOLDS, *BETA, -0.5, sd]] * 2), by="week", target="population", cumulative=True
    )
    v = np.linspace(-7, 7, 601)
    cuts = THRESHOLDS - (data[["arm", "week", "age"]] @ BETA).to_numpy()[:, None]
    by_row = model.spec.link.cdf((cuts[..., None] - sd * v) * np.exp(0.5 * data.arm.to_numpy())[:, None, None])
    expected = (by_row @ special.softmax(-(v**2) / 2)).reshape(600, 9).mean(axis=0)
    assert_allclose(table.estimate, expected, atol=2e-6, rtol=0)


# Terms, options, the further parameters, and by draw and row: the sd of the effects, the scale, and the cuts' shifts.
CONTINUOUS = {
    "scale": ("(1 | patient)", {"scale": "~ dose"}, [0.6, 1.5], lambda p, x: (p[1], np.exp(p[0] * x), [0])),
    "nominal": ("(1 | patient)", {"nominal": "~ dose"}, [0.3, 0, -0.3, 1.5], lambda p, x: (p[3], 1, p[:3] * x)),
    "slope": ("(1 + dose || patient)", {}, [1.5, 0.8], lambda p, x: (np.hypot(p[0], p[1] * x), 1, [0])),
}


@pytest.fixture
def samples(monkeypatch):
    """For each mean taken, the reweighted sample that served, or None."""
    found, real = [], averaging.reweighted_sample
    monkeypatch.setattr(averaging, "reweighted_sample", lambda *given: found.append(real(*given)) or found[-1])
    return found


@pytest.mark.parametrize(
    ("name", "link", "width"),
    [*((name, "logit", 0.03) for name in CONTINUOUS), ("slope", "probit", 0.03), ("scale", "logit", 1)],
)
def test_a_reweighted_sample_gives_each_draw_its_row_by_row_mean(name, link, width, samples):
    (terms, options, rest, parts), data = CONTINUOUS[name], clinics(700)
    model, centre = bo.Model(f"y ~ arm + week + age + {terms}", data, link=link, **options), [*THRESHOLDS, *BETA, *rest]
    draws = centre + width * np.random.default_rng(1).standard_t(10, (400, len(centre)))
    draws[:, :3], draws[:, -1] = np.sort(draws[:, :3]), abs(draws[:, -1])
    found = bo.contrast_draws(posterior(model, draws), "arm", target="population", scale="difference", cumulative=True)
    assert [sample is not None for sample in samples] == [width < 1] * 2, "a wide posterior must fail the test"

    kept, v = draws[::40].T[..., None], np.linspace(-6, 6, 81)[:, None, None, None]
    sd, scale, shifts = parts(kept[6:], data.dose.to_numpy())
    cuts = kept[:3] - kept[4] * data.week.to_numpy() - kept[5] * data.age.to_numpy() - np.array(shifts)
    old, new = (model.spec.link.cdf((cuts - arm * kept[3] - sd * v) / scale).mean(axis=-1) for arm in (0, 1))
    expected = (new - old).T @ special.softmax(-(v.ravel() ** 2) / 2)
    assert_allclose(found[0, ::40], expected, atol=2e-6 if width < 1 else 1e-4, rtol=0)


def test_a_reweighted_sample_keeps_rare_rows_small_cells_and_far_tails(monkeypatch, samples):
    data = clinics(700).assign(clinic=lambda d: d.patient.clip(upper=2), age=lambda d: d.age + 6 * (d.patient == 9))
    model = bo.Model("y ~ arm + week + age + (1 | patient)", data, scale="~ dose")
    fit = posterior(model, np.random.default_rng(1).normal([-16, 0, 1.5, *BETA, 0.3, 1.5], 0.02, (600, 8)))
    found = bo.probabilities(fit, data, by="clinic", target="population")
    monkeypatch.setattr(averaging, "reweighted_sample", lambda *given: None)
    expected = bo.probabilities(fit, data, by="clinic", target="population")
    assert samples[0] is not None and expected.estimate.min() < 1e-5
    assert_allclose(found.iloc[:, 2:], expected.iloc[:, 2:], rtol=1e-4)


def test_a_reweighted_sample_keeps_the_odds_ratios_of_a_separated_arm(monkeypatch):
    model = bo.Model("y ~ arm + week + age + (1 + dose || patient)", clinics(700), link="probit")
    rng = np.random.default_rng(1)
    draws = rng.normal([*THRESHOLDS, *BETA, 1.0, 0.8], 0.03, (600, 8))
    draws[:, 3] = -4 - 3 * abs(rng.normal(size=600))
    found = bo.contrast_draws(posterior(model, draws), "arm", target="population")
    monkeypatch.setattr(averaging, "reweighted_sample", lambda *given: None)
    assert_allclose(found, bo.contrast_draws(posterior(model, draws), "arm", target="population"), rtol=1e-3)


def test_with_no_spread_the_targets_agree():
    fit = fixed("+ (1 | patient)", [0])
    found = [bo.probabilities(fit, by="arm", target=target).estimate for target in ("population", "conditional")]
    assert_allclose(*found, atol=1e-12)


@pytest.mark.parametrize("link", ERRORS)
def test_the_conditional_link_contrast_is_the_coefficient(link):
    fit = fixed("+ (1 + week | patient)", [1.5, 0.8, 0.3], link=link)
    for name, beta in zip(["arm", "week", "age"], BETA, strict=True):
        assert_allclose(bo.contrast(fit, name, target="conditional", scale="link", u=1).estimate, [beta] * 3)
    moved = bo.contrast(fit, "week", target="conditional", scale="link", values=(2, 0), u={"patient": [1, 0.1]})
    assert_allclose(moved.estimate, -2 * (BETA[1] + 0.1))


def test_each_scale_follows_its_definition():
    fit, data = fixed("+ (1 | patient)", [1.5], link="probit"), clinics()
    eta = (data[["week", "age"]] @ BETA[1:]).to_numpy()[:, None]

    def below(shift, sd):
        return special.ndtr((THRESHOLDS - eta - shift) / np.hypot(1, sd))

    def shares(cumulative):
        return np.diff(cumulative, prepend=0, append=1)

    def found(target, scale, **options):
        return bo.contrast(fit, "arm", target=target, scale=scale, **options).estimate

    old, new = below(0, 1.5).mean(axis=0), below(0.7, 1.5).mean(axis=0)
    wins = np.outer(shares(new), shares(old))
    for scale, cumulative, expected in [
        ("odds_ratio", False, (1 - new) / new * old / (1 - old)),
        ("link", False, special.ndtri(old) - special.ndtri(new)),
        ("difference", False, shares(new) - shares(old)),
        ("difference", True, new - old),
        ("ratio", False, shares(new) / shares(old)),
        ("ratio", "above", (1 - new) / (1 - old)),
        ("superiority", False, np.tril(wins, -1).sum() + np.trace(wins) / 2),
    ]:
        assert_allclose(found("population", scale, cumulative=cumulative), expected, atol=1e-5)
    old, new = below(0.3, 0), below(1.0, 0)
    log_ratios = {"odds_ratio": special.logit(old) - special.logit(new), "ratio": np.log(shares(new) / shares(old))}
    for scale, by_row in log_ratios.items():
        assert_allclose(found("conditional", scale, u=0.3), np.exp(by_row.mean(axis=0)), rtol=1e-5)


def test_nominal_effects_differ_by_cut_and_crossing_is_refused():
    fit = fixed("+ (1 | patient)", [0.5, 0.0, -0.7, 1.5], nominal="~ dose")
    assert_allclose(bo.contrast(fit, "dose", target="conditional", values=(0, 1)).estimate, np.exp([0.5, 0, -0.7]))
    for ask in (bo.probabilities, bo.predict):
        with pytest.raises(bo.InputError, match=r"dose = -2 .* 1\|2 and 2\|3 cross"):
            ask(fit, clinics().assign(dose=-2), target="population")


def test_a_patients_rows_share_a_fresh_effect():
    fit, rows = fixed("+ (1 | patient)", [3.0], draws=4000), clinics().loc[[0, 0, 0]].assign(patient=["a", "a", "b"])
    ratings = bo.predict(fit, rows, target="population", seed=2)
    correlation = np.corrcoef(ratings.values[0].T)
    assert correlation[0, 1] > 0.5
    assert abs(correlation[0, 2]) < 0.05
    assert ratings.equals(bo.predict(fit, rows, target="population", seed=2))
    assert not ratings.equals(bo.predict(fit, rows, target="population", seed=3))


def test_heterogeneity_follows_the_closed_forms():
    nested = bo.heterogeneity(fixed("+ (1 | site/patient)", [0.9, 1.5]))
    total, gap = 0.81 + 2.25 + np.pi**2 / 3, 0.953873
    assert_allclose(nested.estimate, [0.81 / total, np.exp(gap * 0.9), 3.06 / total, np.exp(gap * 1.5)], rtol=1e-5)
    slopes = bo.heterogeneity(fixed("+ (1 + week | patient)", [1.5, 0.8, -0.6], link="probit"))
    week = np.arange(3)
    variance = 2.25 - 2 * 0.6 * 1.5 * 0.8 * week + 0.64 * week**2
    assert_allclose(slopes.estimate, [*(variance / (1 + variance)), *(gap * np.sqrt(variance))], rtol=1e-5)
    assert list(slopes.measure.unique()) == ["icc", "median_shift"]
