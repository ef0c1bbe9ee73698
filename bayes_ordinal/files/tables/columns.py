"""Deciding what each column of text holds: numbers, dates, ids or labels."""

from dataclasses import dataclass

import pandas as pd

from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.files.tables.labels import PADDING, merged_spellings, names_ids
from bayes_ordinal.files.tables.layout import Cells
from bayes_ordinal.files.tables.numbers import NO_NUMBER, SHEET_ERRORS, marks_shown, narrowed, readings

# Leading zeros, and more digits than a float holds, would be lost in a number.
_CODE = r"0[0-9]+|[0-9]{16,}"
_WHOLE = r"-?[0-9]+(?:\.0)?"
_DATES = ("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y")


@dataclass(frozen=True)
class _Numbers:
    """A numeric column's text, and the two readings of each distinct text."""

    text: pd.Series
    values: pd.DataFrame


def typed_columns(cells: Cells, missing: set[str], decimal: str | None, notes: list[str]) -> pd.DataFrame:
    """The table with numbers as numbers and blanks as missing."""
    found = {name: _classify(text, missing | cells.missing | SHEET_ERRORS, notes) for name, text in cells.text.items()}
    numeric = {name: column for name, column in found.items() if isinstance(column, _Numbers)}
    shown = {name: marks_shown(column.values) for name, column in numeric.items()}
    anywhere = set().union(*shown.values())
    for name, column in numeric.items():
        # Between commas, a point is a decimal point unless the file shows otherwise.
        usual = {"."} if cells.comma_separated and column.values.index.str.contains(".", regex=False).any() else set()
        found[name] = _resolve(column, {decimal} if decimal else shown[name] or anywhere | usual, notes)
    if commas := [name for name, marks in shown.items() if "," in marks]:
        notes.append(f"Numbers were read with a decimal comma in {listing(commas)}.")
    return pd.DataFrame(found)


def blanked(column: pd.Series, gone: pd.Series, written: pd.Series, notes: list[str]) -> pd.Series:
    """The column with some cells made missing, and a note of how they were written."""
    if not gone.any():
        return column
    count = f"{gone.sum():,} value{'s were' if gone.sum() > 1 else ' was'}"
    notes.append(f"In {column.name!r}, {count} read as missing: {listing(written[gone].unique().tolist())}.")
    return column.mask(gone)


def _classify(written: pd.Series, missing: set[str], notes: list[str]) -> pd.Series | _Numbers:
    name = str(written.name)
    text = written.str.strip(PADDING)
    text = text.mask(text == "")
    text = blanked(text, text.isin(missing), text, notes)
    distinct = text.dropna().drop_duplicates()
    values = readings(distinct).set_axis(distinct.array)
    number = values.notna().any(axis=1).to_numpy()
    marker = distinct.str.lower().isin(NO_NUMBER).to_numpy()
    numeric = distinct.str.fullmatch(_WHOLE).all() if names_ids(name) else (number | marker).all()
    if numeric and not distinct.str.fullmatch(f"(?:{_CODE})").any():
        values = values[number]
        # A code is missing however it is written: 999 and 999.0.
        codes = [float(code) for code in missing if code.removeprefix("-").isdecimal()]
        gone = [*distinct[marker], *values.index[values.fillna({".": values[","]})["."].isin(codes)]]
        return _Numbers(blanked(text, text.isin(gone), text, notes), values.drop(index=gone, errors="ignore"))
    if marker.any():
        kept = distinct[marker].tolist()
        notes.append(f"In {name!r}, {listing(kept)} was kept as a value. If it means missing, pass missing={kept}.")
    words = distinct[~number & ~marker]
    if number.sum() > len(words) > 0 and not names_ids(name):
        notes.append(
            f"{name!r} was read as text, not numbers, because row {words.index[0]} holds {words.iloc[0][:40]!r}. "
            "If it is a measurement, correct such values or list them in missing=."
        )
    dates = _dates(distinct, notes)
    return merged_spellings(written.where(text.notna()), notes) if dates is None else text.map(dates)


def _resolve(column: _Numbers, marks: set[str], notes: list[str]) -> pd.Series:
    """The numbers, with those that have two readings settled by the one decimal mark in `marks`."""
    name, point, comma = column.text.name, column.values["."], column.values[","]
    doubtful = point.index[(point - comma).abs() > 0]
    if len(doubtful):
        text = doubtful[0]
        if len(marks) != 1:
            raise InputError(
                f"In {name!r}, row {(column.text == text).idxmax()} holds {text}, which can mean "
                f"{point[text]:g} or {comma[text]:g}. Pass decimal='.' for the first or decimal=',' for the second."
            )
        if marks == {","} or "," in text:
            notes.append(f"In {name!r}, {text} was read as {column.values.at[text, min(marks)]:g}, and the like.")
    values = comma.fillna(point) if marks == {","} else point.fillna(comma)
    return narrowed(column.text.map(values).astype(float))


def _dates(distinct: pd.Series, notes: list[str]) -> dict[str, str] | None:
    """Each date as 2024-01-31, which sorts by time; None unless the column has exactly one reading as dates."""
    if distinct.empty or not distinct.str.fullmatch(r"[0-9]{1,2}\W\w{1,3}\W[0-9]{4}|[0-9]{4}/[0-9]+/[0-9]+").all():
        return None
    parsed = (pd.to_datetime(distinct, format=form, errors="coerce") for form in _DATES)
    fitting = {tuple(dates.dt.strftime("%Y-%m-%d")) for dates in parsed if dates.notna().all()}
    if len(fitting) > 1:
        notes.append(
            f"The dates in {distinct.name!r} could have the day or the month first, so they were left as text, "
            "which does not sort by time. Write them as 2024-01-31."
        )
    return dict(zip(distinct, fitting.pop(), strict=True)) if len(fitting) == 1 else None
