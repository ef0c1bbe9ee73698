"""What `power` tests when it is not told, and what it says of an effect that interacts."""

import ast
import re

import pandas as pd
import pytest

import bayes_ordinal as bo

PARALLEL = bo.parallel_trial(12).assign(base=lambda d: d.patient * 7 % 5, week=lambda d: 2 * d.visit.cat.codes)
CROSSOVER = bo.crossover_trial(12).assign(base=lambda d: d.patient * 7 % 5)


def power(terms, design=PARALLEL, **options):
    formula, levels = f"y ~ {terms} + (1 | patient)", [0, 1]
    model = {key: options[key] for key in ("time", "nominal", "scale") if key in options}
    names = bo.Model(formula, design.assign(y=design.index % 5 % 2), **model).spec.layout.names
    truth = {name: 0.1 * (place + 1) for place, name in enumerate(names)}
    settings = {"levels": levels, "groups": 60, "trials": 1, "seed": 1, "engine": "gee", "progress": False}
    return bo.power(formula, design, truth, **settings, **options)


@pytest.mark.parametrize(
    ("terms", "design", "options", "tested"),
    [
        ("treatment + visit", PARALLEL, {}, "treatment[treatment]"),
        ("visit + treatment", PARALLEL, {}, "treatment[treatment]"),
        ("week + I(week**2) + treatment", PARALLEL, {}, "treatment[treatment]"),
        ("week + treatment", PARALLEL.drop(index=[1, 5, 6]), {}, "treatment[treatment]"),
        ("week", PARALLEL, {}, "week"),
        ("treatment", CROSSOVER, {}, "treatment[treatment]"),
        ("period + treatment", CROSSOVER, {"time": "period"}, "treatment[treatment]"),
        ("treatment", PARALLEL, {"scale": "~ base"}, "treatment[treatment]"),
    ],
)
def test_the_only_effect_beside_time_is_tested(terms, design, options, tested):
    assert power(terms, design, **options).attrs["effect"].startswith(f"{tested}. ")


@pytest.mark.parametrize(
    ("terms", "design"),
    [
        ("base + treatment + visit", PARALLEL),
        ("treatment + base", PARALLEL),
        ("treatment * base", PARALLEL),
        ("visit", PARALLEL),
        ("base + treatment", CROSSOVER),
        ("treatment + visit", bo.parallel_trial(12, arms=["a", "b", "c"])),
    ],
)
def test_a_choice_of_effects_is_refused(terms, design):
    with pytest.raises(bo.InputError, match="Say which with term="):
        power(terms, design)


@pytest.mark.parametrize(("time", "start"), [("visit", "visit = baseline"), ("week", "the terms in week are 0")])
def test_the_effect_at_baseline_is_never_tested_silently(time, start):
    with pytest.raises(bo.InputError, match=f"changes with '{time}'") as refusal:
        power(f"treatment * {time}")
    request = ast.literal_eval(re.search(r"contrast=(\{.*\})", str(refusal.value))[1])
    assert request["at"] == {time: PARALLEL[time].iloc[-1]}
    assert pd.notna(power(f"treatment * {time}", contrast=request)["truth"][0])
    assert f"only where {start}." in power(f"treatment * {time}", term="treatment").attrs["effect"]
