"""From one column per visit to one row per rating."""

from collections.abc import Hashable, Mapping, Sequence

import narwhals as nw
import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import visit_order
from bayes_ordinal.data.notes import Note
from bayes_ordinal.data.spellings import as_text, merged_spellings
from bayes_ordinal.errors import InputError, listing, unknown


def to_long(
    data: pd.DataFrame,
    columns: Sequence[Hashable] | Mapping[Hashable, Hashable],
    *,
    outcome: str = "rating",
    time: str = "visit",
    row_id: str | None = None,
) -> pd.DataFrame:
    """Stack one column per visit into a row per rating. The other columns are repeated, and missed visits stay.

    `columns` lists the visits' columns in time order, or maps each to its visit's label or number.
    `outcome` and `time` name the two new columns. For data without ids, `row_id` names a third, which numbers the
    original rows from 1.

    >>> wide = pd.DataFrame({"patient": ["a", "b"], "pain0": [3, 2], "pain4": [1, 2]})
    >>> bo.to_long(wide, {"pain0": 0, "pain4": 4}, outcome="pain", time="week")
      patient  week  pain
    0       a     0     3
    1       a     4     1
    2       b     0     2
    3       b     4     2
    """
    try:
        data = data if isinstance(data, pd.DataFrame) else nw.from_native(data, eager_only=True).to_pandas()
    except TypeError:
        raise InputError(f"to_long takes a table, not a {type(data).__name__}. Read a file with read_table.") from None
    if isinstance(columns, str) or not len(columns):
        raise InputError("columns must list the visits' columns, such as ['week0', 'week4'].")
    visits = list(columns.values() if isinstance(columns, Mapping) else columns)
    _check_names(data, list(columns), visits, [time, outcome] if row_id is None else [row_id, time, outcome])
    earlier = [
        Note("from a wide column", outcome, note=note) if isinstance(note, Note) and note.column in columns else note
        for note in data.attrs.get("notes", [])
    ]
    notes: list[Note] = []
    row = np.arange(len(data)).repeat(len(visits))
    visit = np.tile(np.arange(len(visits)), len(data))
    long = data.drop(columns=list(columns)).iloc[row].reset_index(drop=True)
    if row_id is not None:
        long[row_id] = row + 1
    long[time] = _visits(visits)[visit]
    long[outcome] = _stacked([data[name].rename(outcome) for name in columns], notes).array[visit * len(data) + row]
    # Ids are often the index of a table with a row per patient.
    for name in reversed([name for name in data.index.names if name is not None and name not in long]):
        long.insert(0, name, data.index.get_level_values(name)[row])
    long.attrs = {**data.attrs, "notes": earlier + notes}
    return long


def _visits(visits: list[Hashable]) -> pd.Index | pd.Categorical:
    labels = pd.Index(visits)
    if pd.api.types.is_numeric_dtype(labels):
        return labels
    levels = pd.Categorical(labels, labels)
    # A list that happens to follow the alphabet would not pass for a chosen order.
    return levels if visit_order(pd.Series(levels)) == visits else levels.as_ordered()


def _check_names(data: pd.DataFrame, columns: list[Hashable], visits: list[Hashable], new: list[str]) -> None:
    for name in columns:
        if name not in data.columns:
            raise unknown("column", name, data.columns)
    kept = [name for name in data.columns if name not in columns]
    for names, problem in (
        (list(data.columns), "Several columns are called {}. Give each its own name."),
        (visits, "The visit {} is listed twice. List each column once, with a label of its own."),
        ([*kept, *new], "The result would have two columns called {}. Change outcome=, time= or row_id=."),
    ):
        index = pd.Index(names)
        if index.has_duplicates:
            raise InputError(problem.format(listing(index[index.duplicated()].unique())))


def _stacked(parts: list[pd.Series], notes: list[Note]) -> pd.Series:
    """The columns end to end. They keep a level order only if one column's order holds for them all."""
    rated = [part for part in parts if part.notna().any()] or parts
    if all(isinstance(part.dtype, pd.CategoricalDtype) for part in rated):
        fullest = max((part.dtype for part in rated), key=lambda dtype: len(dtype.categories))
        orders = (list(part.cat.categories) for part in rated)
        if all([level for level in fullest.categories if level in order] == order for order in orders):
            return pd.concat([part.astype(object) for part in parts], ignore_index=True).astype(fullest)
    elif all(pd.api.types.is_numeric_dtype(part) for part in rated):
        return pd.to_numeric(pd.concat(parts, ignore_index=True))
    values = pd.concat([part.astype(object) for part in parts], ignore_index=True)
    text = values.map(lambda value: value if isinstance(value, str) else as_text(value), na_action="ignore")
    return merged_spellings(text.astype("str"), notes)
