"""Every public function on a spread of links, group structures and options: it works, or it says why not."""

import inspect
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from trials import trial

import bayes_ordinal as bo

CASES = {
    "no groups": ("y ~ treatment + week", {"link": "loglog", "weights": "times"}),
    "intercepts": ("y ~ treatment * week + (1 | patient)", {"link": "logit", "group_weights": "copies"}),
    "slopes": ("y ~ treatment + week + (1 + week | patient)", {"link": "probit"}),
    "independent": ("y ~ treatment + week + (1 + week || patient)", {"link": "loglog"}),
    "nested": ("y ~ treatment + week + (1 | site:patient) + (1 | site)", {"link": "logit", "weights": "times"}),
    "nominal": ("y ~ week + (1 | patient)", {"link": "probit", "nominal": "~ treatment"}),
    "scale": ("y ~ treatment + week + (1 | patient)", {"link": "cloglog", "scale": "~ treatment"}),
    "all options": (
        "y ~ week + offset(age / 100) + (1 + week | patient) + (1 | rater)",
        {"nominal": "~ treatment", "scale": "~ treatment", "thresholds": "symmetric", "link": "cloglog"}
        | {"priors": {"sd_rater": "exponential(2)"}},
    ),
}
# By case and call: words of the reason. Everything else must work.
NEED_GROUPS = (
    "heterogeneity",
    "group_effects",
    "plot.trajectories",
    "plot.normality",
    "plot.attenuation",
    "plot.curves",
)
REFUSALS = {("no groups", name): "no group term" for name in NEED_GROUPS} | {
    ("all options", "gee"): "'rater' is crossed with 'patient'",
    ("all options", "alternatives"): "An offset",
}
# These take seconds a case. The report's parts run on every case, and test_bambi.py samples the alternatives.
ONLY = {
    "report": ("no groups", "intercepts", "nested", "all options"),
    "calibrate": ("no groups", "intercepts", "nominal"),
    "alternatives": ("all options",),
}
TARGETS = ("conditional", "population", "group")
CHAINS, DRAWS, PATIENTS, LEVELS = 2, 100, 36, 4
# These take no model, so there is nothing to combine.
MODEL_FREE = {"read_table", "to_long", "parallel_trial", "crossover_trial"}
CALLS = {}
HERE = ThreadPoolExecutor(1)  # spares a slow machine the start of processes


def calls(*names):
    """Register a function of a case under the public names that it runs."""
    return lambda function: CALLS.update({names: function})


@cache
def fitted(case):
    formula, options = CASES[case]
    data = trial(PATIENTS, 4, seed=3, link=options["link"], cuts=(-1.6, -0.6, 0.4))
    patient = data.patient
    data = data.assign(site=patient // 6, rater=(patient + data.week) % 5, copies=1 + (patient % 5 == 0))
    data = data.assign(times=1 + (data.index % 7 == 0))
    model = bo.Model(formula, data, time="week", **options)
    fit, wald = model.fit(draws=DRAWS, chains=CHAINS, seed=1, progress=False), bo.wald(model)
    weight = options.get("weights") or options.get("group_weights")
    ratings = data[weight].sum() if weight else len(data)
    return SimpleNamespace(
        formula=formula, options=options, data=data, model=model, fit=fit, wald=wald, both=(fit, wald), ratings=ratings
    )


def sane(table, low=-np.inf, high=np.inf):
    numbers = table[["estimate", "lower", "upper"]].to_numpy(float)
    assert len(table) and np.isfinite(numbers).all() and (low <= numbers).all() and (numbers <= high).all()
    assert (table.lower <= table.upper).all()
    return table


def drawn(figure):
    assert any(axes.has_data() for axes in figure.axes)
    assert all(np.isfinite(axes.viewLim.bounds).all() for axes in figure.axes)


def targets(c):
    return TARGETS if c.model.spec.groupings else TARGETS[:2]


@calls("wald", "wald_table")
def _(c):
    table, posterior = c.wald.summary(), sane(c.fit.summary())
    assert list(table.index) == list(posterior.index) and c.wald.loglik < 0
    assert abs(table.estimate["week"] - posterior.estimate["week"]) < posterior.std_error["week"]
    plain = bo.wald_table(table.estimate["week"], table.std_error["week"]).loc[0]
    # Only p allows for few groups.
    assert plain.z == pytest.approx(table.z["week"]) and plain.p <= table.p["week"] * (1 + 1e-9)
    assert c.wald.few_groups_note is not None or plain.p == pytest.approx(table.p["week"])
    assert np.isfinite(bo.wald(c.model, prior=True).estimate).all()


@calls("gee")
def _(c):
    result = bo.gee(c.model)
    sane(result.summary())
    sane(bo.contrast(result, "treatment", target="population"), 0)
    assert "association" in bo.check(result).table.index
    assert set(bo.side_by_side(c.wald, result).engine) == {"Wald", "GEE"}


@calls("alternatives")
def _(c):
    pytest.importorskip("bambi")
    sane(bo.alternatives(c.model, draws=DRAWS, chains=CHAINS, seed=1, progress=False).summary())


@calls("side_by_side", "plot.forest")
def _(c):
    table = bo.side_by_side(*c.both)
    assert set(table.engine) == {"NUTS", "Wald"}
    drawn(bo.plot.forest(table))


@calls("likelihood_ratio")
def _(c):
    larger = bo.Model(c.formula.replace("~", "~ age +"), c.data, **c.options)
    table = bo.likelihood_ratio(c.wald, bo.wald(larger))
    assert 0 < table.p.iloc[-1] <= 1


@calls("probabilities")
def _(c):
    for result in c.both:
        for target in targets(c):
            table = sane(bo.probabilities(result, by="treatment", target=target), 0, 1)
            np.testing.assert_allclose(table.groupby("treatment", observed=True).estimate.sum(), 1, atol=1e-6)


@calls("contrast", "contrast_draws")
def _(c):
    for target in targets(c):
        table = sane(bo.contrast(c.fit, "treatment", target=target), 0)
        draws = bo.contrast_draws(c.fit, "treatment", target=target).values.reshape(CHAINS * DRAWS, -1)
        np.testing.assert_allclose(np.exp(np.log(draws).mean(axis=0)), table.estimate)
        sane(bo.contrast(c.wald, "week", target=target, scale="superiority"), 0, 1)


@calls("predict")
def _(c):
    for target in targets(c):
        ratings = bo.predict(c.fit, target=target, seed=1)
        assert ratings.shape == (CHAINS, DRAWS, len(c.data)) and set(np.unique(ratings)) == set(range(LEVELS))
        assert abs(ratings.mean() - c.data.y.mean()) < 0.5


@calls("describe")
def _(c):
    for result in c.both:
        text = bo.describe(result, "treatment")
        assert "drug" in text and not {"nan", "inf"} & set(text.split())


@calls("heterogeneity")
def _(c):
    sane(bo.heterogeneity(c.fit))
    assert np.isfinite(bo.heterogeneity(c.wald).estimate).all()


@calls("group_effects")
def _(c):
    for result in c.both:
        assert len(sane(bo.group_effects(result))) >= PATIENTS


@calls("check")
def _(c):
    for subject in (c.model, *c.both):
        table = bo.check(subject).table
        assert set(table.status) <= {"ok", "warn", "skipped"} and not table.finding.str.contains(r"\bnan\b").any()


@calls("predictive_check")
def _(c):
    for source, kinds in [(c.model, "new"), *((result, ["same", "new", "followed"]) for result in c.both)]:
        table = sane(bo.predictive_check(source, by=c.data.age, patients=kinds, replicates=20), 0, 1)
        assert table.n.sum() == c.ratings * LEVELS * table.patients.nunique()


@calls("to_arviz")
def _(c):
    tree = bo.to_arviz(c.fit)
    assert tree["log_likelihood"]["y"].shape == tree["posterior_predictive"]["y"].shape == (CHAINS, DRAWS, c.ratings)
    for group in ("log_likelihood", "log_prior", "prior", "prior_predictive"):
        assert all(np.isfinite(values).all() for values in tree[group].data_vars.values())


@calls("loo", "compare")
def _(c):
    by_rating = bo.loo(c.fit, refit=0)
    assert by_rating.n_data_points == c.ratings and by_rating.p > 0
    assert -1.1 * np.log(LEVELS) < by_rating.elpd / c.ratings < 0
    plain = bo.Model("y ~ week", c.data, **{key: c.options[key] for key in c.options if key == "weights"})
    plain = c.fit if "group_weights" in c.options else plain.fit(draws=DRAWS, chains=CHAINS, seed=1, progress=False)
    table = bo.compare({"case": c.fit, "plain": plain}, by="patient" if c.model.spec.groupings else None, refit=0)
    assert (table.elpd < 0).all() and table.weight.sum() == pytest.approx(1)


@calls("load")
def _(c):
    c.fit.save("fit.nc")
    again = bo.load("fit.nc")
    pd.testing.assert_frame_equal(again.summary(), c.fit.summary())
    pd.testing.assert_frame_equal(*(bo.contrast(fit, "treatment", target="population") for fit in (again, c.fit)))


@calls("report")
def _(c):
    page = Path(bo.report(c.fit, "report.html")).read_text()
    assert "drug" in page and "<img" in page and ">nan<" not in page


@calls("simulate")
def _(c):
    simulated = bo.simulate(c.formula, c.data.drop(columns="y"), c.fit, seed=1)
    assert abs(simulated.y.cat.codes.mean() - c.data.y.mean()) < 1 and simulated.y.notna().all()


@calls("power", "plot.power")
def _(c):
    design = c.data.drop(columns="y")
    table = bo.power(c.formula, design, c.fit, groups=PATIENTS, term="week", trials=3, seed=1, progress=False)
    assert table.failed.sum() < 3
    drawn(bo.plot.power(sane(table, 0, 1)))


@calls("calibrate", "plot.ranks")
def _(c):
    found = bo.calibrate(c.model, trials=20, draws=DRAWS, executor=HERE, seed=1, progress=False)
    assert set(c.fit.summary().index) <= set(found.ranks) and found.ranks.isin(range(100)).all(axis=None)
    assert len(found.ranks) == 20
    drawn(bo.plot.ranks(found, ["week"]))


@calls("trial_parameters", "category_probabilities")
def _(c):
    shares, link = {0: 0.1, 1: 0.2, 2: 0.3, 3: 0.4}, c.options["link"]
    found = bo.trial_parameters(shares, 2, target="population", cut="1|2", sd=1, link=link)
    thresholds = list(found.values())[: LEVELS - 1]
    np.testing.assert_allclose(bo.category_probabilities(thresholds, link=link, sd=1), [*shares.values()], atol=1e-6)


PLOTS = {
    "probabilities": {"target": "population", "by": "treatment"},
    "stacked": {"target": "conditional", "by": "treatment"},
    "latent": {"target": "population"},
    "traces": {"parameters": ["week"]},
}
PLOTS |= {name: {} for name in ("per_cut", "trajectories", "normality", "attenuation", "curves", "residuals")}
PLOTS |= {name: {} for name in ("observed", "predictive", "reliability")}
for name in PLOTS:
    CALLS[(f"plot.{name}",)] = lambda c, name=name: drawn(getattr(bo.plot, name)(c.fit, **PLOTS[name]))
PAIRS = [(case, names) for case in CASES for names in CALLS if case in ONLY.get(names[0], CASES)]


def test_no_public_function_is_left_out():
    public = {name for name in bo.__all__ if inspect.isfunction(getattr(bo, name))}
    public |= {f"plot.{name}" for name, _ in inspect.getmembers(bo.plot, inspect.isfunction)}
    assert public == MODEL_FREE.union(*CALLS)


@pytest.mark.parametrize(("case", "names"), PAIRS, ids=[f"{case}-{names[0]}" for case, names in PAIRS])
def test_it_works_or_says_why_not(case, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", bo.FitWarning)  # the chains are short
        if reason := REFUSALS.get((case, names[0])):
            with pytest.raises(bo.InputError, match=reason):
                CALLS[names](fitted(case))
        else:
            CALLS[names](fitted(case))
