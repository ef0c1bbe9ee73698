"""Category probabilities by arm and visit: as points with intervals, and as stacked bars."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from bayes_ordinal.errors import InputError
from bayes_ordinal.estimands.population.cells import names_in, stated_in
from bayes_ordinal.estimands.probabilities import Cumulative
from bayes_ordinal.estimands.probabilities import probabilities as probability_table
from bayes_ordinal.estimands.targets import choose_target
from bayes_ordinal.estimands.tidy import warnings_of
from bayes_ordinal.plot import style
from bayes_ordinal.plot.axis import MOST_ARMS, default_columns, is_off_schedule, is_ordered, place, settings
from bayes_ordinal.results.result import Result

_MOST_POSITIONS = 100


class Cells(NamedTuple):
    """The places of a table's rows in the picture: `across` runs along x, and `arms` tell the series apart."""

    across: str | None
    arms: list[str]
    position: np.ndarray
    positions: list
    arm: np.ndarray
    arm_labels: list[str]
    heading: list[str]


def _table(result: Result, function: str, newdata: Any, by: Any, at: Any, **options: Any) -> pd.DataFrame:
    choose_target(result, function, options["target"], options["u"])
    study, at = result.spec.study, stated_in(at)
    if by is None:
        by = [name for name in default_columns(result.spec) if name not in at]
    # Where nobody is followed, the data's own rows are the population, and by= would give a point for every day.
    if newdata is None and study.time in names_in(by) and not study.is_followed and is_off_schedule(result.spec):
        at = {study.time: study.visits} | at
    return probability_table(result, newdata, by=by, at=at, **options)


def _cells(result: Result, table: pd.DataFrame) -> Cells:
    spec = result.spec
    varying = [name for name in table.attrs["cells"] if table[name].nunique() > 1]
    across = spec.study.occasion if spec.study.occasion in varying else varying[-1] if varying else None
    arms = [name for name in varying if name != across]
    labels = table[arms].astype(str).agg(", ".join, axis=1) if arms else pd.Series("", table.index)
    arm, arm_labels = pd.factorize(labels)
    position, positions = pd.factorize(pd.Series("all", table.index) if across is None else table[across], sort=True)
    if len(arm_labels) > MOST_ARMS or len(positions) > _MOST_POSITIONS:
        raise InputError(
            f"A picture holds {MOST_ARMS} arms at {_MOST_POSITIONS} positions, and this has {len(arm_labels):,} at "
            f"{len(positions):,}. Name fewer columns in by=, or list a few values in at=."
        )
    fixed = {name: table[name].iloc[0] for name in table.attrs["cells"] if name not in varying}
    held = [f"At {settings(fixed)}."] if fixed else []
    heading = [*table.attrs["caption"], *held, *table.attrs["remarks"], *warnings_of(result)]
    return Cells(across, arms, position, list(positions), arm, list(arm_labels), heading)


def probabilities(
    result: Result,
    newdata: Any = None,
    *,
    target: str | None = None,
    u: Any = 0,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    cumulative: Cumulative = False,
    prob: float = 0.95,
) -> style.Figure:
    """`bo.probabilities` as a picture: a panel for each category or cut, with intervals by arm and visit.

    The time column runs along x, or else the last column of `by` and `at`. By default, `by` is the
    predictor that looks most like an arm, and the time.

    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> figure = bo.plot.probabilities(result, by=["treatment", "visit"], target="population")
    >>> [axes.get_title() for axes in figure.axes]
    ['none', 'mild', 'moderate', 'severe']
    """
    table = _table(
        result, "bo.plot.probabilities", newdata, by, at, target=target, u=u, cumulative=cumulative, prob=prob
    )
    cells = _cells(result, table)
    spec, count = result.spec, len(cells.arm_labels)
    panel, names = pd.factorize(table["cut" if cumulative else "category"])
    wording = "above {}" if cumulative == "above" else "{} or lower" if cumulative else "{}"
    columns = 5 if len(names) in (5, 10) or len(names) > 16 else 4
    figure, grid = style.panels(len(names), columns=columns, size=(2.3, 2.2), sharex=True, sharey=True)
    joined = is_ordered(spec, cells.across)
    looks = list(zip(style.arm_colours(count), style.arm_markers(count), strict=True))
    for index, axes in enumerate(grid):
        x, lines = place(axes, cells.positions), []
        nudges = (np.arange(count) - (count - 1) / 2) * min(0.14, 0.6 / count) * min(np.diff(x), default=1)
        for arm, (colour, marker) in enumerate(looks):
            rows = np.flatnonzero((panel == index) & (cells.arm == arm))
            rows = rows[np.argsort(cells.position[rows])]
            part, where = table.iloc[rows], x[cells.position[rows]] + nudges[arm]
            axes.vlines(where, part["lower"], part["upper"], color=colour, linewidth=1.2)
            lines += axes.plot(where, part["estimate"], color=colour, marker=marker, ms=4.5, ls="-" if joined else "")
        level = spec.levels[index]
        named = "" if isinstance(level, str) else f"{spec.outcome} " if cumulative else f"{spec.outcome} = "
        heading = named + wording.format(level)
        style.panel_title(axes, heading)
        axes.set_xlabel(style.text(cells.across) if cells.across and axes.get_xticklabels() else "")
        axes.grid(axis="y", color="#eeeeee")
        axes.set_axisbelow(True)
    grid[0].set_ylim(0, min(grid[0].get_ylim()[1], 1.02))
    figure.supylabel("probability", fontsize=10)
    if cells.arms:
        style.legend(figure, lines, cells.arm_labels, ", ".join(cells.arms))
    style.title(figure, *cells.heading, f"{result.uncertainty(prob, sds=False)}.")
    return figure


def _bar_label(values: pd.Series) -> str:
    """Words speak for themselves, but a code needs its column's name."""
    parts = (value if isinstance(value, str) else settings({name: value}) for name, value in values.items())
    return ": ".join(parts) or "all"


def stacked(
    result: Result,
    newdata: Any = None,
    *,
    target: str | None = None,
    u: Any = 0,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
) -> style.Figure:
    """`bo.probabilities` as stacked bars, lowest category first: a bar for each arm, in a block for each visit.

    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> figure = bo.plot.stacked(result, target="population", at={"visit": "week 4"})
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['control', 'treatment']
    """
    return stacked_table(result, _table(result, "bo.plot.stacked", newdata, by, at, target=target, u=u))


def stacked_table(result: Result, table: pd.DataFrame) -> style.Figure:
    """`stacked`, for probabilities that are already computed."""
    cells = _cells(result, table)
    levels, arms = result.spec.levels, len(cells.arm_labels)
    bars, first, bar = np.unique(cells.position * arms + cells.arm, return_index=True, return_inverse=True)
    widths = np.zeros((len(bars), len(levels)))
    widths[bar, pd.factorize(table["category"])[0]] = table["estimate"]
    names = [name for name in [cells.across, *cells.arms] if name]
    labels = [style.text(_bar_label(row), 36) for _, row in table[names].astype(object).iloc[first].iterrows()]
    y = np.arange(len(bars)) + 0.5 * cells.position[first] * bool(cells.arms)
    step = 0.2 + 0.15 * max(label.count("\n") + 1 for label in labels)
    figure, (axes,) = style.panels(size=(5.5 + 0.07 * min(max(map(len, labels)), 36), step * (y[-1] + 1)))
    colours = style.category_colours(len(levels))
    for width, end, colour in zip(widths.T, widths.cumsum(axis=1).T, colours, strict=True):
        drawn = axes.barh(y, width, 0.85, end - width, color=colour, edgecolor="white", linewidth=0.5)
        shares = [f"{share:.0%}" if share >= 0.06 else "" for share in width]
        axes.bar_label(drawn, shares, label_type="center", color=style.ink_on(colour), fontsize=8)
    axes.set_yticks(y, labels)
    axes.set_ylabel(style.text(": ".join(names)))
    axes.set(xlim=(0, 1), ylim=(y[-1] + 0.6, -0.6), xlabel="probability")
    style.legend(figure, [Patch(color=colour) for colour in colours], levels, result.spec.outcome)
    style.title(figure, *cells.heading)
    return figure
