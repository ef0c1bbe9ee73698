"""Which rows hold the column names, and the names that one, two or three such rows give."""

import re
from collections import Counter
from dataclasses import dataclass

from bayes_ordinal.data.dates import is_date
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.io.tables.numbers import NO_NUMBER, is_number

type Grid = list[list[str]]

_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
# What SurveyMonkey writes under a question that has one column, and Qualtrics in its third row.
_PLACEHOLDERS = ("response", "open-ended response")
_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")
_MOST_TITLES = 20


@dataclass(frozen=True)
class Header:
    """Places among a file's first rows: names come from `start` up to `named`, and the data begin at `data`."""

    start: int
    named: int
    data: int
    names: list[str]


def find_header(top: Grid, given: bool) -> Header:
    """The header among a file's first rows. If it is `given`, it starts in the first of them."""
    start = 0 if given else _start(top)
    data = start + 1
    while data < min(start + 3, len(top)) and _continues_header(top, start, data):
        data += 1
    if data == start + 1:
        data += _description_rows(top[data:])
    names = _names([row for row in top[start:data] if not _holds_import_ids(row)])
    if not given and start and data == start + 1 and _repeated(names) and sum(map(bool, top[start - 1])) > 1:
        # The row above says which is which, as `pre` and `post` do over two columns called `pain`.
        return Header(start - 1, data, data, _names(top[start - 1 : data]))
    return Header(start, start + 1 if names == top[start] else data, data, names)


def is_word(cell: str) -> bool:
    return bool(cell) and not is_number(cell) and cell.casefold() not in NO_NUMBER


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _holds_import_ids(row: list[str]) -> bool:
    return any(_IMPORT_ID.match(cell) for cell in row)


def _repeated(names: list[str]) -> set[str]:
    return {name for name, count in Counter(names).items() if name and count > 1}


def _used_columns(top: Grid) -> list[int]:
    body = top[len(top) // 2 :]
    return [i for i, column in enumerate(zip(*body, strict=True)) if 2 * sum(map(bool, column)) > len(body)]


def _start(top: Grid) -> int:
    """The first row that names the columns in use; or the row before it, if it is data and that row lacks a name."""
    used = _used_columns(top)
    widest = max(sum(map(bool, row)) for row in top)
    wide = [i for i, row in enumerate(top) if 2 * sum(map(bool, row)) > widest]
    # R and pandas leave the first column without a name.
    full = next((i for i in wide if all(top[i][column] for column in used[1:])), wide[0])
    for i in range(min(full, _MOST_TITLES, len(top) - 2)):
        if _opens_stacked_header(top, i, used):
            return i
    row = top[full]
    below = [other for other in top[full + 1 :] if other != row]
    if not below:
        return wide[0]
    if any(is_word(row[column]) for column in _numeric_columns(below)):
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


def _opens_stacked_header(top: Grid, place: int, used: list[int]) -> bool:
    """Whether this row has gaps, as over a matrix question's columns, that the rows below it fill."""
    row = top[place]
    if not used or not row[used[0]] or sum(map(bool, row)) < 2 or any(map(_is_value, row)):
        return False
    if top[place + 1][used[0]] not in ("", row[used[0]]):
        return False
    covered = all(any(other[column] for other in top[place : place + 3]) for column in used)
    return covered and _continues_header(top, place, place + 1)


def _continues_header(top: Grid, start: int, place: int) -> bool:
    """Whether a row under the header's first belongs to it. That goes by its shape, so that any language will do."""
    upper, row = top[start], top[place]
    if any(_holds_import_ids(other) for other in top[place : start + 3]):
        return True
    body = top[max(place + 1, min(start + 3, len(top) - 2)) :]
    if not body or row == upper:
        return False
    columns = [list(filter(None, column)) for column in zip(*body, strict=True)]
    cells = {i: cell for i, cell in enumerate(row) if cell and cell != upper[i]}
    unnamed = [i for i in cells if not upper[i] or (i and upper[i] == upper[i - 1])]
    spanned = {*unnamed, *(i - 1 for i in unnamed)}
    answers = [i for i, cell in cells.items() if _is_answer(cell, columns[i], i in spanned)]
    # A column of tick boxes holds nothing but its own name.
    strangers = [i for i, cell in cells.items() if i not in answers and columns[i] and cell not in columns[i]]
    telling = [i for i in strangers if _is_closed(columns[i])]
    # Every respondent has an id or a date, and a lower header row has nothing there.
    always = [i for i, column in enumerate(columns) if upper[i] and len(column) == len(body)]
    lacks_id = any(i not in cells for i in always if i == always[0] or len(set(columns[i])) == len(body))
    if unnamed and lacks_id:
        # A matrix question's items may be numbers, like its ratings.
        return not answers or len(strangers) > len(answers) or (len(unnamed) > 1 and spanned.issuperset(answers))
    # A column that was added later may have been filled all the way up.
    if len(answers) > (len(strangers) // 4 if lacks_id else 0):
        return False
    if not {cells[i] for i in strangers}.isdisjoint(cell for column in columns for cell in column):
        return False
    if lacks_id:
        words = [cells[i] for i in strangers]
        if any(word.casefold() in _PLACEHOLDERS for word in words) or _repeated(words):
            return True
        stamps = [i for i in always if i not in cells and all(map(_is_value, columns[i]))]
        return len(telling) > 1 or (bool(telling) and len(stamps) > 1)
    # Question texts under short names.
    wordy = sum(cell.count(" ") > 2 or cell.endswith("?") for cell in cells.values())
    complete = all(row[i] for i, name in enumerate(upper) if name)
    return complete and len(telling) > 1 and (2 * wordy >= len(cells) or len(unnamed) > 1)


def _is_answer(cell: str, column: list[str], spanned: bool) -> bool:
    """Whether the cell is like the values below it."""
    if cell in column:
        return len(set(column)) > 1 or not spanned
    if cell.casefold() in NO_NUMBER:
        return True
    return _is_value(cell)


def _is_closed(column: list[str]) -> bool:
    """Whether a new word would be out of place: the column holds numbers, dates or a few labels that recur."""
    return bool(column) and (3 * len(set(column)) <= len(column) or all(map(_is_value, column)))


def _description_rows(rows: Grid) -> int:
    """How many of the rows under the header hold units or question texts above columns of numbers."""
    numeric = _numeric_columns(rows[2:])

    def describes(row: list[str]) -> bool:
        if any(is_number(cell) or cell.casefold() in ("none", "na") for cell in row):
            return False
        words = {i: cell for i, cell in enumerate(row) if is_word(cell)}
        if any(other[i] == cell for other in rows[2:] for i, cell in words.items()):
            return False
        units = all(i in numeric or _BRACKETED.fullmatch(cell) for i, cell in words.items())
        return units or len({words[i] for i in numeric if i in words}) > 1

    return next((i for i, row in enumerate(rows[:2]) if not describes(row)), 2) if numeric and len(rows[0]) > 1 else 0


def _numeric_columns(rows: Grid) -> list[int]:
    columns = enumerate(zip(*rows, strict=True))
    return [i for i, cells in columns if sum(map(is_number, cells)) > 4 * sum(map(is_word, cells))]


def _names(rows: Grid) -> list[str]:
    """The first row's names. Columns that share one take their own from below, after the shared one if need be."""
    upper = rows[0]
    paths: Grid = []
    inherited: list[str] = []
    for cells in zip(*rows, strict=True):
        first = next((depth for depth, cell in enumerate(cells) if cell), 0)
        inherited = [*inherited[:first], *cells[first:]]
        paths.append(list(dict.fromkeys(filter(None, inherited))))
    sharing = Counter(path[0] for path in paths if path)
    placeholders = {path[-1] for path in paths if len(path) > 1 and sharing[path[0]] == 1}
    names = []
    for name, path in zip(upper, paths, strict=True):
        alone = bool(path) and sharing[path[0]] == 1
        if not path or (name and (alone or path[-1] in placeholders or path[-1].casefold() in _PLACEHOLDERS)):
            names.append(name)
        else:
            names.append(path[-1])
    # If one of a question's items needs the question in its name, all get it.
    repeated = _repeated(names)
    unclear = {path[0] for name, path in zip(names, paths, strict=True) if name in repeated or is_number(name)}
    return [
        " - ".join(path) if path and path[0] in unclear and sharing[path[0]] > 1 and name != path[0] else name
        for name, path in zip(names, paths, strict=True)
    ]
