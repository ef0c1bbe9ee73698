"""Nesting is judged from partitions and column spaces, whatever the names, types and order of the rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from trials import trial

import bayes_ordinal as bo
from bayes_ordinal.results.nesting import added_sds, alignments

DATA = trial(60, 4).assign(
    site=lambda d: d.patient // 6, seat=lambda d: d.patient % 6, late=lambda d: d.week >= 2, day=lambda d: 7.0 * d.week
)
SHUFFLED = DATA.sample(frac=1, random_state=0)


def added(small, large, other=DATA):
    a, b = bo.Model(f"y ~ {small}", DATA).spec, bo.Model(f"y ~ {large}", other).spec
    counts = [added_sds(a, b, order) for order in alignments(a, b)]
    assert counts
    return next((count for count in counts if count is not None), None)


@pytest.mark.parametrize("other", [DATA, SHUFFLED])
@pytest.mark.parametrize(
    ("small", "large", "sds"),
    [
        ("week + (1 | patient)", "week + (1 | site/patient)", 1),
        ("week + (1 | patient)", "week + (1 | site/seat)", 1),
        ("week + (1 | site:seat)", "week + (1 | patient) + (1 | site)", 1),
        ("week + (1 | site)", "week + (1 | site/patient)", 1),
        ("day + (1 | patient)", "factor(week) + (1 | patient)", 0),
        ("late", "factor(week)", 0),
        ("week + (1 + day | patient)", "factor(week) + (1 + week | patient)", 0),
        ("week + (1 + week || patient)", "week + (1 + day | patient)", 0),
        ("week + (1 | patient)", "week + (0 + factor(late) | patient)", 1),
        ("week + (1 + week | site)", "week + (1 + factor(week) | site)", 2),
        ("week + (1 | site) + (1 | site:week)", "week + (0 + factor(week) | site)", 0),
        ("week + (1 | seat)", "week + (1 | site/patient)", None),
        ("week + (1 | site)", "week + age + (1 | patient)", None),
        ("week + (1 + week | patient)", "week + age + (1 + week || patient)", None),
        ("week + (1 | site:week)", "week + (1 + week | site)", None),
        ("week", "late + age", None),
    ],
)
def test_special_cases(small, large, sds, other):
    assert added(small, large, other) == sds


@pytest.mark.parametrize("rows", [DATA, SHUFFLED, SHUFFLED.reset_index(drop=True)])
@pytest.mark.parametrize("relabel", [pd.Categorical, lambda week: "week " + week.astype(str)])
def test_a_number_within_the_same_column_as_a_factor(rows, relabel):
    linear = bo.wald(bo.Model("y ~ week + (1 | patient)", DATA.astype({"week": float})))
    free = bo.wald(bo.Model("y ~ week + (1 | patient)", rows.assign(week=relabel(rows.week))))
    row = bo.likelihood_ratio(linear, free).iloc[0]
    assert row["df"] == 2 and row["p"] == pytest.approx(stats.chi2.sf(2 * (free.loglik - linear.loglik), 2))


def test_one_name_for_different_groups_is_not_nested():
    scrambled = DATA.assign(patient=np.random.default_rng(0).permutation(DATA.patient))
    assert added("week + (1 | patient)", "week + age + (1 | patient)", scrambled) is None


def test_patients_within_sites_halve_p():
    data = DATA.assign(y=(DATA.y + DATA.site % 2).clip(0, 3))
    small, large = (bo.wald(bo.Model(f"y ~ week + (1 | {term})", data)) for term in ("patient", "site/patient"))
    row = bo.likelihood_ratio(small, large).iloc[0]
    assert row["df"] == 1 and row["p"] == pytest.approx(stats.chi2.sf(2 * (large.loglik - small.loglik), 1) / 2)
