"""Patients who leave a simulated trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from bayes_ordinal.data.levels import as_factor, match_levels, visit_order
from bayes_ordinal.data.partitions import codes_of
from bayes_ordinal.data.study.schedule import in_given_order
from bayes_ordinal.data.table import select
from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.model.design import group_ids
from bayes_ordinal.model.spec import Spec


@dataclass(frozen=True)
class Dropout:
    """Before each visit but the first, a patient leaves for good with the chance `rate`.

    :param odds: by column and value, a factor on the odds of leaving. The outcome's column means the last rating,
        and any other is read at the visit that would be missed.

    >>> print(bo.Dropout(0.05, odds={"treatment": {"control": 2}, "pain": {"severe": 4}}))
    5% leave before each visit after the first; odds times 2 for treatment 'control', times 4 for pain 'severe'
    """

    rate: float
    odds: Mapping[str, Mapping[Any, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (isinstance(self.rate, Real) and 0 <= self.rate < 1):
            raise InputError(f"Dropout is a chance for each visit, from 0 to below 1, such as 0.1; got {self.rate!r}.")
        if not isinstance(self.odds, Mapping) or not all(
            isinstance(factors, Mapping)
            and all(isinstance(f, Real) and 0 <= float(f) < np.inf for f in factors.values())
            for factors in self.odds.values()
        ):
            raise InputError(
                f"odds= takes factors of 0 or more by column and value, as in {{'pain': {{'severe': 4}}}}; "
                f"got {self.odds!r}."
            )

    def __str__(self) -> str:
        factors = [f"times {f:g} for {name} {v!r}" for name, its in self.odds.items() for v, f in its.items()]
        odds = f"; odds {', '.join(factors)}" if factors else ""
        return f"{self.rate * 100:g}% leave before each visit after the first{odds}"


class Leaving(NamedTuple):
    """A Dropout on a design. A visit's first row decides for all its rows, after the last row of the visit before."""

    order: np.ndarray  # the rows, by patient and visit
    first: np.ndarray  # by place in that order: the place of the patient's first row
    log_odds: np.ndarray  # by place; -inf where nobody can leave
    by_rating: np.ndarray

    def stays(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """By row: whether the patient is still there."""
        leaves = rng.random(len(y)) < expit(self.log_odds + self.by_rating[np.roll(y[self.order], 1)])
        count, stays = np.cumsum(leaves), np.empty(len(y), bool)
        stays[self.order] = count == count[self.first]
        return stays


def _log_factors(name: str, factors: Mapping[Any, float], levels: Sequence) -> np.ndarray:
    values = np.ones(len(levels))
    for (level, factor), place in zip(factors.items(), match_levels(list(factors), levels), strict=True):
        if place < 0:
            raise unknown(f"value of {name!r} for the dropout named", level, levels)
        values[place] = factor
    with np.errstate(divide="ignore"):
        return np.log(values)


def leaving_of(dropout: Dropout, spec: Spec, frame: pd.DataFrame, time: str | None) -> Leaving:
    """Visits whose labels do not settle their order go in that of the rows."""
    subjects = spec.study.subjects
    if subjects is None:
        raise InputError(
            "Dropout needs subjects with several visits. Add a group term, such as (1 | patient), or subject=."
        )
    if time is None:
        raise InputError(f"Dropout needs the order of the visits. Name their column with time=: {listing(frame)}.")
    columns = select(frame, [time, *(name for name in dropout.odds if name != spec.outcome)], "design")
    if gaps := [name for name, column in columns.items() if column.hasnans]:
        raise InputError(f"Dropout depends on {gaps[0]!r}, which has missing values. Fill them in.")
    if spec.options["schedule"] is not None:
        columns[time] = in_given_order(columns[time], spec.options["schedule"])
    visits = codes_of(columns[time]) if visit_order(columns[time]) is None else as_factor(columns[time]).codes
    patients = group_ids(frame, subjects.columns).codes
    order = np.lexsort((visits, patients))
    log_odds = np.full(len(frame), logit(dropout.rate))
    for name in [name for name in dropout.odds if name != spec.outcome]:
        codes, levels = pd.factorize(columns[name])
        log_odds += _log_factors(name, dropout.odds[name], levels)[codes]
    patients, visits = patients[order], visits[order]
    later = np.append(False, (np.diff(patients) == 0) & (np.diff(visits) > 0))
    by_rating = _log_factors(spec.outcome, dropout.odds.get(spec.outcome, {}), spec.levels)
    return Leaving(order, np.searchsorted(patients, patients), np.where(later, log_odds[order], -np.inf), by_rating)


def as_dropout(value: "Dropout | float | None") -> Dropout | None:
    return value if isinstance(value, Dropout | None) else Dropout(value)
