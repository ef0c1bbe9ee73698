"""The one record of a study's shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.data.levels import is_numeric, plain
from bayes_ordinal.data.partitions import codes_of, first_rows, varies_within
from bayes_ordinal.data.study import names
from bayes_ordinal.data.study.functions import Functions
from bayes_ordinal.data.study.schedule import Schedule
from bayes_ordinal.errors import InputError, listing

# The share of a predictor's variance that the visit must explain for it to be that visit's actual day: if its name
# hints at time, and if not.
_NAMED_CLOCK, _CLOCK = 0.9, 0.98
# The share of ratings whose nearest visit must have their label, for a predictor to be the visit's name.
_LABELLED = 0.85


@dataclass(frozen=True, eq=False)
class Subjects:
    """Those who are followed. `columns` name one together, as in site:patient."""

    columns: tuple[str, ...]
    grouping: int | None  # the place of their group term, if they have one
    codes: np.ndarray  # by row of the source; -1 without an id, or with a weight of 0
    are_clusters: bool  # whether each is a site or the like, whose rows are different people

    @property
    def name(self) -> str:
        return ":".join(self.columns)


@dataclass(frozen=True, eq=False)
class Study:
    """`occasion` tells a subject's ratings apart: it is the time, or else something like a questionnaire's item."""

    subjects: Subjects | None
    occasion: str | None
    is_time: bool
    rivals: tuple[str, ...]  # predictors that may be time, where the data do not settle it
    schedule: Schedule | None  # of the occasion
    is_followed: bool  # whether every subject was meant to be rated at every visit
    absorbing: tuple  # levels that no subject leaves, as declared or as found
    lagged: tuple[str, ...]  # predictors that hold an earlier rating
    # The rows that were fitted, as the relations among the predictors are worked out when first needed.
    predictors: pd.DataFrame  # with the occasion
    rows: np.ndarray
    groups: tuple[np.ndarray, ...]

    @property
    def time(self) -> str | None:
        return self.occasion if self.is_time else None

    @cached_property
    def functions(self) -> Functions:
        """Which predictors are functions of others."""
        if self.occasion is None:
            return Functions(self.predictors, self.groups)
        dated = self.predictors[self.occasion].notna().to_numpy()
        return Functions(self.predictors[dated], [codes[dated] for codes in self.groups])

    def varies(self, name: str) -> bool:
        """Whether a predictor changes within a subject."""
        if self.subjects is None:
            return False
        return varies_within(self.predictors[name], self.subjects.codes[self.rows] + 1)

    @cached_property
    def _by_time(self) -> pd.DataFrame:
        """Indexed by each time that has a rating: the occasion, and the predictors that it fixes."""
        assert self.occasion is not None and self.schedule is not None
        times = self.schedule.times[self.rows]
        rows = self.predictors[~np.isnan(times)]
        codes, positions = pd.factorize(times[~np.isnan(times)], sort=True)
        others = [name for name in rows if name != self.occasion]
        # Where each time has a single row, it would seem to fix everything.
        repeated = len(rows) > 2 * len(positions)
        fixed = [name for name in others if repeated and not varies_within(rows[name], codes)]
        if len(positions) > limits.VISITS and others:
            fixed = list(dict.fromkeys(fixed + self.functions.of(self.occasion)))
        table = rows[[self.occasion, *fixed]].iloc[first_rows(codes)].set_axis(positions)
        if not self.is_time or self.schedule.kind == "staggered":
            return table
        visits = self.schedule.nearest(positions)
        for name in (name for name in others if name not in fixed):
            if (labels := _visit_labels(rows[name], visits[codes])) is not None:
                table[name] = rows[name].array[labels[visits]]
            elif repeated and _is_clock(rows[name], codes):
                table[name] = rows[name].groupby(codes).quantile(0.5, interpolation="lower").to_numpy()
        return table

    @property
    def timed(self) -> list[str]:
        """The occasion, and the predictors that move with it, such as its square root or the visit's actual day."""
        if self.occasion is None:
            return []
        return [self.occasion] if self.predictors.shape[1] == 1 else list(self._by_time)

    def at(self, values: Sequence) -> pd.DataFrame:
        """The `timed` columns at some values of the occasion."""
        assert self.occasion is not None and self.schedule is not None
        table, labels, wanted = self._by_time, self.schedule.labels, self.schedule.position(list(values))
        known = table.index.to_numpy()
        places = np.searchsorted((known[1:] + known[:-1]) / 2, wanted)
        found = table.iloc[places].reset_index(drop=True)
        if (known[places] == wanted).all():
            return found
        tied = self.timed[1:]
        if tied and (len(known) <= limits.VISITS / 2 or wanted.min() < known[0] or wanted.max() > known[-1]):
            held = listing(map(plain, table[self.occasion]), 12)
            raise InputError(
                f"{listing(tied)} follows {self.occasion!r}, and is known only at {held}. "
                "Choose among those, or compute it in the formula."
            )
        for name in tied:
            if is_numeric(table[name]) and table[name].nunique() > limits.VISITS / 2:
                found[name] = np.interp(wanted, known, table[name].to_numpy(float))
        found[self.occasion] = wanted if labels is None else pd.Categorical.from_codes(wanted.astype(int), labels)
        return found

    @property
    def visits(self) -> list:
        """The planned values of the occasion."""
        return [] if self.schedule is None else list(self.schedule.visits)


def _visit_labels(column: pd.Series, visits: np.ndarray) -> np.ndarray | None:
    """If the column names the visits, but for some ratings outside their windows: by visit, a row with its label."""
    count = visits.max() + 1
    if count < 2 or len(column.array[:1000].unique()) > 2 * count or (codes := codes_of(column)).max() >= 2 * count:
        return None
    table = np.bincount(visits * 2 * count + codes, minlength=2 * count**2).reshape(count, -1)
    usual, seen = table.argmax(axis=1), table.any(axis=1)
    # Between two visits, a predictor that changes in nearly everyone looks the same, so there the name must help.
    telling = count > 2 or names.hints_at_time(str(column.name))
    if telling and len(set(usual[seen])) == seen.sum() and table.max(axis=1).sum() >= _LABELLED * len(codes):
        return first_rows(codes)[usual]
    return None


def _is_clock(column: pd.Series, visits: np.ndarray) -> bool:
    if not is_numeric(column):
        return False
    values = column.to_numpy(float)
    means = np.bincount(visits, values) / np.bincount(visits)
    explained = _NAMED_CLOCK if names.hints_at_time(str(column.name)) else _CLOCK
    return bool((np.diff(means) > 0).all() and np.var(values - means[visits]) < (1 - explained) * values.var())
