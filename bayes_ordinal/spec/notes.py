"""The sentences in which `read_table` tells what it did."""

import re
from collections.abc import Hashable, Iterable

# A note on one column opens with its name, and may go on to quote its values.
_SUBJECT = re.compile(r"""(?:In |The \w+ (?:in|of) )?('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


def notes_without(notes: Iterable[str], columns: Iterable[Hashable]) -> list[str]:
    """The notes that are about none of these columns, whose values should not travel with a result."""
    names = set(map(repr, columns))
    return [note for note in notes if not ((subject := _SUBJECT.match(note)) and subject[1] in names)]
