"""Text values: which spellings are one label, and which differences must be kept."""

import re
import unicodedata
from collections import defaultdict

import pandas as pd

from bayes_ordinal.errors import listing

PADDING = " \t\r\n\x00\xa0\u2009\u200b\u202f\u3000\ufeff"
# A column with more labels than this holds ids or free text.
_MAX_LABELS = 100
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|[psu]id|u?subjid|(patient|pat|subject|subj|participant|person|respondent|case|pupil"
    r"|student|rater|judge|user|record|animal)[\W_]*(id|no|nr|num|number|code)?\W*)|.*[a-z](ID|Id)"
)
_WORD = re.compile(r"[^\W\d_]{3}|^(no|ja|si|sí|ok)$")
_GENOTYPE = re.compile(r"(([a-z])\2)+")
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


def merged_spellings(column: pd.Series, notes: list[str]) -> pd.Series:
    """A text column with each label in its commonest spelling, and blanks as missing."""
    name = str(column.name)
    counts = column.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for written in counts.index.tolist():
        if label := tidy(written):
            groups[" ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")][written] = label
    ids = names_ids(name) or len(groups) > _MAX_LABELS
    final: dict[str, str] = {}
    merged, apart = [], []
    for key, labels in groups.items():
        distinct = list(dict.fromkeys(labels.values()))
        if len(distinct) > 1 and not ids and (set(groups) in _INITIALS or _one_word(key, distinct)):
            labels, distinct = dict.fromkeys(labels, distinct[0]), distinct[:1]
        final |= labels
        if len({unicodedata.normalize("NFC", written) for written in labels}) > len(distinct):
            merged.append(labels)
        if len(distinct) > 1:
            apart.append(distinct)
    # Notes are printed in reports, which hold no ids.
    if merged and ids:
        notes.append(f"In {name!r}, values that differ only in outer spaces or the coding of accents were merged.")
    elif merged:
        shown = "; ".join(f"{listing(labels)} as {listing(dict.fromkeys(labels.values()))}" for labels in merged)
        notes.append(f"In {name!r}, spellings were merged: {shown}.")
    if apart:
        example = "" if ids else f", such as {listing(apart[0])},"
        notes.append(f"In {name!r}, values that differ only in letter case or punctuation{example} were kept apart.")
    return column.map(final).astype("str")


def _one_word(key: str, spellings: list[str]) -> bool:
    """Case means nothing in a word, but it does in a code such as Aa, p01 or xYz7."""
    words = [word for spelling in spellings for word in re.findall(r"[^\W\d_]+", spelling)]
    usual = all(word[1:] in (word[1:].lower(), word[1:].upper()) for word in words)
    return usual and bool(_WORD.search(key)) and not _GENOTYPE.fullmatch(key)
