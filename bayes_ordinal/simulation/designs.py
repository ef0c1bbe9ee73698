"""The rows of common trials, before any rating."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.arguments import whole_number
from bayes_ordinal.errors import InputError


def _listed(values: Any, argument: str, example: str) -> list:
    if isinstance(values, str | set | dict) or not np.iterable(values) or not (items := list(values)):
        raise InputError(f"{argument}= takes a list such as {example}, not {values!r}.")
    return items


def _in_order(values: list) -> Any:
    """Numbers as they are, and text as a Categorical whose first value is the reference."""
    column = pd.Series(values)
    return column.array if column.dtype.kind in "if" else pd.Categorical(column, column.dropna().unique())


def _rows(patients: int, visits: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's patient and visit, counted from 0."""
    limits.at_most(whole_number(patients, "patients", 1) * visits, limits.ROWS, "rows", "Use fewer patients.")
    return np.divmod(np.arange(patients * visits), visits)


def parallel_trial(
    patients: int, visits: Sequence = ("baseline", "week 2", "week 4"), arms: Sequence = ("control", "treatment")
) -> pd.DataFrame:
    """A row for each `patient` and `visit`, with the patient's `treatment`. Patients take the arms in turn.

    The first visit and the first arm are the references. Name an arm twice to give it twice the patients.

    >>> bo.parallel_trial(2, ["before", "after"])
       patient  treatment   visit
    0        1    control  before
    1        1    control   after
    2        2  treatment  before
    3        2  treatment   after
    """
    visits, arms = _listed(visits, "visits", "[0, 2, 4]"), _listed(arms, "arms", "['control', 'treatment']")
    if len(set(visits)) < len(visits):
        raise InputError(f"visits= must name each visit once; got {visits}.")
    patient, visit = _rows(patients, len(visits))
    return pd.DataFrame(
        {"patient": patient + 1, "treatment": _in_order(arms)[patient % len(arms)], "visit": _in_order(visits)[visit]}
    )


def crossover_trial(
    patients: int, sequences: Sequence[Sequence] = (("control", "treatment"), ("treatment", "control"))
) -> pd.DataFrame:
    """A row for each `patient` and `period`, with the `sequence` and the `treatment`. Patients take them in turn.

    >>> bo.crossover_trial(2, ["AB", "BA"])
       patient sequence period treatment
    0        1      A-B      1         A
    1        1      A-B      2         B
    2        2      B-A      1         B
    3        2      B-A      2         A
    """
    example = "[['A', 'B'], ['B', 'A']]"
    orders = [
        _listed(list(order) if isinstance(order, str) else order, "sequences", example)
        for order in _listed(sequences, "sequences", example)
    ]
    if any(len(order) != len(orders[0]) for order in orders):
        raise InputError(f"Every sequence needs a treatment for each period, as in {example}; got {sequences!r}.")
    periods = len(orders[0])
    patient, period = _rows(patients, periods)
    sequence = patient % len(orders)
    columns = {
        "patient": patient + 1,
        "sequence": _in_order(["-".join(map(str, order)) for order in orders])[sequence],
        "period": pd.Categorical(period + 1),
        "treatment": _in_order([arm for order in orders for arm in order])[sequence * periods + period],
    }
    return pd.DataFrame(columns)
