"""The numbers that the predictors of some rows stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.data.levels import as_factor, is_numeric, match_levels, plain, rows_of
from bayes_ordinal.data.table import select
from bayes_ordinal.data.uses import Uses
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.model.columns import Columns, encode, encode_without_intercept
from bayes_ordinal.model.formula import Bar
from bayes_ordinal.model.formula.evaluate import Evaluator
from bayes_ordinal.model.formula.terms import ModelTerms, Term
from bayes_ordinal.model.formula.values import Memory, has_numbers

type Array = Any  # NumPy's or PyTensor's


class Design(NamedTuple):
    """Rows by columns, on the user's scale. A part that the model lacks is None. `z` has a matrix for each grouping."""

    x: Array
    nominal: Array
    scale: Array
    offset: Array
    z: tuple[Array, ...]

    def take(self, rows: Any) -> "Design":
        def part(array: Array) -> Array:
            return None if array is None else array[rows]

        return Design(self.x[rows], part(self.nominal), part(self.scale), part(self.offset), tuple(map(part, self.z)))

    def all_columns(self) -> list[np.ndarray]:
        parts = (self.x, self.nominal, self.scale, self.offset, *self.z)
        return [column for part in parts if part is not None for column in np.atleast_2d(part.T)]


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
    """Turns any rows of predictors into a Design. `fixed` holds the nominal columns too, where `is_nominal`."""

    used: Uses
    factors: Mapping[str, list]
    fixed: Columns
    is_nominal: np.ndarray
    scale: Columns
    offsets: Columns
    groupings: tuple[Grouping, ...]
    state: dict[str, Any]  # the centres, knots and codings that were fitted, as JSON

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
        fixed, scale, offsets = (part.matrix(evaluator) for part in (self.fixed, self.scale, self.offsets))
        z = [np.hstack([part.matrix(evaluator) for part in group.parts]) for group in self.groupings]
        return self.assemble(fixed, scale, offsets, z)

    def assemble(self, fixed: np.ndarray, scale: np.ndarray, offsets: np.ndarray, z: list[np.ndarray]) -> Design:
        nominal = self.is_nominal
        return Design(
            fixed[:, ~nominal] if nominal.any() else fixed,
            fixed[:, nominal] if nominal.any() else None,
            scale if scale.shape[1] else None,
            offsets.sum(axis=1) if offsets.shape[1] else None,
            tuple(z),
        )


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


def encode_grouping(
    bars: list[tuple[Bar, list[Term]]], ids: pd.Categorical, evaluator: Evaluator
) -> tuple[Grouping, np.ndarray]:
    """One factor's group terms, each with its parsed effects, as a Grouping and its Z."""
    name, parts = ":".join(bars[0][0].columns), []
    for _, terms in bars:
        parts.append(encode(terms, evaluator))
        count = sum(len(part.names) for part in parts)
        limits.at_most(count, limits.EFFECTS_PER_GROUP, f"effects for each {name!r}", "Use fewer slopes.")
    blocks: list[tuple[int, ...]] = []
    start = 0
    for (bar, _), part in zip(bars, parts, strict=True):
        places = tuple(range(start, start := start + len(part.names)))
        blocks += [places] if bar.correlated else [(place,) for place in places]
    grouping = Grouping(bars[0][0].columns, ids.categories, tuple(parts), tuple(blocks))
    effects = grouping.effects
    if not all(part.names for part in parts):
        raise InputError(f"A group term for {name!r} has no effect in it. Write (1 | {name}).")
    if len(set(effects)) < len(effects):
        raise InputError(
            f"The group terms for {name!r} repeat an effect: {listing(effects)}. Start later ones with 0 +."
        )
    return grouping, np.hstack([part.matrix(evaluator) for part in parts])


def encode_all(
    terms: ModelTerms, rows: pd.DataFrame, factors: Mapping[str, list], ids: Sequence[pd.Categorical], memory: Memory
) -> tuple[Encoder, Design, tuple[np.ndarray, ...]]:
    """The Encoder of the rows used, their design, and their group codes. `ids` go by `terms.groupings`."""
    evaluator = evaluator_of(rows, terms.used, factors, memory)
    parts = (terms.fixed + terms.nominal, terms.scale, terms.offsets)
    fixed, scale, offsets = (encode_without_intercept(part, evaluator) for part in parts)
    if any(not evaluator.is_one_number(variable) for term in terms.offsets for variable in term.variables):
        raise InputError("An offset must be one number a row. Convert its column to numbers.")
    per_cut = {str(term) for term in terms.fixed + terms.nominal if term in terms.nominal}
    groups = [encode_grouping(bars, its, evaluator) for bars, its in zip(terms.groupings.values(), ids, strict=True)]
    is_nominal = np.array([term in per_cut for term in fixed.terms], bool)
    groupings = tuple(grouping for grouping, _ in groups)
    encoder = Encoder(terms.used, factors, fixed, is_nominal, scale, offsets, groupings, memory.state)
    x, s, o = (part.matrix(evaluator) for part in (fixed, scale, offsets))
    return encoder, encoder.assemble(x, s, o, [z for _, z in groups]), tuple(its.codes.astype(np.int64) for its in ids)
