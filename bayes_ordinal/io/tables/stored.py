"""Formats that store each column's type: SPSS, Stata, SAS and Parquet."""

import codecs
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet
import pyreadstat

from bayes_ordinal.data.notes import Note
from bayes_ordinal.data.spellings import as_text, merged_spellings, tidy
from bayes_ordinal.errors import InputError
from bayes_ordinal.io.tables.columns import blanked
from bayes_ordinal.io.tables.damage import refusing_damage
from bayes_ordinal.io.tables.limits import MAX_CELLS, check_bytes, check_shape
from bayes_ordinal.io.tables.value_labels import with_labels
from bayes_ordinal.limits import ROWS

# Display formats that are surely no date or time.
_PLAIN_FORMAT = re.compile(r"(?:F|A|BEST|\$\w*)?[0-9.]*|%-?[0-9.]+[gfs]c?")
_UNICODE_STATA = re.compile(rb"<stata_dta><header><release>(?!117)")
_XPORT_RECORD = 80


def read_spss(file: Path, missing: set[str], encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    """An SPSS file, with its user-missing codes missing."""
    return _read(partial(pyreadstat.read_sav, file), "an SPSS file", missing, encoding, notes, user_missing=True)


def read_stata(file: Path, missing: set[str], encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    """A Stata file. The codes .a to .z are missing."""
    frame = _read(partial(pyreadstat.read_dta, file), "a Stata file", missing, encoding, notes)
    with file.open("rb") as stream:
        # Up to Stata 13, a file does not say how its text is encoded.
        if encoding is None and not _UNICODE_STATA.match(stream.read(40)) and not _is_ascii(frame):
            notes.append(Note("encoding", encoding="windows-1252"))
    return frame


def read_sas(file: Path, missing: set[str], encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    """A SAS data set. The codes .A to .Z and ._ are missing."""
    return _read(partial(pyreadstat.read_sas7bdat, file), "a SAS data set", missing, encoding, notes)


def read_xport(file: Path, missing: set[str], encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    """A SAS transport file. It states no number of rows, so whatever follows its header would be read as rows."""
    content = file.read_bytes()
    if content.startswith(b"**COMPRESSED**"):
        raise InputError("PROC CPORT wrote it, and only SAS reads that. Write it with LIBNAME XPORT, or as .sas7bdat.")
    if content.count(b"HEADER RECORD*******MEMB") > 1:
        raise InputError("It holds several data sets. Export the one with the ratings to a file of its own.")
    if len(content) % _XPORT_RECORD:
        raise InputError("It is damaged or cut short, or not a SAS transport file. Export it again.")
    del content
    return _read(partial(pyreadstat.read_xport, file), "a SAS transport file", missing, encoding, notes)


def read_parquet(file: Path, missing: set[str], encoding: str | None, notes: list[Note]) -> pd.DataFrame:
    """A Parquet file, with the types and level orders that it stores."""
    with refusing_damage("a Parquet file"), pyarrow.parquet.ParquetFile(file) as source:
        meta = source.metadata
        check_shape(meta.num_rows, meta.num_columns)
        check_bytes(sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups)))
        frame = source.read().to_pandas()
        frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame])
    return pd.DataFrame({name: _cleaned(column, missing, notes) for name, column in frame.items()})


def _cleaned(column: pd.Series, missing: set[str], notes: list[Note]) -> pd.Series:
    if missing and column.dtype != object:
        codes = [value for value in column.dropna().unique().tolist() if as_text(value) in missing]
        column = blanked(column, column.isin(codes), column.map(as_text), notes)
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.remove_categories([c for c in column.cat.categories if as_text(c) in missing])
    return merged_spellings(column, notes) if isinstance(column.dtype, pd.StringDtype) else column


def _is_ascii(frame: pd.DataFrame) -> bool:
    texts = [frame.columns, *(column.dropna().unique() for _, column in frame.items() if column.dtype.kind == "O")]
    return all(str(text).isascii() for values in texts for text in values)


def _iconv_name(encoding: str | None) -> str | None:
    try:
        name = encoding and codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"There is no encoding={encoding!r}. Give one such as 'cp1250' or 'utf-8'.") from None
    return name and name.replace("iso8859", "iso-8859").replace("mac-roman", "macintosh").replace("euc_", "euc-")


def _read(
    read: Callable[..., Any], kind: str, missing: set[str], encoding: str | None, notes: list[Note], **options: bool
) -> pd.DataFrame:
    read = partial(read, encoding=_iconv_name(encoding))
    with refusing_damage(kind):
        try:
            _, meta = read(metadataonly=True)
            check_shape(meta.number_rows or 0, meta.number_columns)
            # Some files do not state their number of rows.
            read = partial(read, row_limit=0 if meta.number_rows else min(ROWS, MAX_CELLS // meta.number_columns) + 1)
            # Labels and missing codes belong to the stored numbers, so dates are read apart from those.
            frame, meta = read(disable_datetime_conversion=True, **options)
        except (UnicodeError, pyreadstat.ReadstatError) as error:
            if isinstance(error, UnicodeError) or "encoding" in str(error):
                raise InputError(
                    f"Its text is not in the expected encoding ({error}). "
                    "Pass the right one, such as encoding='cp1252' or encoding='cp1250'."
                ) from None
            raise
        formats = meta.original_variable_types
        formatted = [name for name in frame if not _PLAIN_FORMAT.fullmatch(formats.get(name) or "")]
        converted = read(usecols=formatted)[0] if formatted else pd.DataFrame()
    columns = {}
    for name, column in frame.infer_objects().items():
        dated = name in converted and converted[name].dtype.kind in "OM" and column.dtype.kind != "O"
        column, labels = _without_missing(column, meta, missing, dated, notes)
        columns[name] = converted[name].where(column.notna()) if dated else with_labels(column, labels, notes)
    return pd.DataFrame(columns)


def _without_missing(
    column: pd.Series, meta: Any, missing: set[str], dated: bool, notes: list[Note]
) -> tuple[pd.Series, dict[Any, str]]:
    """The column with its missing codes blank, and the labels of the other codes."""
    text = isinstance(column.dtype, pd.StringDtype)
    # Stata's labels for .a to .z come with letters as their codes.
    stored = meta.variable_value_labels.get(column.name, {})
    labels = {code: tidy(label) for code, label in stored.items() if isinstance(code, str) == text}
    ranges = meta.missing_ranges.get(column.name, [])
    gone = {
        code
        for code in ({*labels, *column.dropna().unique().tolist()} if ranges or missing else ())
        if any(span["lo"] <= code <= span["hi"] for span in ranges) or {as_text(code), labels.get(code)} & missing
    }
    if dated:
        # Among dates, a code such as 0 = "not yet seen" is no day in 1582.
        gone |= {code for code in labels if code <= 0 or set(as_text(code)) <= set("789")}
    hit = column.isin(gone)
    column = blanked(column, hit, column[hit].map(as_text).reindex(column.index), notes)
    labels = {code: label for code, label in labels.items() if code not in gone and label}
    return column.mask(column == "") if text else column, labels


READERS = {"spss": read_spss, "stata": read_stata, "sas": read_sas, "xport": read_xport, "parquet": read_parquet}
