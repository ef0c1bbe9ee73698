"""Sentences name the direction, the reference, the scale and the target."""

import numpy as np
import pytest

import bayes_ordinal as bo

WINE = "rating ~ temp + contact + (1 | judge)"


def wine(**options):
    return bo.Model(WINE, bo.datasets.load("wine"), **options)


def test_logit_gives_both_targets_as_odds_ratios():
    result = bo.wald(wine())
    text, row = bo.describe(result, "temp"), result.summary().loc["temp[warm]"]
    assert "When temp is “warm” rather than “cold”, the conditional odds ratio" in text
    assert (
        f"{np.exp(row.estimate):.2f} (95% confidence interval {np.exp(row.lower):.2f} to {np.exp(row.upper):.2f}"
        in text
    )
    assert "population-averaged odds ratio" in text
    assert "points to higher" in text
    assert "points to lower" in bo.describe(result, "temp", values=("warm", "cold"))


@pytest.mark.parametrize("link", ["probit", "cloglog", "loglog"])
def test_no_other_link_speaks_of_odds(link):
    result = bo.wald(wine(link=link))
    text = bo.describe(result, "temp")
    assert "odds" not in text
    assert f"{link} scale for a higher rating was {result.summary().estimate['temp[warm]']:.2f}" in text


def test_gee_is_never_conditional():
    text = bo.describe(bo.gee(wine()), "contact")
    assert "population-averaged odds ratio" in text
    assert "conditional" not in text.lower()


def test_a_posterior_is_described_at_each_visit():
    model = bo.Model("pain ~ treatment * visit + (1 | patient)", bo.datasets.load("pain"))
    text = bo.describe(model.fit(seed=1, progress=False), "treatment", prob=0.9)
    assert all(text.count(f"At visit = {visit},") == 2 for visit in ("baseline", "week 2", "week 4"))
    assert "90% credible interval" in text
    assert "includes no effect" in text
    assert "confidence" not in text


@pytest.mark.parametrize("prob", [0.5, 0.9, 0.99, 0.99999])
def test_a_direction_is_claimed_only_where_the_interval_does(prob):
    result = bo.wald(wine())
    text = bo.describe(result, "contact", target="conditional", prob=prob)
    is_settled = result.summary(prob).loc["contact[yes]", "lower"] > 0
    assert ("points to higher" in text) == is_settled != ("direction is uncertain" in text)


def test_one_cut_can_be_described():
    text = bo.describe(bo.wald(wine()), "temp", cut="3|4")
    assert text.count("for a rating above") == text.count("for a rating above 3") == 2


def test_a_number_moves_one_unit():
    data = bo.datasets.load("pain").assign(week=lambda d: 2 * d.groupby("patient").cumcount())
    assert "each one-unit increase in week" in bo.describe(
        bo.wald(bo.Model("pain ~ week + (1 | patient)", data)), "week"
    )


def test_it_wraps_when_shown_and_takes_one_target():
    text = bo.describe(bo.wald(wine()), "temp", target="population")
    assert max(map(len, str(text).splitlines())) <= 110 < max(map(len, text.splitlines()))
    assert str(text).split() == text.split() and "conditional" not in text.lower()


def test_a_small_effect_keeps_its_digits():
    data = bo.datasets.load("wine").assign(degrees=lambda d: 1000 * (d["temp"] == "warm") + d.index % 2)
    result = bo.wald(bo.Model("rating ~ degrees", data))
    lower, upper = np.exp(result.summary().loc["degrees", ["lower", "upper"]].to_numpy(float))
    assert f"interval {lower:.4f} to {upper:.4f}" in bo.describe(result, "degrees")
