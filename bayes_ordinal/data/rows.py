"""From the user's table to the rows that a model is fitted to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import code_outcome
from bayes_ordinal.data.notes import notes_on
from bayes_ordinal.data.spellings import merged_spellings, names_ids
from bayes_ordinal.data.table import column_names, select, whole_numbers
from bayes_ordinal.data.unfilled import refuse_unfilled, refuse_unfilled_ids
from bayes_ordinal.data.uses import Uses
from bayes_ordinal.errors import InputError, listing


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


def _check_filled_down(data: Any, source: pd.DataFrame, roles: Roles) -> None:
    needed = dict.fromkeys([*roles.predictors.columns, *roles.groups, *roles.counts.values()])
    gappy = [source[name] for name in needed if source[name].hasnans]
    if not gappy:
        return
    rated = source[roles.outcome].notna().to_numpy()
    ids = [source[name] for name in dict.fromkeys([roles.subject, *roles.groups]) if name is not None]
    # A formula without a group term does not say who was followed, but a column's name may.
    names = Counter(column_names(data))
    others = [name for name in names if isinstance(name, str) and names_ids(name) and names[name] == 1]
    unused = [select(data, [name])[name] for name in others if name not in source]
    refuse_unfilled(gappy, ids + unused, rated)
    for column in ids:
        refuse_unfilled_ids(column, rated)


def read_rows(data: Any, roles: Roles, declared_levels: Sequence | None) -> Rows:
    predictors = roles.predictors
    needed = list(dict.fromkeys([roles.outcome, *predictors.columns, *roles.groups, *roles.counts.values()]))
    named = [name for name in (roles.time, roles.subject) if name is not None]
    source = select(data, needed + named)
    notes = notes_on(data.attrs.get("notes", ()), source.columns) if isinstance(data, pd.DataFrame) else []
    for name in dict.fromkeys([*predictors.columns, *roles.groups, *named]):
        column = source[name]
        if (merged := merged_spellings(column, notes)) is not column:
            source[name] = merged
    _check_filled_down(data, source, roles)
    ratings, on_outcome = code_outcome(source[roles.outcome], declared_levels)
    source[roles.outcome] = ratings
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
    return Rows(source, used, left_out, tuple(dict.fromkeys(notes + on_outcome)), levels, y, weights, copies)
