"""Text values: which spellings are one label, and which differences must be kept, in files and DataFrames alike."""

import re
import unicodedata
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.data.notes import Note
from bayes_ordinal.errors import listing

PADDING = " \t\r\n\x00\xa0\u2009\u200b\u202f\u3000\ufeff"
# A column with more labels than this holds ids or free text.
_MAX_LABELS = 100
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|[psu]id|u?subjid|(patient|pat|subject|subj|participant|person|respondent|case|pupil"
    r"|student|rater|judge|user|record|animal)[\W_]*(id|no|nr|num|number|code)?\W*)|.*[a-z](ID|Id)"
)
_WORD = re.compile(r"[^\W\d_]{3}|^(no|ja|si|sí|da|ne|ok|up)$")
# Pairs of alleles, as in AaBb, perhaps around a single one, as in the blood group CcDee.
_GENOTYPE = re.compile(r"(([a-z])\2)+([a-z](([a-z])\5)+)?")
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----")
_INITIALS = ({"m", "f"}, {"y", "n"})


def tidy(cell: str) -> str:
    """The text without padding, and with each accent joined to its letter."""
    return unicodedata.normalize("NFC", cell.strip(PADDING))


def as_text(value: object) -> str:
    """A value as a person writes it: 2.0 is "2"."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else tidy(str(value))


def names_ids(name: str) -> bool:
    """Whether a column of this name holds ids, in which every character counts."""
    return bool(_ID_NAME.fullmatch(name))


def _as_typed(label: str) -> str:
    """Without what a word processor changes: quotes, dashes, spaces and the width of letters."""
    return " ".join((label if label.isascii() else unicodedata.normalize("NFKC", label).translate(_STRAIGHT)).split())


def spelling_key(label: str) -> str:
    """What all spellings of a label share."""
    return _as_typed(label).casefold().rstrip(".")


def is_genotype(key: str) -> bool:
    return bool(_GENOTYPE.fullmatch(key))


def merged_spellings(column: pd.Series, notes: list[Note]) -> pd.Series:
    """A text column with each label in its commonest spelling, and blanks as missing. Others stay as they are."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    codes, found = column.array.factorize()
    if len(found) > _MAX_LABELS and _all_tidy_and_distinct(pd.Index(found)):
        return column
    written = found.tolist()
    if not any(isinstance(value, str) for value in written):
        return column
    labels = [tidy(value) if isinstance(value, str) else as_text(value) for value in written]
    keys = [spelling_key(label) for label in labels]
    if len(set(keys)) < len(keys):
        counts = np.bincount(codes[codes >= 0]).tolist()
        _merge(column.name, written, labels, keys, counts, notes)
    if labels == written and all(labels):
        return column
    merged = pd.array([label or None for label in labels], dtype="str").take(codes, allow_fill=True)
    return pd.Series(merged, index=column.index, name=column.name)


def _all_tidy_and_distinct(values: pd.Index) -> bool:
    """A quick test that spares a column of many plain ids the work on each value."""
    if values.inferred_type != "string" or not values.str.fullmatch("[!-~]+(?: [!-~]+)*").all():
        return False
    return values.str.lower().str.rstrip(".").nunique() == len(values)


def _merge(name: Any, written: list, labels: list[str], keys: list[str], counts: list[int], notes: list[Note]) -> None:
    """Overwrite each of `labels` with the spelling that stands for it."""
    groups: dict[str, list[int]] = defaultdict(list)
    for place, key in enumerate(keys):
        if labels[place]:
            groups[key].append(place)
    ids = names_ids(str(name)) or len(groups) > _MAX_LABELS
    initials = set(groups) in _INITIALS
    merges, apart = [], []
    for key, places in groups.items():
        if len(places) == 1:
            continue
        places.sort(key=lambda place: -counts[place])
        distinct = list(dict.fromkeys(labels[place] for place in places))
        if not ids and (len(set(map(_as_typed, distinct))) == 1 or initials or _one_word(key, distinct)):
            distinct = distinct[:1]
            for place in places:
                labels[place] = distinct[0]
        if len({unicodedata.normalize("NFC", str(written[place])) for place in places}) > len(distinct):
            merges.append(f"{listing(written[place] for place in places)} as {listing(distinct)}")
        if len(distinct) > 1:
            apart.append(distinct)
    # Notes are printed in reports, which hold no ids.
    if merges:
        notes.append(Note("merged ids", name) if ids else Note("merged", name, merges="; ".join(merges)))
    if apart:
        notes.append(Note("ids kept apart", name) if ids else Note("kept apart", name, example=apart[0]))


def _one_word(key: str, spellings: list[str]) -> bool:
    """Case means nothing in a word, but it does in a code such as Aa, p01 or xYz7."""
    if not _WORD.search(key) or is_genotype(key):
        return False
    usual = [
        all(word[1:] in (word[1:].lower(), word[1:].upper()) for word in re.findall(r"[^\W\d_]+", spelling))
        for spelling in spellings
    ]
    # A slip such as PLacebo, or a name such as McLean, beside its plain spelling.
    return all(usual) or (any(usual) and len(key) > 4 and not re.search(r"\d", key))
