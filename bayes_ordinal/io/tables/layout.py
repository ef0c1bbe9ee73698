"""Finding the table among a file's rows: below titles and units, above totals and footnotes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import batched, chain, islice, zip_longest

import pandas as pd

from bayes_ordinal.data.notes import Note
from bayes_ordinal.data.spellings import tidy
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.io.tables.header import find_header, is_word
from bayes_ordinal.io.tables.limits import MARGIN, check_shape

type Row = tuple[int, list[str]]

_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average|summe|gesamt|totaal|totale|moyenne):?", re.IGNORECASE)


@dataclass(frozen=True)
class Cells:
    """A table as text, indexed by the file's row numbers, and what its format says about that text."""

    text: pd.DataFrame
    missing: frozenset[str] = frozenset()
    comma_separated: bool = False


def find_table(
    rows: Iterator[Row], header: int | None, notes: list[Note], uneven: Callable[[Row, int], None] | None = None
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
    found = find_header(top, given=bool(header))
    start, first = found.start, found.data
    if found.named > start + 1:
        notes.append(Note("stacked header", rows=_row_numbers(head[start : found.named])))
    for side, skipped in (("above", head[:start]), ("below", head[found.named : first])):
        if skipped:
            notes.append(Note("skipped", header=head[start][0], side=side, rows=_row_numbers(skipped)))
    if first == len(head):
        raise InputError(f"It has no rows of data below row {head[start][0]}. Pass header= if that is not the header.")
    header_rows = [fields for _, fields in head[start:first]]
    names = max(header_rows[: found.named - start], key=len)
    chunks, repeats = [], []
    count = 0
    for batch in batched(chain(head[first:], filled), max(500, 20_000 // width)):
        repeats += [number for number, fields in batch if fields in header_rows]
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
        notes.append(Note("repeated header", rows=repeats))
        text = text.drop(index=repeats)
    return Cells(_named(_without_footer(text, notes), found.names, notes))


def _without_footer(text: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    footer: list[Row] = []
    for number, *fields in text.iloc[:0:-1].head(MARGIN).itertuples(name=None):
        cells = {column: cell for column, field in enumerate(fields) if (cell := tidy(field))}
        column, label = next(iter(cells.items()), (0, ""))
        if label and (text[column] == fields[column]).sum() > 1:
            break
        total = _TOTAL.fullmatch(label) and not any(map(is_word, list(cells.values())[1:]))
        # A lone id is a patient without ratings; a footnote has more words than the values above it.
        prose = label.count(" ") > tidy(text[column].iloc[0]).count(" ") or not any(map(str.isalnum, label))
        if not (total or (len(cells) <= 1 < len(fields) and prose)):
            break
        footer.insert(0, (number, fields))
    footer = max(footer, _scattered_remarks(text), key=len)
    if footer:
        notes.append(Note("footer", rows=_row_numbers(footer)))
    return text.iloc[: len(text) - len(footer)]


def _scattered_remarks(text: pd.DataFrame) -> list[Row]:
    """The last rows, if they are mostly empty, hold only words found nowhere else, and stray from the first column."""
    remarks: list[Row] = []
    for number, *fields in text.iloc[:0:-1].head(MARGIN).itertuples(name=None):
        cells = {column: field for column, field in enumerate(fields) if tidy(field)}
        if 2 * len(cells) > len(fields) or not all(is_word(tidy(field)) for field in cells.values()):
            break
        if any((text[column] == field).sum() > 1 for column, field in cells.items()):
            break
        remarks.insert(0, (number, fields))
    if len(remarks) < 2 or all(tidy(fields[0]) for _, fields in remarks):
        return []
    return remarks if (text[0].iloc[: -len(remarks)] != "").all() else []


def _named(text: pd.DataFrame, header: list[str], notes: list[Note]) -> pd.DataFrame:
    names = {}
    for column, name in enumerate(header + [""] * (text.shape[1] - len(header))):
        if name:
            names[column] = " ".join(name.split())
        elif (text[column].str.strip() != "").any():
            names[column] = f"column_{column + 1}"
            notes.append(Note("unnamed", names[column], position=column + 1))
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise InputError(
            f"Several columns are called {listing(repeated)}. Give each its own name, "
            "or pass header= if the column names are in another row."
        )
    return text[list(names)].rename(columns=names)


def _row_numbers(rows: list[Row]) -> str:
    return f"{'rows' if len(rows) > 1 else 'row'} {listing(number for number, _ in rows)}"
