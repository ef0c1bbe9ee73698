"""What was done to the data while reading them, and which of those notes may travel with a model."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

from bayes_ordinal.errors import listing

_SENTENCES = {
    # On the whole file. These quote no values: a title or a footnote may name people.
    "encoding": "The file was read as {encoding}. If its letters look wrong, pass encoding=.",
    "sheet": "Read the sheet {sheet!r}, and not {others}.",
    "skipped": "Row {header} holds the column names. Skipped {side} it: {rows}.",
    "stacked header": "The column names were taken from {rows}.",
    "repeated header": "Skipped rows that repeat the column names: {rows}.",
    "footer": "Skipped below the table: {rows}.",
    "short rows": "Rows with fewer fields than the header were filled up with missing values: {rows}.",
    "one column": "Only one column was found. If the file has more, name the character between them in separator=.",
    "decimal comma": "Numbers were read with a decimal comma in {columns}.",
    # On one column.
    "unnamed": "Column {position} has no name, and is called {column!r}.",
    "renamed": "The column {old!r} was read as {column!r}.",
    "from a wide column": "{note}",
    "one missing": "In {column!r}, 1 value was read as missing: {written}.",
    "missing": "In {column!r}, {count:,} values were read as missing: {written}.",
    "kept marker": "In {column!r}, {kept} was kept as a value. If it means missing, pass missing=[{kept}].",
    "word among numbers": "{column!r} was read as text, not numbers, because row {row} holds {word!r}. "
    "If it is a measurement, correct such values or list them in missing=.",
    "decimal mark": "In {column!r}, {written} was read as {number:g}, and the like.",
    "ambiguous dates": "The dates in {column!r} could have the day or the month first, so they were left as text, "
    "which does not sort by time. Write them as 2024-01-31.",
    "merged": "In {column!r}, spellings were merged: {merges}.",
    "merged ids": "In {column!r}, values that differ only in outer spaces or the coding of accents were merged.",
    "kept apart": "In {column!r}, values that differ only in letter case or punctuation, such as {example}, "
    "were kept apart.",
    "ids kept apart": "In {column!r}, values that differ only in letter case or punctuation were kept apart.",
    "few labels": "{column!r} keeps its codes, because few have labels: {labels}. See missing= to drop any.",
    "unlabelled": "In {column!r}, codes without a label keep their number: {codes}.",
    "no order": "The levels of {column!r} were given no order, because {suspects} may stand for no answer. "
    "If so, list it in missing=.",
    "time order": "The codes of {column!r} follow the alphabet, so its levels were put in order of time instead.",
    "unused non-answer": "In {column!r}, no row has {labels}, which is not counted among the ratings.",
}


class Note(str):
    """A record that reads as its sentence. `column` is None for a note on the whole file."""

    kind: str
    column: Hashable | None
    values: Mapping[str, Any]

    def __new__(cls, kind: str, column: Hashable | None = None, **values: Any) -> Self:
        shown = {name: listing(value) if isinstance(value, list) else value for name, value in values.items()}
        note = super().__new__(cls, _SENTENCES[kind].format(column=column, **shown))
        note.kind, note.column, note.values = kind, column, values
        return note

    def __getnewargs_ex__(self) -> tuple[tuple, dict[str, Any]]:
        return (self.kind, self.column), dict(self.values)

    def __deepcopy__(self, memo: dict) -> Self:
        # pandas copies a table's attrs at every step.
        return self


def notes_on(notes: Iterable[str], columns: Iterable[Hashable]) -> list[Note]:
    """The notes on the whole file and on these columns. Any other sentence may quote values that must stay behind."""
    wanted = {None, *columns}
    return [note for note in notes if isinstance(note, Note) and note.column in wanted]


def notes_without(notes: Iterable[str], columns: Iterable[Hashable]) -> list[str]:
    """A model's notes, less those on these columns.

    A saved fit keeps only the sentences, so there any mention of such a column withholds the note.
    """
    names = set(columns)

    def withheld(note: str) -> bool:
        return note.column in names if isinstance(note, Note) else any(repr(name) in note for name in names)

    return [note for note in notes if not withheld(note)]


def with_columns_renamed(notes: Iterable[str], names: Mapping[Any, Any]) -> list[str]:
    """The notes, with each on a renamed column now under its new name."""
    return [
        Note(note.kind, names[note.column], **note.values) if isinstance(note, Note) and note.column in names else note
        for note in notes
    ]
