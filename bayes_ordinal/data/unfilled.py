"""Columns that are written on one row of each subject, and left blank on the others."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayes_ordinal.errors import InputError


def _on_one_row_each(column: pd.Series, ids: pd.Series, rated: np.ndarray) -> bool:
    subjects = pd.factorize(ids.array)[0]
    known = subjects >= 0
    subjects, values, rated = subjects[known], pd.factorize(column.array)[0][known], rated[known]
    filled = values >= 0
    written, losing = np.bincount(subjects, filled), np.bincount(subjects, rated & ~filled) > 0
    once = (written == 1) & losing
    followed = ((written > 1) | once).sum()
    if once.sum() < max(2, 0.25 * followed):
        return False
    # By chance, values go missing neither in nearly every subject nor always after the first row.
    if once.sum() >= max(0.9 * followed, 5):
        return True
    first_filled = filled[np.unique(subjects, return_index=True)[1]]
    if once.sum() < min(5, followed) or not first_filled[once].all():
        return False
    return bool(pd.Series(values[filled]).groupby(subjects[filled]).nunique().max() == 1)


def _lack(column: pd.Series) -> str:
    return f"{column.isna().sum():,} of {len(column):,} rows lack {column.name!r}"


def refuse_unfilled(columns: Iterable[pd.Series], ids: list[pd.Series], rated: np.ndarray) -> None:
    """Refuse a column, such as the arm, that only baseline rows have: the later ratings would all be left out."""
    for column in columns:
        for subject in ids:
            if subject.name != column.name and _on_one_row_each(column, subject, rated):
                name, by = repr(column.name), repr(subject.name)
                raise InputError(
                    f"{_lack(column)}, which is filled in on only one row of a {by}, so the other ratings would be "
                    f"left out. Fill it down, in the file or with data[{name}] = data.groupby({by})[{name}]"
                    ".transform('first'). To fit only the rows that have it, drop the others first."
                )


def refuse_unfilled_ids(ids: pd.Series, rated: np.ndarray) -> None:
    """Refuse ids that stand on each subject's first row alone, as a sheet with merged cells is exported."""
    lacking = np.asarray(ids.array.isna())
    if 3 * (lacking & rated).sum() >= rated.sum() > 0 and not lacking[0] and ids.dropna().is_unique:
        raise InputError(
            f"{_lack(ids)}, and no value of it stands on two rows. If it is written only on each one's first row, "
            f"fill it down, in the file or with data[{ids.name!r}] = data[{ids.name!r}].ffill()."
        )
