"""Repeat a design's groups until a trial has as many as wanted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.compute.blocks import fingerprint
from bayes_ordinal.data.levels import as_factor
from bayes_ordinal.data.partitions import varies_within
from bayes_ordinal.data.table import select
from bayes_ordinal.errors import unknown
from bayes_ordinal.model.design import group_ids
from bayes_ordinal.model.formula import one_sided, parse
from bayes_ordinal.model.formula.terms import read_terms, uses
from bayes_ordinal.simulation.truth import complete_ids


@dataclass(frozen=True)
class Template:
    """`unit` names the groups that are repeated. Without a group term it is None, and each row is a group."""

    frame: pd.DataFrame
    unit: str | None
    codes: np.ndarray
    order: np.ndarray  # the groups, with like ones side by side
    relabelled: tuple[str, ...]  # the id columns of the unit, and of what is nested in it

    def repeated(self, count: int) -> pd.DataFrame:
        """Whole copies, and then groups at even steps through `order`, which keeps the arms in proportion."""
        size = len(self.order)
        copies, rest = divmod(count, size)
        extra = np.isin(self.codes, self.order[(2 * np.arange(rest) + 1) * size // (2 * max(rest, 1))])
        limits.at_most(copies * len(self.codes) + int(extra.sum()), limits.ROWS, "rows in a trial", "Use fewer groups.")
        rows = np.append(np.tile(np.arange(len(self.codes)), copies), np.flatnonzero(extra))
        copy = np.arange(len(rows)) // len(self.codes)
        ids = {name: copy * len(self.codes) + pd.factorize(self.frame[name])[0][rows] for name in self.relabelled}
        return self.frame.iloc[rows].reset_index(drop=True).assign(**ids)


def _alike_together(predictors: pd.DataFrame, codes: np.ndarray) -> np.ndarray:
    """The groups sorted by their first row's predictors, those with the fewest values first, then by all their rows."""
    columns = [as_factor(predictors[name]).codes for name in sorted(predictors, key=lambda n: predictors[n].nunique())]
    first, whole = np.unique(codes, return_index=True)[1], np.zeros(codes.max() + 1, np.uint64)
    np.add.at(whole, codes, fingerprint([np.zeros(len(codes)), *columns]))
    return np.lexsort([whole, *(column[first] for column in reversed(columns))])


def template_of(formula: str, frame: pd.DataFrame, unit: str | None, options: Mapping[str, Any]) -> Template:
    """By default the unit is the grouping with the most groups."""
    parts = parse(formula)
    texts = [parts.fixed, *(one_sided(options[key], key) for key in ("nominal", "scale") if options.get(key))]
    predictors = select(frame, uses(term for text in texts for term in read_terms(text)).columns, "design")
    groupings = {":".join(bar.columns): bar.columns for bar in parts.bars}
    ids = complete_ids(frame, [name for columns in groupings.values() for name in columns])
    codes = {name: group_ids(ids, columns).codes.astype(np.int64) for name, columns in groupings.items()}
    if unit is None:
        plain = [name for name, columns in groupings.items() if not set(columns) & set(predictors)]
        unit = max(plain or codes, key=lambda name: codes[name].max(), default=None)
    elif unit not in codes:
        raise unknown("group term for", unit, codes)
    if unit is None:
        rows = np.arange(len(frame))
        return Template(frame, None, rows, _alike_together(predictors, rows), ())

    def own_id(columns: tuple[str, ...]) -> str:
        return [columns[0], *(name for name in columns if name not in predictors)][-1]

    finer = [name for name in codes if codes[name].max() > codes[unit].max()]
    nested = [name for name in finer if not varies_within(pd.Series(codes[unit]), codes[name])]
    relabelled = tuple({own_id(groupings[name]): None for name in (unit, *nested)})
    return Template(frame, unit, codes[unit], _alike_together(predictors, codes[unit]), relabelled)
