"""From the user's table to the model's columns, each of a known kind."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.data.levels import as_factor, is_numeric, match_levels, rows_of
from bayes_ordinal.data.measurements import refuse_measurement
from bayes_ordinal.data.uses import Uses
from bayes_ordinal.errors import InputError, listing, unknown


def _blank_to_missing(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "O":
        return column
    try:
        values = column.array.categories if isinstance(column.dtype, pd.CategoricalDtype) else column.unique()
        blanks = [value for value in values.tolist() if isinstance(value, str) and not value.strip()]
    except TypeError as error:
        raise InputError(
            f"The column {column.name!r} holds lists or other containers. Give one value a row."
        ) from error
    column = column.mask(column.isin(blanks)) if blanks else column
    if column.dtype == object and pd.api.types.infer_dtype(column) in (
        "integer",
        "floating",
        "mixed-integer-float",
        "decimal",
    ):
        return pd.to_numeric(column.where(column.notna(), np.nan))
    return column


def select(data: Any, columns: Iterable[str], argument: str = "data") -> pd.DataFrame:
    """A copy of the named columns of a pandas, Polars or Arrow table, with blank text as missing."""
    columns = list(dict.fromkeys(columns))
    if not isinstance(data, pd.DataFrame):
        import narwhals

        try:
            table = narwhals.from_native(data, eager_only=True)
        except TypeError as error:
            mend = "bo.read_table reads a file, and pd.DataFrame converts a dict of lists."
            raise InputError(
                f"{argument} must be a pandas or Polars DataFrame or an Arrow table, not {type(data).__name__}. "
                + ("To split by a column use by=, and to set values use at=." if argument == "newdata" else mend)
            ) from error
        if table.implementation.is_polars():
            # Unlike an Enum, a Polars Categorical has its levels in the order in which it happened to meet them.
            table = table.with_columns(narwhals.selectors.categorical().cast(narwhals.String))
        data = table.select(columns).to_pandas() if set(columns) <= set(table.columns) else table.head(1).to_pandas()
    if len(data) == 0:
        raise InputError(f"The {argument} has no rows.")
    limits.at_most(len(data), limits.ROWS, "rows", "Count equal rows and pass the counts as weights=.")
    arrays = {}
    for name in columns:
        if not isinstance(name, str) or name not in data.columns:
            raise unknown("column" if argument == "data" else f"column in {argument} named", name, data.columns)
        if isinstance(column := data[name], pd.DataFrame):
            raise InputError(f"Several columns are named {name!r}. Rename or drop all but one.")
        arrays[name] = (column := _blank_to_missing(column)).array
        if column.dtype.kind == "f" and (infinite := np.isinf(column.to_numpy(float, na_value=np.nan))).any():
            raise InputError(
                f"The column {name!r} is infinite in {rows_of(column, infinite)}. Correct it or make it missing."
            )
    return pd.DataFrame(arrays, index=data.index, copy=True)


def column_names(data: Any) -> list:
    """The names in a table that `select` accepts."""
    if isinstance(data, pd.DataFrame):
        return data.columns.tolist()
    import narwhals

    return narwhals.from_native(data, eager_only=True).columns


def whole_numbers(column: pd.Series, argument: str) -> np.ndarray:
    values = (
        column.to_numpy(float, na_value=np.nan) if pd.api.types.is_numeric_dtype(column) else np.full(len(column), -1)
    )
    if (bad := (values < 0) | (values % 1 > 0)).any():
        raise InputError(
            f"{argument}= counts repeats, so {column.name!r} must hold whole numbers from 0 up; it holds "
            f"{listing(column[bad].unique().tolist(), 3)} ({rows_of(column, bad)}). Survey weights are not supported."
        )
    return values


def _factor_levels(column: pd.Series, declared: bool) -> list:
    name = column.name
    if not declared:
        refuse_measurement(column)
    mend = "If it is an id, make it a group term, as in (1 | id); if it is a measurement, convert it to numbers."
    limits.at_most(column.nunique(), limits.FACTOR_LEVELS, f"levels of the factor {name!r}", mend)
    levels = as_factor(column).categories
    if len(levels) < 2:
        raise InputError(f"The predictor {name!r} is constant: every row used has {listing(levels)}. Leave it out.")
    return levels.tolist()


def coding_orders(rows: pd.DataFrame, used: Uses, reference: Mapping[str, Any]) -> dict[str, list]:
    """The levels of each predictor that is a factor, with its reference first."""
    names = [name for name in used.columns if name in used.as_factor or not is_numeric(rows[name])]
    factors = {name: _factor_levels(rows[name], name in used.as_factor) for name in names}
    for name, level in reference.items():
        if name in used.columns and name not in factors:
            raise InputError(f"{name!r} is numeric, so it has no reference level. Write factor({name}) in the formula.")
        if name not in factors:
            raise unknown("factor in the formula named", name, factors)
        (place,) = match_levels([level], factors[name])
        if place < 0:
            raise unknown(f"level of {name!r} in the rows used named", level, factors[name])
        factors[name].insert(0, factors[name].pop(place))
    return factors
