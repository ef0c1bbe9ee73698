"""Deciding what each column of text holds: numbers, dates, ids or labels."""

from dataclasses import dataclass

import pandas as pd

from bayes_ordinal.data.dates import date_readings
from bayes_ordinal.data.notes import Note
from bayes_ordinal.data.spellings import PADDING, merged_spellings, names_ids
from bayes_ordinal.errors import InputError
from bayes_ordinal.io.tables.layout import Cells
from bayes_ordinal.io.tables.numbers import NO_NUMBER, SHEET_ERRORS, marks_shown, narrowed, readings

# Leading zeros, and more digits than a float holds, would be lost in a number.
_CODE = r"0[0-9]+|[0-9]{16,}"
_WHOLE = r"-?[0-9]+(?:\.0)?"
# A date with its day and its whole year, other than 2024-01-31.
_FULL_DATE = (
    r"(?:[0-9]{1,2}\W*(?:\W[0-9]{1,2}\W|[A-Za-z]+)\W*[0-9]{4}"
    r"|[0-9]{4}[/.][0-9]+[/.][0-9]+|\w+ [0-9]+, [0-9]{4})(?: .*)?"
)


@dataclass(frozen=True)
class _Numbers:
    """A numeric column's text, and the two readings of each distinct text."""

    text: pd.Series
    values: pd.DataFrame


def typed_columns(cells: Cells, missing: set[str], decimal: str | None, notes: list[Note]) -> pd.DataFrame:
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
        notes.append(Note("decimal comma", columns=commas))
    return pd.DataFrame(found)


def blanked(column: pd.Series, gone: pd.Series, written: pd.Series, notes: list[Note]) -> pd.Series:
    """The column with some cells made missing, and a note of how they were written."""
    if not gone.any():
        return column
    count = int(gone.sum())
    notes.append(
        Note(
            "missing" if count > 1 else "one missing", column.name, count=count, written=written[gone].unique().tolist()
        )
    )
    return column.mask(gone)


def _classify(written: pd.Series, missing: set[str], notes: list[Note]) -> pd.Series | _Numbers:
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
        notes.append(Note("kept marker", name, kept=distinct[marker].tolist()))
    words = distinct[~number & ~marker]
    if number.sum() > len(words) > 0 and not names_ids(name):
        notes.append(Note("word among numbers", name, row=words.index[0], word=words.iloc[0][:40]))
    dates = _dates(distinct, notes)
    return merged_spellings(written.where(text.notna()), notes) if dates is None else text.map(dates)


def _resolve(column: _Numbers, marks: set[str], notes: list[Note]) -> pd.Series:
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
            notes.append(Note("decimal mark", name, written=text, number=column.values.at[text, min(marks)]))
    values = comma.fillna(point) if marks == {","} else point.fillna(comma)
    return narrowed(column.text.map(values).astype(float))


def _dates(distinct: pd.Series, notes: list[Note]) -> dict[str, str] | None:
    """Each date as 2024-01-31, which sorts by time; None unless the column has exactly one reading as dates."""
    if distinct.empty or not distinct.str.fullmatch(_FULL_DATE).all():
        return None
    found = date_readings(distinct.tolist())
    if len(found) > 1:
        notes.append(Note("ambiguous dates", distinct.name))
    if len(found) != 1:
        return None
    return dict(zip(distinct, found[0].strftime("%Y-%m-%d %H:%M:%S").str.removesuffix(" 00:00:00"), strict=True))
