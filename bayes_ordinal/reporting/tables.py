"""Tables as the report sets them: rounded, with each interval beside its estimate."""

from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.checks.predictive.cells import observed_counts
from bayes_ordinal.estimands.tidy import BLANK
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.table import Table

MOST_ROWS = 400
_MOST_CATEGORIES = 7
_TARGETS = {"conditional": "Conditional", "population": "Population-averaged", "group": "Fitted groups"}
_PLAIN = ("contrast", "parameter", "scale", "grouping", "effect")  # columns whose values speak for themselves
_HEADINGS = {"std_error": "Std. error", "ess_bulk": "Bulk ESS", "ess_tail": "Tail ESS", "r_hat": "R-hat", "z": "z"}
_WORDS = {
    "population": "population-averaged",
    "icc": "intraclass correlation (icc)",
    "median_odds_ratio": "median odds ratio",
    "median_shift": "median shift",
}


class Cell(NamedTuple):
    text: str
    interval: str = ""


class Grid(NamedTuple):
    """`labels` and `numbers` are columns under their headings."""

    caption: list[str]
    labels: list[tuple[str, list[str]]]
    numbers: list[tuple[str, list[Cell]]]
    notes: list[str]

    @property
    def blocks(self) -> Iterator[tuple[str, list[tuple[str, list[Cell]]]]]:
        """Runs of rows under a heading. Only the last label gets a column, which leaves a phone room for numbers."""

        def heading(row: int) -> str:
            return ", ".join(
                ("" if name in _PLAIN else f"{name} = ") + column[row] for name, column in self.labels[:-1]
            )

        for text, rows in groupby(range(len(self.numbers[0][1])), heading):
            label = self.labels[-1][1] if self.labels else ["all"]
            yield text, [(label[row], [column[row] for _, column in self.numbers]) for row in rows]

    def without(self, said: Collection[str]) -> "Grid":
        """Less the lines that the report states once, such as the levels and the fit's warnings."""
        caption = [line if line.endswith(".") else f"{line}." for line in self.caption if line not in said]
        return self._replace(caption=caption, notes=[note for note in self.notes if note not in said])


def _number(value: float, digits: int = 2) -> str:
    if np.isnan(value):
        return "\N{EN DASH}"
    size = abs(value)
    form = ".2g" if 0 < size < 10.0 ** (1 - digits) / 10 or size >= 1e6 else ",.0f" if size >= 100 else f".{digits}f"
    return format(value, form).replace("-", "\N{MINUS SIGN}")


def decimals(width: float, usual: int) -> int:
    """Enough to show two digits of an interval's width."""
    return int(np.clip(1 - np.floor(np.log10(width)), usual, 6)) if 0 < width < np.inf else usual


def _chance(value: float) -> str:
    return "< 0.001" if value < 0.001 else "> 0.999" if value > 0.999 else _number(value, 3)


def _estimates(table: pd.DataFrame, prefix: str = "") -> list[Cell]:
    """Probabilities are percentages, and their differences percentage points. Other rows get the digits they need."""
    scale, cells = table.attrs.get("scale"), []
    names = [prefix, f"{prefix}_lower", f"{prefix}_upper"] if prefix else ["estimate", "lower", "upper"]
    for row in table[names].to_numpy(float)[:MOST_ROWS] * (100 if scale in ("probability", "difference") else 1):
        digits = decimals(row[2] - row[1], 1 if scale in ("probability", "difference") else 2)
        estimate, lower, upper = (f"{v:.1f}" if scale == "probability" and v == v else _number(v, digits) for v in row)
        cells.append(Cell(estimate, "" if np.isnan(row[1:]).all() else f"{lower} to {upper}"))
    return cells


def _labels(table: pd.DataFrame) -> list[tuple[str, list[str]]]:
    """The columns before the estimate. The words of our own columns are spelt out."""
    keys = table.iloc[:MOST_ROWS, : table.columns.get_loc("estimate")]
    ours = [name for name in ("target", "measure") if name not in table.attrs.get("cells", ())]
    return [
        (str(name), [_WORDS.get(text, text) if name in ours else text for text in map(str, column.astype(object))])
        for name, column in keys.items()
    ]


def _plain(values: pd.Series, form: Any) -> list[Cell]:
    return [Cell(form(value)) for value in values[:MOST_ROWS]]


def _cut_off(table: pd.DataFrame) -> list[str]:
    return [f"These are the first {MOST_ROWS} of {len(table):,} rows."] if len(table) > MOST_ROWS else []


def _remarks(table: pd.DataFrame) -> list[str]:
    """The notes of a contrast or of probabilities that hold for that table alone."""
    blanks = [BLANK] if table["estimate"].isna().any() else []
    return [*table.attrs["remarks"], *blanks]


def estimates(table: Table, prob: float) -> Grid:
    """Any table with an estimate and an interval, and with them its tests or diagnostics."""
    table = table.reset_index() if table.index.name else table
    forms = {
        "std_error": lambda v: f"{v:.2g}" if v < 0.01 else _number(v, 3),
        "z": _number,
        "p": _chance,
        "r_hat": lambda v: _number(v, 3),
    }
    forms |= dict.fromkeys(("ess_bulk", "ess_tail"), "{:,.0f}".format)
    numbers = [(f"Estimate ({prob * 100:g}% interval)", _estimates(table))]
    after = table.columns[table.columns.get_loc("estimate") :]
    numbers += [(_HEADINGS.get(name, name), _plain(table[name], form)) for name, form in forms.items() if name in after]
    if "odds_ratio" in after:
        numbers.append(("Odds ratio", _estimates(table, "odds_ratio")))
    return Grid(table.attrs["caption"], _labels(table), numbers, table.attrs["notes"] + _cut_off(table))


def engines(table: Table, prob: float) -> Grid:
    """`side_by_side`, with a block for each coefficient."""
    grid = estimates(table, prob)
    labels = dict(grid.labels)
    methods = [f"{engine}, {target}" for engine, target in zip(labels["engine"], labels["target"], strict=True)]
    return grid._replace(labels=[(key, labels[key]) for key in ("parameter", "scale")] + [("method", methods)])


def individuals(table: Table, prob: float) -> Grid:
    """`group_effects`, with a block for each effect."""
    table = table.sort_values(["grouping", "effect"], kind="stable")
    return estimates(table[["grouping", "effect", *table.columns.drop(["grouping", "effect"])]], prob)


def effects(tables: Mapping[str, Table]) -> Grid:
    """One contrast, with its targets side by side."""
    first, numbers, notes = next(iter(tables.values())), [], []
    facts, points = first.attrs, first.attrs["scale"] == "difference"
    margin = f"{facts['margin'] * (100 if points else 1):g}"
    for target, table in tables.items():
        heading, test = ("p", table["p"]) if "p" in table else (f"P(>\N{NO-BREAK SPACE}{margin})", table["prob_above"])
        numbers += [(_TARGETS[target], _estimates(table)), (heading, _plain(test, _chance))]
        notes += _remarks(table)
    meaning = "is two-sided, against" if "p" in first else "is the posterior probability of an effect above"
    title = f"{facts['quantity']}, in percentage points." if points else f"{facts['quantity']}."
    sides = ("Left:", "Right:") if len(tables) > 1 else ("All are",)
    targets = [f"{side} {table.attrs['target_words']}." for side, table in zip(sides, tables.values(), strict=True)]
    notes = [f"{heading} {meaning} {margin}.", *dict.fromkeys(notes), *_cut_off(first)]
    return Grid([title, *targets, f"Reference population: {facts['population']}."], _labels(first), numbers, notes)


def _by_category(caption: list[str], labels: list, columns: list, notes: list[str]) -> list[Grid]:
    """As many tables as it takes to fit a page."""
    parts = np.array_split(np.arange(len(columns)), -(-len(columns) // _MOST_CATEGORIES))
    return [
        Grid(caption if part[0] == 0 else [], labels, [columns[k] for k in part], notes if part is parts[-1] else [])
        for part in parts
    ]


def shares(table: Table) -> list[Grid]:
    """Probabilities with a row for each cell and a column for each category."""
    blocks = [(str(level), rows) for level, rows in table.groupby("category", observed=True)]
    columns = [(level, _estimates(rows.pipe(Table).captioned([], scale="probability"))) for level, rows in blocks]
    first, facts = Table(blocks[0][1].drop(columns="category")).captioned([], cells=table.columns), table.attrs
    caption = [
        f"{facts['quantity']} in per cent, {facts['target_words']}.",
        f"Reference population: {facts['population']}.",
    ]
    return _by_category(caption, _labels(first), columns, _remarks(table) + _cut_off(first))


def counts(spec: Spec, by: list[str]) -> list[Grid]:
    """The ratings observed in each cell."""
    from bayes_ordinal.plot.axis import binning_notes
    from bayes_ordinal.plot.shares import observed_cells

    by = [name for name in by if len(observed_cells(spec, name).labels) <= MOST_ROWS // 10]
    cells = observed_cells(spec, by)
    found = observed_counts(spec, cells)
    labels = [(name, [*map(str, cells.labels[name].astype(object))]) for name in by]
    columns = [
        (
            str(level),
            [Cell(f"{count:,.0f}", f"{count / total:.0%}") for count, total in zip(row, found.sum(1), strict=True)],
        )
        for level, row in zip(spec.levels, found.T, strict=True)
    ]
    caption = [f"Observed ratings of {spec.outcome}.", "Counts, and shares of each row."]
    return _by_category(caption, labels, columns, binning_notes(spec, by))
