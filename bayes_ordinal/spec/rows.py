"""From the user's table to the rows that a model is fitted to."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.spec.levels import code_outcome, id_key, merge_spellings, word_key
from bayes_ordinal.spec.notes import notes_without
from bayes_ordinal.spec.table import select, whole_numbers
from bayes_ordinal.spec.terms import Uses


class Roles(NamedTuple):
    """What a model does with each column that it reads."""

    outcome: str
    predictors: Uses
    groups: Sequence[str]
    counts: Mapping[str, str]  # by argument: weights or group_weights
    time: str | None
    subject: str | None


class Rows(NamedTuple):
    """`source` has the model's columns for every row given. The arrays cover only the rows `used`."""

    source: pd.DataFrame
    used: np.ndarray
    left_out: dict[str, int]
    notes: tuple[str, ...]
    levels: tuple
    y: np.ndarray
    weights: np.ndarray
    copies: np.ndarray


def _usable_rows(
    source: pd.DataFrame, needed: list[str], counts: dict[str, np.ndarray]
) -> tuple[np.ndarray, dict[str, int]]:
    """The places of the complete rows, and the count of the others under the first reason that applies."""
    reasons = {f"missing {name}": np.asarray(source[name].array.isna()) for name in needed}
    reasons |= {f"{name} of 0": values == 0 for name, values in counts.items()}
    keep, left_out = np.ones(len(source), bool), {}
    for reason, rows in reasons.items():
        if count := int((keep & rows).sum()):
            left_out[reason] = count
            keep &= ~rows
    if not keep.any():
        found = ", ".join(f"{count:,} with {reason}" for reason, count in left_out.items())
        raise InputError(f"No rows are left to fit: {found}. Fill in those columns or leave them out of the model.")
    return np.flatnonzero(keep), left_out


def read_rows(data: Any, roles: Roles, declared_levels: Sequence | None) -> Rows:
    predictors = roles.predictors
    needed = list(dict.fromkeys([roles.outcome, *predictors.columns, *roles.groups, *roles.counts.values()]))
    named = [name for name in (roles.time, roles.subject) if name is not None]
    source = select(data, needed + named)
    ratings, notes = code_outcome(source[roles.outcome], declared_levels)
    source[roles.outcome] = ratings
    if isinstance(data, pd.DataFrame):
        notes = notes_without(data.attrs.get("notes", ()), set(data.columns) - set(source.columns)) + notes
    ids = {*roles.groups, roles.subject}
    for name in dict.fromkeys([*predictors.bare, *predictors.as_factor, *roles.groups, *named]):
        # An expression may compare a column with one of its spellings.
        if name not in predictors.computed:
            column, merged = merge_spellings(source[name], id_key if name in ids else word_key)
            if merged:
                source[name], notes = column, notes + merged
    counts = {key: whole_numbers(source[name], key) for key, name in roles.counts.items()}
    used, left_out = _usable_rows(source, needed, {roles.counts[key]: values for key, values in counts.items()})
    weights, copies = (
        counts[key][used] if key in counts else np.ones(len(used)) for key in ("weights", "group_weights")
    )
    levels, y = tuple(ratings.categories.tolist()), ratings.codes[used].astype(np.int64)
    if y.min() == y.max():
        raise InputError(
            f"Every rating of {roles.outcome!r} in the rows used is {listing([levels[y[0]]])}. "
            "A model needs at least two observed levels: check the column and the rows."
        )
    return Rows(source, used, left_out, tuple(notes), levels, y, weights, copies)
