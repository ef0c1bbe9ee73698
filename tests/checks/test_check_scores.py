"""Replicates and score statistics, against brute force and against fits of the larger model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import bayes_ordinal as bo
from bayes_ordinal.checks.model.per_cut_effects import per_cut_effects
from bayes_ordinal.checks.model.scores import adjusted_p, inverse, scores_of
from bayes_ordinal.checks.predictive.given_earlier import chances_given_earlier
from bayes_ordinal.checks.predictive.replicates import given_earlier, new_patients, same_patients
from bayes_ordinal.results.plan import choose_plan
from bayes_ordinal.simulation.unweighted import unweighted
from validation.checks import FAULTY, FORMULA, Scenario, trial

SLOPES = "pain ~ treatment + week + (1 + week | patient)"


def with_weeks(scenario):
    data = trial(scenario, 0)
    return data.assign(week=data.visit.str[5:].astype(int))


@pytest.mark.parametrize(("visits", "sd"), [(4, 1.5), (4, 5.0), (150, 2.0)])
def test_chances_given_earlier_match_a_dense_grid(visits, sd):
    data = with_weeks(Scenario(6, visits)).sample(frac=1, random_state=0).reset_index(drop=True)
    spec = bo.Model("pain ~ treatment + (1 | patient)", data, time="week").spec
    found = chances_given_earlier(
        choose_plan(spec), spec.layout.unflatten(np.array([[-0.5, 1, 2.3, -0.7, sd]])), [None]
    )
    u = np.linspace(-8, 8, 4001) * sd
    for patient, rows in data.sort_values("week").groupby("patient"):
        cumulative = special.expit(np.array([-0.5, 1, 2.3])[:, None] + 0.7 * (patient % 2) - u)
        chances, belief = np.diff(cumulative, axis=0, prepend=0, append=1), stats.norm.pdf(u, scale=sd)
        for place, code in rows.pain.cat.codes.items():
            assert found[place] == pytest.approx(chances @ belief / belief.sum(), abs=0.005)
            belief = belief * chances[code]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (FORMULA, {}),
        (FORMULA, {"link": "loglog"}),
        (FORMULA, {"nominal": "~ treatment"}),
        (FORMULA, {"scale": "~ treatment"}),
        (SLOPES, {}),
        ("pain ~ treatment + week", {}),
    ],
)
def test_scores_agree_with_the_wald_fit(formula, options):
    result = bo.wald(bo.Model(formula, with_weeks(Scenario(400, 4, slope_sd=2, dropout=True)), **options))
    spec, scores = result.spec, scores_of(result)
    chances = chances_given_earlier(choose_plan(spec), result.parameters.take([0]), [None] * len(spec.groupings))
    assert np.log(chances[np.arange(len(spec.y)), spec.y]).sum() == pytest.approx(result.loglik, abs=0.3)

    fitted = scores.directions.kinds == "fitted"
    assert fitted.sum() == result.free
    raw = scores.raw[:, fitted] / np.sqrt(np.diag(scores.information)[fitted])
    assert abs(raw[0]).max() < 0.1
    assert raw[1:].std(axis=0) == pytest.approx(1, abs=0.1)
    if not options:
        covariance = inverse(scores.information[np.ix_(fitted, fitted)])
        assert np.sqrt(covariance[3, 3]) / scores.directions.units[1] == pytest.approx(result.std_error[3], rel=0.03)


@pytest.mark.parametrize("engine", [bo.wald, bo.gee])
def test_per_cut_effects_are_near_those_of_the_nominal_model(engine):
    data = trial(FAULTY["proportional_odds"], 0)
    found = per_cut_effects(engine(bo.Model(FORMULA, data))).query("term == 'treatment'")
    full = engine(bo.Model(FORMULA, data, nominal="~ treatment")).summary().filter(like=" at ", axis=0)
    assert (abs(found.estimate.to_numpy() - full.estimate) < 0.5 * full.std_error).all()
    assert found.std_error.to_numpy() == pytest.approx(full.std_error.to_numpy(), rel=0.2)


def test_weights_give_the_statistics_of_repeated_rows():
    data = trial(Scenario(50, 3), 0).assign(copies=lambda d: 1 + d.patient % 3)
    repeated = data.loc[data.index.repeat(data.copies)]
    repeated = repeated.assign(patient=repeated.patient * 10 + repeated.groupby(level=0).cumcount())
    short, long = bo.wald(bo.Model(FORMULA, data, group_weights="copies")), bo.wald(bo.Model(FORMULA, repeated))
    assert scores_of(short).stripped[0] == pytest.approx(scores_of(long).stripped[0], abs=0.01)
    assert scores_of(short).expected == pytest.approx(scores_of(long).expected, abs=0.01)
    assert (np.bincount(unweighted(short.spec).codes[0]) == np.full(repeated.patient.nunique(), 3)).all()


def test_replicates_keep_or_lose_each_patients_level():
    result = bo.wald(bo.Model(FORMULA, trial(Scenario(200, 6), 0)))
    observed, rng = result.spec.y.reshape(200, 6), np.random.default_rng(0)
    same, new, followed = (
        np.vstack(list(kind(result, 300, rng))).reshape(300, 200, 6)
        for kind in (same_patients, new_patients, given_earlier)
    )
    assert np.corrcoef(same.mean(axis=(0, 2)), observed.mean(axis=1))[0, 1] > 0.95
    assert np.corrcoef(new.mean(axis=(0, 2)), observed.mean(axis=1))[0, 1] < 0.4
    # With nothing earlier, the first visit is a new patient's.
    assert followed[..., 0].mean() == pytest.approx(new[..., 0].mean(), abs=0.02)
    assert np.corrcoef(followed[..., -1].mean(axis=0), observed[:, :-1].mean(axis=1))[0, 1] > 0.95
    population = bo.probabilities(result, target="population", by="treatment").estimate.to_numpy()[:4]
    assert np.bincount(new[:, ::2].ravel()) / new[:, ::2].size == pytest.approx(population, abs=0.01)


@given(st.integers(0, 2**32 - 1), st.integers(1, 6))
def test_adjusted_p_holds_its_level_over_all_statistics(seed, count):
    statistics = np.random.default_rng(seed).normal(size=(40, count))
    smallest = pd.Series([adjusted_p(np.roll(statistics, turn, axis=0)).min() for turn in range(40)])
    assert (smallest <= 0.05).sum() == 2
