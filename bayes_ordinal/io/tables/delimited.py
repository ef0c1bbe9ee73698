"""CSV and TSV files."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from bs4.dammit import UnicodeDammit
from clevercsv import Detector

from bayes_ordinal.data.notes import Note
from bayes_ordinal.errors import InputError
from bayes_ordinal.io.tables.layout import Cells, Row, find_table
from bayes_ordinal.io.tables.limits import MARGIN, check_shape

_BINARY = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"$FL2", b"PAR1\x15", b"<stata_dta>", b"HEADER RECORD***")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])')
# R quotes every name and label, so an NA without quotes is no label.
_QUOTED_LIKE_R = re.compile(r'(?:"[^"\r\n]*"[,;\t]?)+\r?\n(?:[^"\n]*\n){0,20}[^"\n]*"')


def read_delimited(
    file: Path, header: int | None, separator: str | None, encoding: str | None, notes: list[Note]
) -> Cells:
    """The table in a text file."""
    text = _decode(file, encoding, notes)
    declared = _SEPARATOR_LINE.match(text)
    if declared:
        separator, text = separator or declared[1], text[declared.end() :]
    bare_na = bool(_QUOTED_LIKE_R.match(text)) and '"NA"' not in text
    # A StringIO would hold four bytes a character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline=None)
    del text
    if separator is None:
        sample = "".join(islice(filter(str.strip, lines), 50))[:20_000].replace("\0", "")
        tabbed = file.suffix.lower() in (".tsv", ".tab") and "\t" in sample
        dialect = Detector().detect(sample, delimiters=["\t"] if tabbed else [",", ";", "\t", "|"]) if sample else None
        separator = (dialect and dialect.delimiter) or ","
        lines.seek(0)
    short: list[int] = []
    cells = find_table(_rows(lines, separator), header, notes, lambda row, names: _check_length(row, names, short))
    if short := [number for number in short if number in cells.text.index]:
        notes.append(Note("short rows", rows=short))
    if len(cells.text.columns) == 1:
        notes.append(Note("one column"))
    return replace(cells, missing=frozenset({"NA"} if bare_na else ()), comma_separated=separator == ",")


def _decode(file: Path, encoding: str | None, notes: list[Note]) -> str:
    raw = file.read_bytes()
    check_shape(max(raw.count(b"\n"), raw.count(b"\r")) - MARGIN, 1)
    if raw.startswith(_BINARY):
        raise InputError("It is not a text file. Give it the ending of its real format, or unpack it.")
    if encoding is not None:
        try:
            return raw.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"It cannot be read with encoding={encoding!r} ({error}). Save it as UTF-8.") from None
    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"])
    if not str(decoded.original_encoding).startswith("utf"):
        notes.append(Note("encoding", encoding=decoded.original_encoding))
    return decoded.unicode_markup or ""


def _rows(lines: io.TextIOWrapper, separator: str) -> Iterator[Row]:
    # Without strict, a quote that is never closed swallows the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for fields in reader:
            yield number, fields
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Row {number} cannot be split into fields ({error}). Check its quotation marks.") from None


def _check_length(row: Row, names: int, short: list[int]) -> None:
    """A field too many or too few may have shifted the others into the wrong columns."""
    number, fields = row
    if len(fields) < names:
        short.append(number)
    elif "".join(fields[names:]).strip():
        raise InputError(
            f"Row {number} has {len(fields)} fields, but the header has {names}. Name every column, put quotes round "
            "values that hold the separator, or pass header= or separator= if one of those was mistaken."
        )
