import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import bayes_ordinal as bo
from bayes_ordinal.simulation.power.template import template_of
from validation.power import no_effect, one_rating, whitehead

FORMULA = "y ~ treatment + visit + (1 | patient)"
TRUTH = {"1|2": -1, "2|3": 1, "treatment[treatment]": -1, "visit": -0.2, "sd(Intercept | patient)": 1}
DESIGN = bo.parallel_trial(2, [0, 1, 2])
LAST_VISIT = {"variable": "treatment", "target": "population", "scale": "difference", "at": {"visit": 2}}


def power(**changes):
    settings = {"formula": FORMULA, "design": DESIGN, "parameters": TRUTH, "levels": [1, 2, 3], "groups": [60]}
    return bo.power(**settings | {"trials": 60, "seed": 1, "progress": False} | changes)


def test_with_no_effect_power_is_the_level():
    row = no_effect(600)
    assert row["lower"] < 0.05 < row["upper"] and row["failed"] == 0
    assert row["coverage"] == pytest.approx(1 - row["estimate"]) and abs(row["bias"]) < 0.04


def test_one_rating_agrees_with_whitehead():
    assert one_rating(1500)["estimate"] == pytest.approx(whitehead(2), abs=0.03)


def test_two_by_two_tables_agree_with_their_enumeration():
    """Every table of 8 patients an arm, with the Wald test in closed form. An empty cell is a failed fit."""
    a, b = np.indices((9, 9))
    chance = stats.binom.pmf(a, 8, special.expit(-1)) * stats.binom.pmf(b, 8, special.expit(1.5))
    with np.errstate(all="ignore"):
        z = (special.logit(b / 8) - special.logit(a / 8)) / np.sqrt(1 / a + 1 / (8 - a) + 1 / b + 1 / (8 - b))
    truth = {"0|1": 1, "treatment[treatment]": 2.5}
    table = bo.power("y ~ treatment", bo.parallel_trial(2, [0]), truth, levels=[0, 1], groups=16, trials=400, seed=1)
    for count, cells in ((table["estimate"][0] * 400, abs(z) > 1.96), (table["failed"][0], np.isnan(z))):
        assert stats.binomtest(round(count), 400, chance[cells].sum()).pvalue > 0.01
    assert "count as non-rejections: the data did not bound the effect" in " ".join(repr(table).split())


def test_sides_and_margins():
    less, greater = (power(alternative=side, alpha=0.025)["estimate"][0] for side in ("less", "greater"))
    assert less + greater == pytest.approx(power()["estimate"][0]) and greater == 0 and less > 0.4
    at_truth = power(margin=-1).iloc[0]
    assert at_truth["estimate"] == pytest.approx(1 - at_truth["coverage"])


def test_a_row_does_not_depend_on_the_other_sizes():
    both = power(groups=[20, 60], term="treatment")
    assert both["groups"].tolist() == [20, 60] and both["estimate"][0] < both["estimate"][1]
    assert both.iloc[1].tolist() == power().iloc[0].tolist()


def test_a_conditional_odds_ratio_is_the_coefficient():
    ratio = power(contrast={"variable": "treatment", "target": "conditional", "cut": "1|2"}, trials=20).iloc[0]
    coefficient = power(trials=20).iloc[0]
    assert ratio["truth"] == pytest.approx(np.exp(-1))
    assert ratio.drop("truth").tolist() == pytest.approx(coefficient.drop("truth").tolist())


def test_dropout_after_bad_ratings_biases_gee_but_not_the_mixed_model():
    truth = TRUTH | {"treatment[treatment]": 0, "treatment[treatment]:visit": -0.5, "sd(Intercept | patient)": 2}
    dropout = bo.Dropout(0.3, {"y": {1: 0, 2: 0, 3: 6}, "treatment": {"control": 0}})
    settings = {"formula": "y ~ treatment * visit + (1 | patient)", "parameters": truth, "link": "probit"}
    settings |= {"contrast": LAST_VISIT | {"category": 3}, "dropout": dropout, "groups": 600, "trials": 15}
    wald, gee = (power(**settings, engine=engine).iloc[0] for engine in ("wald", "gee"))
    expected = stats.norm.sf((1 + 0.4 + 1) / np.sqrt(5)) - stats.norm.sf((1 + 0.4) / np.sqrt(5))
    assert wald["truth"] == gee["truth"] == pytest.approx(expected)
    assert abs(wald["bias"]) < 0.02 and gee["bias"] < -0.05


def test_a_gee_coefficient_is_not_judged_against_a_conditional_truth():
    table = power(engine="gee", trials=20)
    assert table[["truth", "bias", "coverage"]].isna().all(axis=None) and table["estimate"][0] > 0.3
    assert table.attrs["target"] == "population"


def test_nuts_uses_its_priors():
    settings = {"engine": "nuts", "trials": 5, "groups": 300, "alternative": "less"}
    assert power(**settings)["estimate"][0] == 1
    assert power(**settings, priors={"treatment": "normal(0, 0.01)"})["estimate"][0] == 0


def test_assurance_averages_power_over_the_posterior():
    fit = bo.Model(FORMULA, bo.simulate(FORMULA, bo.parallel_trial(20, [0, 1, 2]), TRUTH, levels=[1, 2, 3], seed=1))
    fit = fit.fit(seed=1, progress=False)
    effect = fit.parameters.beta[:, 0]
    # A trial this large finds whichever side of the margin its own effect lies on, give or take 0.1.
    table = power(parameters=fit, groups=3000, trials=600, alternative="less", alpha=0.49, margin=np.median(effect))
    assert table.attrs["measure"] == "Assurance"
    assert table["estimate"][0] == pytest.approx(0.5, abs=4 * 0.5 / np.sqrt(600))
    assert table["truth"][0] == pytest.approx(effect.mean(), abs=4 * effect.std() / np.sqrt(600))
    assert table["coverage"][0] < 0.1 and abs(table["bias"][0]) < 0.03


@given(st.integers(1, 15), st.integers(2, 100), st.randoms(use_true_random=False))
def test_a_template_keeps_its_arms_in_proportion(size, count, random):
    arms = ["a", "b", "b"] * size
    random.shuffle(arms)
    design = bo.parallel_trial(len(arms), [0, 1], arms).assign(age=lambda rows: rows["patient"] * 7 % 11)
    trial = template_of("y ~ age + treatment + (1 | patient)", design, None, {}).repeated(count)
    patients = trial.groupby("patient")
    assert len(patients) == count and (patients.size() == 2).all() and (patients["treatment"].nunique() == 1).all()
    assert abs((patients["treatment"].first() == "a").sum() - count / 3) < 1


def test_repeating_sites_gives_them_new_patients():
    design = bo.parallel_trial(6, [0, 1]).assign(site=np.arange(12) // 6)
    formula = "y ~ visit + (1 | site) + (1 | patient)"
    by_patient, by_site = (template_of(formula, design, unit, {}).repeated(12) for unit in (None, "site"))
    assert by_patient[["site", "patient"]].nunique().tolist() == [2, 12]
    assert by_site[["site", "patient"]].nunique().tolist() == [12, 36]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"groups": []}, "groups="),
        ({"groups": [60.5]}, "groups="),
        ({"groups": 10**9}, "the limit is"),
        ({"trials": 10**9}, "the limit is"),
        ({"engine": "mcmc"}, "no engine"),
        ({"alternative": "lower"}, "no alternative"),
        ({"alpha": 5}, "alpha="),
        ({"term": "treatmnt"}, "no coefficient"),
        ({"unit": "site"}, "no group term"),
        ({"executor": 4}, "get_executor"),
        ({"priors": {"visit": "normal(0, 1)"}}, "uses no priors"),
        ({"contrast": "treatment"}, "as a dict"),
        ({"contrast": LAST_VISIT}, "has 3 rows.*'category'"),
        ({"contrast": LAST_VISIT | {"category": 4}}, "no category"),
        ({"contrast": LAST_VISIT | {"categry": 1}}, "Did you mean 'category'"),
        ({"contrast": LAST_VISIT, "term": "visit"}, "not both"),
        ({"contrast": {"variable": "treatment"}}, "needs target="),
        ({"contrast": {"variable": "visit", "target": "conditional", "cut": "1|2"}, "engine": "gee", "dropout": 0.3},
         "GEE models population"),
    ],
)  # fmt: skip
def test_bad_input_is_named(change, message):
    with pytest.raises(bo.InputError, match=message):
        power(**change)


def test_the_plot_draws_the_table():
    table = power(groups=[40, 20], trials=10)
    (axes,) = bo.plot.power({"a $5 plan": table}).axes
    np.testing.assert_array_equal(axes.lines[0].get_xydata().astype(float), table[["groups", "estimate"]][::-1])
    with pytest.raises(bo.InputError, match=r"table from bo\.power"):
        bo.plot.power(pd.DataFrame())
