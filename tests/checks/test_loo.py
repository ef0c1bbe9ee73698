"""Cross-validation against exact refits, brute-force integration and ArviZ on the textbook likelihood."""

import tracemalloc
from dataclasses import replace

import arviz_stats as azs
import numpy as np
import pandas as pd
import pytest
from scipy import special
from trials import normal_by_patient, trial

import bayes_ordinal as bo
from bayes_ordinal.checks.loo import cross_validation, interpolation
from bayes_ordinal.checks.loo.folds import column_folds, rating_folds, unit_ids, without
from bayes_ordinal.checks.loo.likelihood import held_out

FORMULA = "pain ~ treatment + visit + (1 | patient)"
pytestmark = pytest.mark.filterwarnings("ignore:The chains disagree")
NODES, MASS = special.roots_hermitenorm(60)
MASS = MASS / MASS.sum()


def fitted(formula, data, draws=500, seed=1, **options):
    return bo.Model(formula, data, **options).fit(draws=draws, seed=seed, progress=False)


def chance(fit, rows, shift):
    """P(rating) by draw, point and row of a logit model, from the posterior's named variables alone."""
    posterior, design = fit.idata["posterior"].to_dataset().stack(s=["chain", "draw"]), fit.spec.encoder.design(rows)
    eta = posterior["beta"].values.T @ design.x.T
    cuts = posterior["thresholds"].values.T[:, None] - eta[..., None]
    if design.nominal is not None:
        cuts = cuts - design.nominal @ np.moveaxis(posterior["nominal"].values, -1, 0)
    cuts = np.pad(cuts, ((0, 0), (0, 0), (1, 1)), constant_values=((0, 0), (0, 0), (-np.inf, np.inf)))
    scale = 1 if design.scale is None else np.exp(posterior["log_scale"].values.T @ design.scale.T)[:, None]
    y, place = rows[fit.spec.outcome].cat.codes.to_numpy(), np.arange(len(rows))
    lower, upper = (special.expit((cuts[:, None, place, y + step] - shift) / scale) for step in (0, 1))
    return upper - lower


def patient_chance(fit, rows):
    sd = fit.idata["posterior"]["sd_patient"].values.reshape(-1, 1, 1)
    return chance(fit, rows, sd * NODES[:, None]).prod(axis=-1) @ MASS


@pytest.fixture(scope="module")
def pain():
    return bo.datasets.load("pain")


@pytest.fixture(scope="module")
def fit(pain):
    return fitted(FORMULA, pain, draws=1000)


@pytest.fixture(scope="module")
def clinics():
    """Simulated: 60 patients at 4 weeks, in 12 sites, with 5 raters who cross both."""

    def shift(d, rng):
        shared = rng.normal(0, 1, 12)[d["site"]] + rng.normal(0, 0.7, 5)[d["rater"]]
        return shared + (0.3 + 0.6 * normal_by_patient(d, rng)) * d["week"]

    columns = {"site": lambda d, rng: d["patient"] // 5, "rater": lambda d, rng: rng.integers(5, size=len(d))}
    return trial(60, 4, seed=3, sd=1.3, effect=0, trend=0, cuts=(-1, 0.5, 2), columns=columns, shift=shift)


def test_leaving_a_patient_out_agrees_with_sixty_exact_refits(pain, fit):
    exact, errors = [], []
    for seed, (_, rows) in enumerate(pain.groupby("patient", observed=True)):
        chances = patient_chance(again := fitted(FORMULA, pain.drop(rows.index), seed=seed), rows)
        exact.append(np.log(chances.mean()))
        errors.append(chances.std() / chances.mean() * np.sqrt(1 / again.ess_bulk.min() + 1 / fit.ess_bulk.min()))
    result = bo.loo(fit, by="patient")
    assert not result.refitted and not result.warning
    assert (abs(result.elpd_i.values - exact) < 4 * np.array(errors)).all()
    assert abs(result.elpd - sum(exact)) < 3 * np.linalg.norm(errors)


@pytest.mark.parametrize("options", [{}, {"nominal": "~ treatment"}, {"scale": "~ treatment"}])
def test_held_out_likelihoods_are_the_integrals(pain, options):
    fit = fitted(FORMULA, pain, **options)
    spec, rows = fit.spec, pain[pain["patient"] == pain["patient"].iloc[0]]
    whole = held_out(fit, spec, column_folds(spec, "patient", unit_ids(spec, "patient")), np.array([0]))
    np.testing.assert_allclose(whole[:, 0], np.log(patient_chance(fit, rows)), atol=1e-3)
    second = held_out(fit, spec, rating_folds(spec), rows.index[[1]].to_numpy())
    expected = patient_chance(fit, rows) / patient_chance(fit, rows.iloc[[0, 2]])
    np.testing.assert_allclose(second[:, 0], np.log(expected), atol=1e-3)


def test_a_site_is_predicted_with_its_own_effect_and_its_patients_integrated_out(clinics):
    fit = fitted("y ~ week + (1 | patient) + (1 | site)", clinics)
    spec, posterior = fit.spec, fit.idata["posterior"]
    found = held_out(fit, spec, column_folds(spec, "site", unit_ids(spec, "site")), np.array([2]))[:, 0]
    nodes, mass = special.roots_hermitenorm(20)
    sd, site_sd = (posterior[name].values.reshape(-1, 1, 1) for name in ("sd_patient", "sd_site"))
    rows, expected = spec.data[spec.data["site"] == 2], 0
    for node, share in zip(nodes, mass / mass.sum(), strict=True):
        chances = chance(fit, rows, sd * nodes[:, None] + site_sd * node).reshape(-1, 20, 5, 4).prod(axis=-1)
        expected += share * (chances.mT @ mass / mass.sum()).prod(axis=-1)
    error = found - np.log(expected)
    assert abs(error.mean()) < 0.01 and error.std() < 0.1


@pytest.mark.parametrize(
    ("formula", "by"),
    [
        ("y ~ week + (1 + week | patient)", None),
        ("y ~ week + (1 + week | patient)", "patient"),
        ("y ~ week + (1 | patient) + (1 | rater)", None),
        ("y ~ week + (1 | patient) + (1 | rater)", "patient"),
        ("y ~ week + (1 | patient) + (1 | site)", "site"),
    ],
)
def test_smoothing_agrees_with_a_refit_in_richer_models(clinics, formula, by):
    fit = fitted(formula, clinics, draws=1000)
    folds = rating_folds(fit.spec) if by is None else column_folds(fit.spec, by, unit_ids(fit.spec, by))
    smoothed = cross_validation._smoothed(fit, folds, np.array([7]))[0, 0]
    assert smoothed == pytest.approx(cross_validation._refitted(fit, folds, 7)[0], abs=0.15 if by == "site" else 0.06)


@pytest.mark.parametrize("formula", ["y ~ week", "y ~ week + (1 | rater)"])
def test_no_groups_and_large_groups_match_arviz_on_the_row_likelihood(clinics, formula):
    fit = fitted(formula, clinics)
    u = fit.idata["posterior"].get("u_rater")
    shift = 0 if u is None else u.values.reshape(-1, 1, 5)[..., clinics["rater"]]
    tree = fit.idata.copy()
    loglik = np.log(chance(fit, fit.spec.data, shift)).reshape(4, -1, 240)
    tree["log_likelihood"] = tree["observed_data"].to_dataset().assign(y=(("chain", "draw", "row"), loglik))
    ours, theirs = bo.loo(fit), azs.loo(tree, pointwise=True)
    np.testing.assert_allclose(ours.elpd_i, theirs.elpd_i, atol=2e-3)
    assert (ours.se, ours.p) == pytest.approx((theirs.se, theirs.p), abs=0.02)


@pytest.mark.parametrize("by", [None, "patient"])
def test_weights_give_what_repeated_rows_and_patients_give(clinics, by):
    data = clinics.head(80).assign(w=lambda d: 1 + d.index % 3, g=lambda d: 1 + d["patient"] % 2)
    rows = data.loc[data.index.repeat(data["w"])]
    rows = pd.concat([rows, rows[rows["g"] == 2].assign(patient=lambda d: d["patient"] + 100)])
    weighted = fitted("y ~ week + (1 | patient)", data, weights="w", group_weights="g")
    # The same draws under the long form of the data, and a fine rule, leave no other error between the two.
    weighted = replace(weighted, sampling=replace(weighted.sampling, nodes=40))
    model = bo.Model("y ~ week + (1 | patient)", rows)
    tree = weighted.idata.copy()
    del tree["posterior"]["u_patient"]
    short, long = (
        bo.loo(weighted, by=by),
        bo.loo(replace(weighted, stated=model.spec, plan=weighted.plan.on(model.spec), idata=tree), by=by),
    )
    assert short.n_data_points == long.n_data_points == (len(rows) if by is None else 30)
    assert (short.elpd, short.se, short.p) == pytest.approx((long.elpd, long.se, long.p), abs=1e-6)


def test_a_refit_loses_one_rating_of_one_copy(clinics):
    data = clinics.head(80).assign(w=2, g=3)
    fit = fitted("y ~ week + (1 | patient)", data, weights="w", group_weights="g")
    folds = rating_folds(fit.spec)
    rest = without(fit.spec, folds, 5)
    assert (fit.spec.counts - rest.counts).tolist() == np.eye(4)[data["y"][5]].tolist()
    assert rest.group_copies(0).sum() == 60
    assert cross_validation._refitted(fit, folds, 5)[0] == pytest.approx(bo.loo(fit).elpd_i.values[5 * 6], abs=0.05)


def test_high_pareto_k_is_refitted_or_else_warned_of_with_the_call():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=40), 25)
    data = pd.DataFrame({"x": x, "y": np.append(np.digitize(2 * x[:40] + rng.logistic(size=40), [-1, 1]), 0)})
    fit = fitted("y ~ x", data)
    with pytest.warns(bo.FitWarning, match=r"call bo\.loo\(fit, refit=1\)"):
        rough = bo.loo(fit, refit=0)
    mended = bo.loo(fit)
    assert rough.warning and not mended.warning and mended.refitted == [40] and "Refitted exactly" in str(mended)
    assert mended.elpd_i[40] < rough.elpd_i[40] - 2
    np.testing.assert_array_equal(mended.elpd_i[:40], rough.elpd_i[:40])


@pytest.mark.parametrize("by", [None, "patient"])
@pytest.mark.parametrize("keep_index", [True, False])
def test_compare_pairs_the_rows_in_any_order(pain, fit, by, keep_index):
    shuffled = pain.sample(frac=1, random_state=1, ignore_index=not keep_index)
    plain, mixed_up = (fitted("pain ~ treatment + visit", data) for data in (pain, shuffled))
    table, other = (bo.compare({"plain": one, "patients": fit}, by=by) for one in (plain, mixed_up))
    assert list(table.index) == ["patients", "plain"]
    assert table.loc["patients", "elpd"] == pytest.approx(bo.loo(fit, by=by).elpd)
    np.testing.assert_allclose(table[["elpd_diff", "dse"]], other[["elpd_diff", "dse"]], atol=0.1)


def test_stacking_survives_groups_whose_likelihood_underflows(clinics):
    data = clinics.assign(w=60)
    fits = {"week": fitted("y ~ week + (1 | site)", data, weights="w")}
    fits["none"] = fitted("y ~ (1 | site)", data, weights="w")
    table = bo.compare(fits, by="site", refit=12)
    assert table["elpd"].max() < -12 * 750 and table["weight"].sum() == pytest.approx(1)


def test_bad_input_is_refused(pain, fit, clinics):
    other_rows = [fitted(FORMULA, pain.drop(index=row)) for row in (0, 100)]
    unpaired = (
        fitted("y ~ week", clinics),
        fitted("y ~ rater", clinics.sample(frac=1, random_state=0, ignore_index=True)),
    )
    for call, message in [
        (lambda: bo.compare({"a": fit, "b": other_rows[0]}), "different ratings"),
        (lambda: bo.compare(dict(zip("ab", other_rows, strict=True))), "different ratings"),
        (lambda: bo.compare(dict(zip("ab", unpaired, strict=True))), "cannot be paired"),
        (lambda: bo.compare([fit, fit]), "by name"),
        (lambda: bo.loo(bo.wald(fit.model)), "aic"),
        (lambda: bo.loo(fit, by="patint"), "Did you mean 'patient'"),
        (lambda: bo.loo(fit, by=["patient"]), "one column"),
        (lambda: bo.loo(fit, refit=-1), "whole number"),
    ]:
        with pytest.raises(bo.InputError, match=message):
            call()


@pytest.mark.parametrize("by", [None, "patient"])
def test_a_few_draws_give_many_units_their_likelihood_under_all(by, monkeypatch):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(1700), 3)
    week = np.append(rng.normal(size=len(patient) - 1), 80)  # the last row is like no other
    latent = 0.02 * week + rng.normal(0, 1.5, 1700)[patient] + rng.logistic(size=len(patient))
    data = pd.DataFrame({"y": np.digitize(latent, [-1, 1]), "week": week, "patient": patient})
    fit, asked = fitted("y ~ week + (1 | patient)", data, draws=150), []
    folds = rating_folds(fit.spec) if by is None else column_folds(fit.spec, by, unit_ids(fit.spec, by))
    units = np.arange(len(folds.labels))
    likelihood = interpolation.likelihood_of(fit, folds, units)
    monkeypatch.setattr(interpolation, "held_out", lambda *given: asked.append(given) or held_out(*given))
    np.testing.assert_allclose(likelihood(units[-300:]).T, held_out(fit, fit.spec, folds, units[-300:]), atol=1e-4)
    (in_full,) = (some for source, *_, some in asked if source is fit)
    assert 0 < len(in_full) < 30 and in_full[-1] >= units[-3]


def test_memory_is_not_draws_by_rows(monkeypatch):
    rng = np.random.default_rng(0)
    fit = fitted("y ~ x", pd.DataFrame({"x": rng.normal(size=1000), "y": rng.integers(3, size=1000)}))
    monkeypatch.setattr(cross_validation, "_CHUNK", 2**15)
    tracemalloc.start()
    bo.loo(fit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 1000 * 8 / 4
