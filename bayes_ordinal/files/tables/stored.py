"""Formats that store each column's type: SPSS, Stata and Parquet."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet
import pyreadstat
from natsort import natsorted

from bayes_ordinal.errors import listing
from bayes_ordinal.files.tables.columns import blanked
from bayes_ordinal.files.tables.damage import refusing_damage
from bayes_ordinal.files.tables.labels import as_text, merged_spellings, tidy
from bayes_ordinal.files.tables.limits import MAX_CELLS, check_bytes, check_shape
from bayes_ordinal.files.tables.numbers import narrowed
from bayes_ordinal.spec.limits import ROWS

# With more unlabelled values than this, a column is a measurement with a label or two, such as an age of "90 or over".
_MAX_UNLABELLED = 10
_NO_ANSWER = re.compile(
    r"missing|unknown|refus(ed|al)|(don.?t|do not) know|dk|n/?a|no (answer|response)|not (applicable|answered|asked)"
    r"|prefer not to .*|inapplicable",
    re.IGNORECASE,
)


def read_spss(file: Path, missing: set[str], notes: list[str]) -> pd.DataFrame:
    """An SPSS file, with its user-missing codes missing."""
    with refusing_damage("an SPSS file"):
        frame, meta = _read_within_limits(pyreadstat.read_sav, file, user_missing=True)
    return _labelled_frame(frame, meta, missing, notes)


def read_stata(file: Path, missing: set[str], notes: list[str]) -> pd.DataFrame:
    """A Stata file. The codes .a to .z are missing."""
    with refusing_damage("a Stata file"):
        frame, meta = _read_within_limits(pyreadstat.read_dta, file)
    return _labelled_frame(frame, meta, missing, notes)


def read_parquet(file: Path, missing: set[str], notes: list[str]) -> pd.DataFrame:
    """A Parquet file, with the types and level orders that it stores."""
    with refusing_damage("a Parquet file"), pyarrow.parquet.ParquetFile(file) as source:
        meta = source.metadata
        check_shape(meta.num_rows, meta.num_columns)
        check_bytes(sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups)))
        frame = source.read().to_pandas()
        frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame])
    return pd.DataFrame({name: _cleaned(column, missing, notes) for name, column in frame.items()})


def _read_within_limits(read: Callable[..., Any], file: Path, **options: bool) -> tuple[pd.DataFrame, Any]:
    _, meta = read(file, metadataonly=True)
    check_shape(meta.number_rows or 0, meta.number_columns)
    # Some files do not state their number of rows.
    limit = 0 if meta.number_rows else min(ROWS, MAX_CELLS // meta.number_columns) + 1
    return read(file, row_limit=limit, **options)


def _cleaned(column: pd.Series, missing: set[str], notes: list[str]) -> pd.Series:
    if missing and column.dtype != object:
        codes = [value for value in column.dropna().unique().tolist() if as_text(value) in missing]
        column = blanked(column, column.isin(codes), column.map(as_text), notes)
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.remove_categories([c for c in column.cat.categories if as_text(c) in missing])
    return merged_spellings(column, notes) if isinstance(column.dtype, pd.StringDtype) else column


def _labelled_frame(frame: pd.DataFrame, meta: Any, missing: set[str], notes: list[str]) -> pd.DataFrame:
    columns = {}
    for name, column in frame.infer_objects().items():
        text = isinstance(column.dtype, pd.StringDtype)
        # Stata's labels for .a to .z come with letters as their codes.
        stored = meta.variable_value_labels.get(name, {})
        labels = {code: tidy(label) for code, label in stored.items() if isinstance(code, str) == text}
        ranges = meta.missing_ranges.get(name, [])
        gone = {
            code
            for code in ({*labels, *column.dropna().unique().tolist()} if ranges or missing else ())
            if any(span["lo"] <= code <= span["hi"] for span in ranges) or {as_text(code), labels.get(code)} & missing
        }
        hit = column.isin(gone)
        column = blanked(column, hit, column[hit].map(as_text).reindex(column.index), notes)
        labels = {code: label for code, label in labels.items() if code not in gone and label}
        columns[name] = _with_labels(column.mask(column == "") if text else column, labels, notes)
    return pd.DataFrame(columns)


def _with_labels(column: pd.Series, labels: dict[Any, str], notes: list[str]) -> pd.Series:
    """The column as a Categorical in the order of its codes, if its labels describe levels."""
    seen = set(column.dropna().unique().tolist()) if labels else set()
    if not seen & set(labels):
        return _plain(column, notes)
    unlabelled = natsorted(seen - set(labels))
    if len(unlabelled) > _MAX_UNLABELLED:
        shown = listing(f"{as_text(code)} = {label}" for code, label in labels.items() if code in seen)
        notes.append(f"{column.name!r} keeps its codes, because few have labels: {shown}. See missing= to drop any.")
        return _plain(column, notes)
    numeric = pd.api.types.is_numeric_dtype(column)
    answers = {code for code, label in labels.items() if not _NO_ANSWER.fullmatch(label)}
    codes = sorted(seen | answers) if numeric else natsorted(seen | answers)
    names = [labels.get(code, as_text(code)) for code in codes]
    repeats = Counter(names)
    names = [name if repeats[name] == 1 else f"{name} ({as_text(c)})" for c, name in zip(codes, names, strict=True)]
    if unlabelled:
        notes.append(
            f"In {column.name!r}, codes without a label keep their number: {listing(map(as_text, unlabelled))}."
        )
    # An order would let Model fit "don't know" or 99 as the top category; without one it asks for levels=.
    stray = numeric and (bool(seen & set(labels) - answers) or _has_gap(codes))
    if stray:
        notes.append(
            f"The levels of {column.name!r} were given no order, because its codes {listing(map(as_text, codes), 12)} "
            "may include one for no answer. If so, list it in missing=."
        )
    levels = pd.Categorical.from_codes(pd.Index(codes).get_indexer(column), names, ordered=numeric and not stray)
    return pd.Series(levels, index=column.index)


def _has_gap(codes: list[float]) -> bool:
    steps = np.diff(codes)
    return len(steps) > 1 and bool(steps.max() > 2 * steps.min())


def _plain(column: pd.Series, notes: list[str]) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        return merged_spellings(column, notes)
    return narrowed(column) if pd.api.types.is_float_dtype(column) else column


READERS = {"spss": read_spss, "stata": read_stata, "parquet": read_parquet}
