"""Finding the table among a file's rows: below titles and units, above totals and footnotes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import batched, chain, islice, zip_longest

import pandas as pd

from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.files.tables.labels import tidy
from bayes_ordinal.files.tables.limits import MARGIN, check_shape
from bayes_ordinal.files.tables.numbers import NO_NUMBER, is_number

type Row = tuple[int, list[str]]

_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average|summe|gesamt|totaal|totale|moyenne):?", re.IGNORECASE)
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")


@dataclass(frozen=True)
class Cells:
    """A table as text, indexed by the file's row numbers, and what its format says about that text."""

    text: pd.DataFrame
    missing: frozenset[str] = frozenset()
    comma_separated: bool = False


def find_table(
    rows: Iterator[Row], header: int | None, notes: list[str], uneven: Callable[[Row, int], None] | None = None
) -> Cells:
    """The table among numbered rows. `uneven` is told of each row that differs in length from the header."""
    filled = (row for row in rows if "".join(row[1]).strip() and row[0] >= (header or 0))
    head = list(islice(filled, MARGIN))
    if header and (not head or head[0][0] != header):
        raise InputError(f"Row {header} is empty. header= is the row of the column names, counted from 1.")
    if len(head) < 2:
        raise InputError("It has no rows of data. Export it again.")
    width = max(len(fields) for _, fields in head)
    check_shape(1, width)
    top = [[tidy(field) for field in fields] + [""] * (width - len(fields)) for _, fields in head]
    start = 0 if header else _header_position(top)
    first = start + 1 + _description_rows(top[start + 1 :])
    for where, skipped in (("above", head[:start]), ("below", head[start + 1 : first])):
        if skipped:
            notes.append(f"Row {head[start][0]} holds the column names. Skipped {where} it: {_row_numbers(skipped)}.")
    if first == len(head):
        raise InputError(f"It has no rows of data below row {head[start][0]}. Pass header= if that is not the header.")
    names = head[start][1]
    chunks, repeats = [], []
    count = 0
    for batch in batched(chain(head[first:], filled), max(500, 20_000 // width)):
        repeats += [number for number, fields in batch if fields == names]
        if uneven:
            for row in batch:
                if len(row[1]) != len(names):
                    uneven(row, len(names))
        numbers, fields = zip(*batch, strict=True)
        count, width = count + len(batch), max(width, *map(len, fields))
        check_shape(count - MARGIN, width)
        chunks.append(pd.DataFrame(dict(enumerate(zip_longest(*fields, fillvalue=""))), list(numbers), dtype="str"))
    text = pd.concat(chunks).reindex(columns=range(width)).astype("str").fillna("")
    if repeats:
        notes.append(f"Skipped rows that repeat the column names: {listing(repeats)}.")
        text = text.drop(index=repeats)
    return Cells(_named(_without_footer(text, notes), top[start], notes))


def _header_position(top: list[list[str]]) -> int:
    """The first row that names the columns in use; or the row before it, if it is data and that row lacks a name."""
    body = top[len(top) // 2 :]
    used = [i for i, column in enumerate(zip(*body, strict=True)) if 2 * sum(map(bool, column)) > len(body)]
    widest = max(sum(map(bool, row)) for row in top)
    wide = [i for i, row in enumerate(top) if 2 * sum(map(bool, row)) > widest]
    # R and pandas leave the first column without a name.
    full = next((i for i in wide if all(top[i][column] for column in used[1:])), wide[0])
    row = top[full]
    below = [other for other in top[full + 1 :] if other != row]
    if not below:
        return wide[0]
    if any(_is_word(row[column]) for column in _numeric_columns(below)):
        return full
    like_data = [is_number(cell) or any(other[i] == cell for other in below) for i, cell in enumerate(row) if cell]
    if 2 * sum(like_data) >= len(like_data) and full > wide[0]:
        return wide[0]
    if all(like_data):
        raise InputError(
            f"Its first full row, {listing(filter(None, row))}, looks like data. "
            "Add a row of column names, or pass header= with the number of the row that holds them."
        )
    return full


def _description_rows(rows: list[list[str]]) -> int:
    """How many of the rows under the header hold units or question texts, as survey tools write them."""
    numeric = _numeric_columns(rows[2:])

    def describes(row: list[str]) -> bool:
        if any(is_number(cell) or cell.casefold() in ("none", "na") for cell in row):
            return False
        words = {i: cell for i, cell in enumerate(row) if _is_word(cell)}
        if any(other[i] == cell for other in rows[2:] for i, cell in words.items()):
            return False
        units = all(i in numeric or _BRACKETED.fullmatch(cell) for i, cell in words.items())
        return units or len({words[i] for i in numeric if i in words}) > 1

    return next((i for i, row in enumerate(rows[:2]) if not describes(row)), 2) if numeric and len(rows[0]) > 1 else 0


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    columns = enumerate(zip(*rows, strict=True))
    return [i for i, cells in columns if sum(map(is_number, cells)) > 4 * sum(map(_is_word, cells))]


def _is_word(cell: str) -> bool:
    return bool(cell) and not is_number(cell) and cell.casefold() not in NO_NUMBER


def _without_footer(text: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    footer: list[Row] = []
    for number, *fields in text.iloc[:0:-1].head(MARGIN).itertuples(name=None):
        cells = {column: cell for column, field in enumerate(fields) if (cell := tidy(field))}
        column, label = next(iter(cells.items()), (0, ""))
        if label and (text[column] == fields[column]).sum() > 1:
            break
        total = _TOTAL.fullmatch(label) and not any(map(_is_word, list(cells.values())[1:]))
        # A lone id is a patient without ratings; a footnote has more words than the values above it.
        prose = label.count(" ") > tidy(text[column].iloc[0]).count(" ") or not any(map(str.isalnum, label))
        if not (total or (len(cells) <= 1 < len(fields) and prose)):
            break
        footer.insert(0, (number, fields))
    if footer:
        notes.append(f"Skipped below the table: {_row_numbers(footer)}.")
    return text.iloc[: len(text) - len(footer)]


def _named(text: pd.DataFrame, header: list[str], notes: list[str]) -> pd.DataFrame:
    names = {}
    for column, name in enumerate(header + [""] * (text.shape[1] - len(header))):
        if name:
            names[column] = " ".join(name.split())
        elif (text[column].str.strip() != "").any():
            names[column] = f"column_{column + 1}"
            notes.append(f"Column {column + 1} has no name, and is called {names[column]!r}.")
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise InputError(
            f"Several columns are called {listing(repeated)}. Give each its own name, "
            "or pass header= if the column names are in another row."
        )
    return text[list(names)].rename(columns=names)


def _row_numbers(rows: list[Row]) -> str:
    # Row numbers only: a title or footnote may name people, and notes are printed in reports.
    return f"row{'s' * (len(rows) > 1)} {listing(number for number, _ in rows)}"
