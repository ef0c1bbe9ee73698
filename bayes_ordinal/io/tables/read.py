"""The one entry for reading a table, whatever its format."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_ordinal.data.notes import Note
from bayes_ordinal.data.spellings import as_text
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.io.tables.columns import typed_columns
from bayes_ordinal.io.tables.limits import check_bytes, check_shape

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat")
_WORKBOOK = (".xlsx", ".xlsm", ".xls")
_STATISTICAL = {".sav": "spss", ".zsav": "spss", ".dta": "stata", ".sas7bdat": "sas", ".xpt": "xport"}
_STORED = _STATISTICAL | {".parquet": "parquet", ".pq": "parquet"}
_APPLIES_TO = {
    "sheet": _WORKBOOK,
    "header": _TEXT + _WORKBOOK,
    "decimal": _TEXT + _WORKBOOK,
    "separator": _TEXT,
    "encoding": (*_TEXT, *_STATISTICAL),
}


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    header: int | None = None,
    missing: Iterable[str | float] | str | float = (),
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, SPSS, Stata, SAS or Parquet file, keeping labels and ids such as `None`, `NA` and `007`.

    Whatever was skipped, merged or read as missing is told in `frame.attrs["notes"]`, a list of sentences.
    The options are for files that are ambiguous without them:

    `sheet`
        The name of a workbook's sheet.
    `header`
        The row that holds the column names, counted from 1.
    `missing`
        Further values that mean missing, in every column, such as `[999, "unknown"]`.
    `decimal`
        `"."` or `","`: the decimal mark of numbers such as 1,234, which can be read in two ways.
    `separator`
        The character between a text file's fields.
    `encoding`
        The encoding of a text, SPSS, Stata or SAS file, such as `"cp1251"`.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trial.csv")
    ...     _ = path.write_text("patient;weight;pain\\n007;61,5;None\\n008;NA;Mild\\n")
    ...     data = bo.read_table(path)
    >>> data.to_dict("list")
    {'patient': ['007', '008'], 'weight': [61.5, nan], 'pain': ['None', 'Mild']}
    """
    options = {"sheet": sheet, "header": header, "decimal": decimal, "separator": separator, "encoding": encoding}
    return read_numbered(path, missing, **options).reset_index(drop=True)


def read_numbered(path: str | os.PathLike[str], missing: Any = (), **options: Any) -> pd.DataFrame:
    """`read_table`, indexed by the row numbers that a spreadsheet or a data viewer shows."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"read_table takes the path of a file, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    suffix = file.suffix.lower()
    codes = {as_text(code) for code in ([missing] if isinstance(missing, str | int | float) else missing)}
    options = dict.fromkeys(_APPLIES_TO) | options
    sheet, header, decimal, separator, encoding = (options[name] for name in _APPLIES_TO)
    notes: list[Note] = []
    try:
        if not file.is_file():
            raise InputError("It is a folder. Name a file in it." if file.is_dir() else "There is no such file.")
        _check_options(suffix, **options)
        if not file.stat().st_size:
            raise InputError("It is empty. Export it again.")
        check_bytes(file.stat().st_size)
        # Each format's libraries take a tenth of a second to import.
        if suffix in _STORED:
            from bayes_ordinal.io.tables.stored import READERS

            frame = READERS[_STORED[suffix]](file, codes, encoding, notes)
            frame.index = pd.RangeIndex(1, len(frame) + 1)
        elif suffix in _WORKBOOK:
            from bayes_ordinal.io.tables.workbook import read_workbook

            frame = typed_columns(read_workbook(file, sheet, header, notes), codes, decimal, notes)
        else:
            from bayes_ordinal.io.tables.delimited import read_delimited

            frame = typed_columns(read_delimited(file, header, separator, encoding, notes), codes, decimal, notes)
        if frame.empty:
            raise InputError("It has no rows of data. Export it again.")
        check_shape(*frame.shape)
    except InputError as error:
        raise InputError(f"Cannot read {str(file)!r}. {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {str(file)!r}. {error.strerror or error}.") from None
    frame.attrs = {"notes": notes}
    return frame


def _check_options(suffix: str, **options: object) -> None:
    known = [*_TEXT, *_WORKBOOK, *_STORED]
    if suffix not in known:
        raise InputError(f"Its name must end in one of {listing(known, len(known))}. Save it in such a format.")
    for name, value in options.items():
        if value is not None and suffix not in _APPLIES_TO[name]:
            raise InputError(f"{name}= does not apply to a {suffix} file. Leave it out.")
    header, separator = options["header"], options["separator"]
    if header is not None and (type(header) is not int or header < 1):
        raise InputError(f"header= is the row of the column names, counted from 1, not {header!r}.")
    if options["decimal"] not in (None, ".", ","):
        raise InputError(f"decimal= is '.' or ',', not {options['decimal']!r}.")
    if separator is not None and (not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"separator= is the one character between fields, such as ';', not {separator!r}.")
