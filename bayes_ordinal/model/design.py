"""The numbers that the predictors of some rows stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import as_factor, is_numeric, match_levels, plain, rows_of
from bayes_ordinal.data.table import select
from bayes_ordinal.data.uses import Uses
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.model.columns import Columns
from bayes_ordinal.model.formula.evaluate import Evaluator
from bayes_ordinal.model.formula.values import Memory, has_numbers
from bayes_ordinal.model.terms.term import Term

type Array = Any  # NumPy's or PyTensor's


class Design(NamedTuple):
    """Rows by columns, on the user's scale."""

    columns: dict[str, Array]  # by kind, for the model's terms that have columns
    z: tuple[Array, ...]  # by grouping

    @property
    def x(self) -> Array:
        return self.columns["beta"]

    @property
    def nominal(self) -> Array:
        """None if the model has none, as with `scale` and `offset`."""
        return self.columns.get("nominal")

    @property
    def scale(self) -> Array:
        return self.columns.get("log_scale")

    @property
    def offset(self) -> Array:
        return self.columns.get("offset")

    def with_columns(self, **columns: Array) -> "Design":
        """With other columns for some kinds of term. None takes a kind out."""
        return self._replace(columns={kind: its for kind, its in (self.columns | columns).items() if its is not None})

    def take(self, rows: Any) -> "Design":
        return Design({kind: its[rows] for kind, its in self.columns.items()}, tuple(z[rows] for z in self.z))

    def all_columns(self) -> list[np.ndarray]:
        return [column for part in (*self.columns.values(), *self.z) for column in np.atleast_2d(part.T)]


@dataclass(frozen=True)
class Grouping:
    """A grouping factor with all its terms. Effects of one of the `blocks` are correlated; others are independent."""

    columns: tuple[str, ...]
    labels: pd.Index
    parts: tuple[Columns, ...]
    blocks: tuple[tuple[int, ...], ...]

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def effects(self) -> tuple[str, ...]:
        return tuple(name for part in self.parts for name in part.names)

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's place among the labels, or -1 for a group that the model has not seen."""
        ids = group_ids(frame, self.columns)
        return np.append(match_levels(ids.categories, self.labels), -1)[ids.codes]


def group_ids(frame: pd.DataFrame, columns: tuple[str, ...]) -> pd.Categorical:
    """The groups that the columns form together, labelled as "site:patient"."""
    ids = as_factor(frame[columns[0]])
    for name in columns[1:]:
        inner = as_factor(frame[name])
        count = len(inner.categories)
        pairs = pd.Series(ids.codes.astype(int) * count + inner.codes, dtype="Int64").mask(ids.isna() | inner.isna())
        codes, found = pd.factorize(pairs, sort=True)
        outer, within = ids.categories.tolist(), inner.categories.tolist()
        labels = [f"{outer[pair // count]}:{within[pair % count]}" for pair in found.tolist()]
        if len(set(labels)) < len(labels):
            raise InputError(f"The ids in {listing(columns)} hold ':', so two groups get one label. Rename them.")
        ids = pd.Categorical.from_codes(codes, labels)
    return ids


@dataclass(frozen=True)
class Encoder:
    """Turns any rows of predictors into a Design."""

    used: Uses
    factors: Mapping[str, list]
    columns: Mapping[str, Columns]  # by kind of term; empty for one that encodes none
    is_nominal: np.ndarray  # by column of `fixed`
    groupings: tuple[Grouping, ...]
    state: dict[str, Any]  # the centres, knots and codings that were fitted, as JSON
    terms: tuple[Term, ...] = ()  # those that the model has

    @property
    def fixed(self) -> Columns:
        """The plain columns, and the nominal ones among them."""
        return self.columns["beta"]

    @property
    def scale(self) -> Columns:
        return self.columns["log_scale"]

    @property
    def offsets(self) -> Columns:
        return self.columns["offset"]

    @property
    def compared(self) -> list[str]:
        """The columns whose declared order a term relies on."""
        return [name for name, order in self.state.get("order", {}).items() if order is not None]

    @property
    def predictors(self) -> list[str]:
        return self.used.columns

    def design(self, rows: Any) -> Design:
        """The design of new rows. A missing column, a missing value or an unseen level is refused."""
        evaluator = evaluator_of(select(rows, self.predictors, "newdata"), self.used, self.factors, Memory(self.state))
        return self.evaluated(evaluator)

    def evaluated(self, evaluator: Evaluator) -> Design:
        matrices = {term.kind: self.columns[term.kind].matrix(evaluator) for term in self.terms}
        columns = {term.kind: term.design(matrices, self) for term in self.terms}
        z = [np.hstack([part.matrix(evaluator) for part in group.parts]) for group in self.groupings]
        return Design({}, tuple(z)).with_columns(**columns)


def typed(frame: pd.DataFrame, used: Uses, factors: Mapping[str, list]) -> pd.DataFrame:
    """The predictors as floats, and Categoricals with the reference first."""
    columns: dict[str, Any] = {}
    for name in used.columns:
        column = frame[name]
        if column.array.isna().any():
            raise InputError(f"{name!r} is missing in {rows_of(column, column.isna())}. Fill it in or drop those rows.")
        if name in factors:
            codes, values = column.array.factorize()
            places = match_levels(values, factors[name])
            if (places < 0).any():
                raise InputError(
                    f"{name!r} has the level {listing(map(plain, values[places < 0]))}, which the model has not seen. "
                    f"Use {listing(factors[name], 20)}."
                )
            columns[name] = pd.Categorical.from_codes(places[codes], factors[name], validate=False)
        elif is_numeric(column):
            columns[name] = column.to_numpy(float)
        else:
            raise InputError(
                f"{name!r} was numeric in the fitted data, but holds {listing(column.unique(), 3)}. Give numbers."
            )
    return pd.DataFrame(columns, index=frame.index, copy=False)


def evaluator_of(rows: pd.DataFrame, used: Uses, factors: Mapping[str, list], memory: Memory) -> Evaluator:
    # In factor(week) + (week | patient), the plain name stands for the numbers.
    numeric = {name for name in used.as_factor if has_numbers(factors[name])}
    return Evaluator(typed(rows, used, factors), factors, numeric, memory)
