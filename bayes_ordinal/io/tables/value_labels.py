"""A column of codes and their labels, as SPSS and Stata store it."""

from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted

from bayes_ordinal.data.non_answers import non_answers, says_no_answer, stray_codes
from bayes_ordinal.data.notes import Note
from bayes_ordinal.data.spellings import as_text, merged_spellings
from bayes_ordinal.data.visit_labels import time_order
from bayes_ordinal.io.tables.columns import blanked
from bayes_ordinal.io.tables.numbers import narrowed

# With more unlabelled values than this, a column is a measurement with a label or two, such as an age of "90 or over".
_MAX_UNLABELLED = 10


def with_labels(column: pd.Series, labels: dict[Any, str], notes: list[Note]) -> pd.Series:
    """The column as a Categorical in the order of its codes, if its labels describe levels."""
    counts = column.value_counts().to_dict() if labels else {}
    if not counts.keys() & labels.keys():
        return _plain(column, notes)
    numeric = pd.api.types.is_numeric_dtype(column)
    codes = sorted({*counts, *labels}) if numeric else natsorted({*counts, *labels})
    doubtful = set(non_answers([labels.get(code, 0) for code in codes]))
    suspects = {code for code, label in labels.items() if label in doubtful}
    unlabelled = [code for code in codes if code not in labels]
    if len(unlabelled) > _MAX_UNLABELLED:
        return _measurement(column, {code: labels[code] for code in codes if code in labels and code in counts},
                            suspects, notes)  # fmt: skip
    if unlabelled:
        notes.append(Note("unlabelled", column.name, codes=[*map(as_text, unlabelled)]))
    if numeric:
        suspects |= _strays([code for code in codes if code not in suspects], labels, counts)
    # A label that no row has is a level only if it is surely a rating.
    codes = [code for code in codes if code in counts or code not in suspects]
    names = [labels.get(code, as_text(code)) for code in codes]
    repeats = Counter(names)
    names = [name if repeats[name] == 1 else f"{name} ({as_text(c)})" for c, name in zip(codes, names, strict=True)]
    # An order would make "don't know" or 99 the top category; without one, Model asks for levels=.
    held = [name for code, name in zip(codes, names, strict=True) if code in suspects]
    if numeric and held:
        notes.append(Note("no order", column.name, suspects=held))
    levels = pd.Categorical.from_codes(pd.Index(codes).get_indexer(column), names, ordered=numeric and not held)
    # Stata's `encode` and SPSS's AUTORECODE number labels by the alphabet, which puts Week 10 before Week 2.
    if not unlabelled and len(names) > 2 and names == sorted(names):
        order = time_order(tuple(names))
        if order is not None and list(order) != sorted(order):
            levels = levels.reorder_categories([names[place] for place in order])
            notes.append(Note("time order", column.name))
    return pd.Series(levels, index=column.index)


def _strays(codes: list[float], labels: dict[Any, str], counts: dict[Any, int]) -> set[float]:
    """The codes that stand apart. Between two labels that anchor a scale, values that nobody chose are no gap."""
    anchors = [code for code in codes if code in labels]
    evenly = len(anchors) > 2 and len(set(np.diff(anchors))) == 1
    scale = set(codes)
    for low, high in pairwise(anchors):
        between = sum(low < code < high for code in codes)
        if high - low <= _MAX_UNLABELLED * max(between, 1) and (evenly or between) and not _looks_like_a_code(high):
            scale.update(np.arange(low, high).tolist())
    steps = np.array(sorted(scale), float)
    return set(steps[stray_codes(steps, np.array([counts.get(code, 0) for code in steps]))].tolist())


def _looks_like_a_code(code: float) -> bool:
    """No scale ends at 77, 98 or 999."""
    return code > 20 and code % 5 != 0


def _measurement(column: pd.Series, labels: dict[Any, str], suspects: set, notes: list[Note]) -> pd.Series:
    """Numbers, a few of which have labels. None that may stand for no answer is left to pass for an amount."""
    gone = {code for code in suspects if code in labels and says_no_answer(labels[code])}
    column = blanked(column, column.isin(gone), column.map(labels), notes)
    if doubtful := {code: label for code, label in labels.items() if code in suspects - gone}:
        notes.append(Note("no order", column.name, suspects=list(doubtful.values())))
        return column.map(lambda code: doubtful.get(code, as_text(code)), na_action="ignore").astype("str")
    if shown := [f"{as_text(code)} = {label}" for code, label in labels.items() if code not in gone]:
        notes.append(Note("few labels", column.name, labels=shown))
    return _plain(column, notes)


def _plain(column: pd.Series, notes: list[Note]) -> pd.Series:
    return narrowed(column) if pd.api.types.is_float_dtype(column) else merged_spellings(column, notes)
