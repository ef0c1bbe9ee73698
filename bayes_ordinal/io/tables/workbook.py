"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import xlrd
from openpyxl.utils.cell import coordinate_to_tuple

from bayes_ordinal.data.notes import Note
from bayes_ordinal.data.spellings import as_text
from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.io.tables.damage import refusing_damage
from bayes_ordinal.io.tables.layout import Cells, Row, find_table
from bayes_ordinal.io.tables.limits import MARGIN, check_bytes, check_shape
from bayes_ordinal.io.tables.numbers import unmistakable

_ABOUT = re.compile(r"notes?|read ?me|info|about|code ?book|legend|key|(data )?dictionary|metadata", re.IGNORECASE)
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+[0-9]+):[A-Z]+([0-9]+)"')
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>')

# A merged cell's first row, last row and column. Rows count from 1 and columns from 0.
type _Merge = tuple[int, int, int]


@dataclass(frozen=True)
class _Sheet:
    visible: bool
    rows: Callable[[], Iterator[list[str]]]
    merges: Callable[[], list[_Merge]]


def read_workbook(file: Path, sheet: str | None, header: int | None, notes: list[Note]) -> Cells:
    """The table on the named sheet, or on the only sheet that holds one."""
    with refusing_damage("an Excel workbook"), warnings.catch_warnings(), file.open("rb") as stream:
        # openpyxl warns of styles and extensions that it drops, none of which hold data.
        warnings.filterwarnings("ignore", module="openpyxl")
        # By its first bytes: an .xls file holds a zipped theme, which zipfile.is_zipfile would find.
        sheets = _xlsx_sheets(stream) if stream.peek(2).startswith(b"PK") else _xls_sheets(stream.read())
        if sheet is not None and sheet not in sheets:
            raise unknown("sheet", sheet, sheets)
        chosen = sheets[_only_table(sheets, notes) if sheet is None else sheet]
        return find_table(_numbered(chosen.rows(), chosen.merges()), header, notes)


def _only_table(sheets: dict[str, _Sheet], notes: list[Note]) -> str:
    if len(sheets) == 1:
        return next(iter(sheets))
    tables = [
        name
        for name, sheet in sheets.items()
        if sheet.visible and sum(sum(map(bool, row)) > 1 for row in islice(sheet.rows(), MARGIN)) > 1
    ]
    tables = [name for name in tables if not _ABOUT.fullmatch(name)] or tables
    if len(tables) != 1:
        raise InputError(f"It has the sheets {listing(tables or sheets, 20)}. Name the one to read in sheet=.")
    notes.append(Note("sheet", sheet=tables[0], others=[name for name in sheets if name != tables[0]]))
    return tables[0]


def _numbered(rows: Iterable[list[str]], merges: list[_Merge]) -> Iterator[Row]:
    """The rows, with a cell that is merged downwards, such as a patient's id, repeated in each row it spans."""
    starting = defaultdict(list)
    for first, last, column in merges:
        starting[first].append((last, column))
    spans: dict[int, tuple[int, str]] = {}
    cells = 0
    for number, fields in enumerate(rows, 1):
        # Formatted empty cells take as long to read as data.
        cells += len(fields)
        check_shape(number, cells // number)
        while fields and not fields[-1]:
            fields.pop()
        spans = {column: span for column, span in spans.items() if span[0] >= number}
        for column, (_, value) in spans.items() if fields else ():
            fields += [""] * (column + 1 - len(fields))
            fields[column] = value
        spans |= {column: (last, fields[column]) for last, column in starting.get(number, ()) if column < len(fields)}
        yield number, fields


def _cell_text(value: object, number_format: str | None) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float) and not value.is_integer():
        return unmistakable(value)
    # The format 000 is how a sheet shows the id 007.
    return as_text(value).zfill(len(number_format) if number_format and not number_format.strip("0") else 0)


def _xlsx_sheets(stream: io.BufferedReader) -> dict[str, _Sheet]:
    with zipfile.ZipFile(stream) as archive:
        parts = archive.infolist()
    unpacked = sum(part.file_size for part in parts)
    check_bytes(unpacked)
    # Real sheets shrink 10 to 30 times, because each cell carries its own address.
    if unpacked > max(10_000_000, 100 * sum(part.compress_size for part in parts)):
        raise InputError(f"It unpacks to {unpacked / 1e6:,.0f} MB, over 100 times its size. Save its table as CSV.")
    book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    return {
        sheet.title: _Sheet(sheet.sheet_state == "visible", partial(_xlsx_rows, sheet), partial(_xlsx_merges, sheet))
        for sheet in book.worksheets
    }


def _xlsx_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
    for row in sheet.iter_rows():
        yield ["" if cell.value is None else _cell_text(cell.value, cell.number_format) for cell in row]


def _xlsx_merges(sheet: Any) -> list[_Merge]:
    """Read from the XML, because openpyxl's streaming mode shows merged cells and bare formulas as empty."""
    with sheet._get_source() as source:
        xml = source.read()
    if b"</f>" in xml and (formula := _UNCALCULATED.search(xml)):
        raise InputError(
            f"The formula in cell {formula[1].decode()} has no saved result. Open it in Excel and save it."
        )
    corners = ((coordinate_to_tuple(corner.decode()), int(last)) for corner, last in _MERGED.findall(xml))
    return [(first, last, column - 1) for (first, column), last in corners]


def _xls_sheets(content: bytes) -> dict[str, _Sheet]:
    book = xlrd.open_workbook(file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO())

    def text(cell: Any) -> str:
        value = cell.value
        if cell.ctype == xlrd.XL_CELL_DATE:
            value = xlrd.xldate_as_datetime(value, book.datemode)
        elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif cell.ctype == xlrd.XL_CELL_ERROR:
            value = xlrd.error_text_from_code[value]
        return _cell_text(value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str)

    def record(sheet: Any) -> _Sheet:
        return _Sheet(
            sheet.visibility == 0,
            lambda: (list(map(text, row)) for row in sheet.get_rows()),
            lambda: [(first + 1, last, column) for first, last, column, _ in sheet.merged_cells],
        )

    return {sheet.name: record(sheet) for sheet in book.sheets()}
