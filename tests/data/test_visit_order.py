"""The order of visits: read from the labels where they settle it, and never guessed."""

from datetime import date

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes_ordinal.data.levels import as_factor, visit_order

SETTLED = [
    "Day -7|Day -1|Day 1|Day 7",
    "D-7|D0|D7|D14",
    "Day-1|Day-7|Day-14",
    "Day \u22127|Baseline|Day 1",
    "Week 2|Week 6|Month 3|1 year",
    "screening|baseline|after 2 weeks|after 3 months",
    "pre|post",
    "pain_pre|pain_post",
    "Pre-test|Mid|Post-test|6-month follow-up|12-month follow-up",
    "before|during|after",
    "V1|V2|V10",
    "Baseline|Woche 2|Woche 10",
    "BL|W4|M6|End of study",
    "7 days before|2 days before|1 day after",
    "30 min|1.5 h|24 h|3 days",
    "first|second|third|fourth",
    "1st visit|2nd visit|10th visit",
    "Cycle 1 Day 1|Cycle 1 Day 15|Cycle 2 Day 1",
    "Visit 1 (Screening)|Visit 2 (Week 0)|Visit 10 (Early stop)",
    "1. Start|2. Home|3. Clinic",
    "baseline|follow-up 1|follow-up 2",
    "-2|-1|0.25|0.5|10",
    "31/01/2024|01/02/2024",
    "2023-12-31|2024-01-01 08:00|2024-01-01 13:30",
    "Dec 2023|Feb 2024|Apr 2024",
    "15JAN2024|02FEB2024",
]
OPEN = [
    "home|clinic",
    "spring|autumn",
    "Week 4|Month 1",
    "Baseline|Day 0|Day 7",
    "Week 2|Week 12|End of treatment",
    "Week 12|Follow-up week 4",
    "Week 2|Visit 3",
    "Week 2|Unscheduled",
    "Screening|Day -7|Day 1",
    "2 Wochen|1 Monat",
    "7 Tage vorher|2 Tage vorher",
    "30 m|2 h",
    "03/01/2024|01/02/2024",
]


@pytest.mark.parametrize("dtype", ["str", object, "category"])
@pytest.mark.parametrize("written", SETTLED)
def test_labels_that_settle_the_order(written, dtype):
    visits = written.split("|")
    column = pd.Series([*visits[::-1], None, *visits], dtype=dtype)
    assert visit_order(column) == visits
    factor = as_factor(column)
    assert factor.categories.tolist() == visits
    assert factor[-len(visits) :].tolist() == visits


@pytest.mark.parametrize("dtype", ["str", "category"])
@pytest.mark.parametrize("written", OPEN)
def test_labels_that_leave_it_open(written, dtype):
    assert visit_order(pd.Series(written.split("|"), dtype=dtype)) is None


def test_types_that_settle_the_order():
    assert visit_order(pd.Series([4.0, None, -1.0])) == [-1, 4]
    assert visit_order(pd.Series([date(2024, 2, 1), date(2023, 3, 1)])) == [date(2023, 3, 1), date(2024, 2, 1)]
    assert visit_order(pd.Series(pd.Categorical(["clinic", "home"], ["home", "ward", "clinic"]))) == ["home", "clinic"]
    assert visit_order(pd.Series(pd.Categorical(["pre", "post"], ordered=True))) == ["post", "pre"]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.integers(-400, 400), min_size=2, unique=True), st.sampled_from(["Day {}", "week_{}", "{} h", "{}"]))
def test_numbers_in_labels_are_numbers(times, form):
    assert visit_order(pd.Series([form.format(t) for t in times])) == [form.format(t) for t in sorted(times)]
