"""The observed shares of each category: alone, and against the model's replicates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from bayes_ordinal import limits
from bayes_ordinal.checks.predictive.cells import Cells, cells_of, observed_counts
from bayes_ordinal.checks.predictive.shares import predictive_check
from bayes_ordinal.estimands.tidy import warnings_of
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import plural, setting
from bayes_ordinal.plot import style
from bayes_ordinal.plot.axis import binning_notes, by_planned_visit, default_columns, settings
from bayes_ordinal.public_model import Model
from bayes_ordinal.results.guards import spec_of
from bayes_ordinal.results.result import Result

_MOST_BARS = 60
_MOST_PANELS = 16
_KINDS = {
    "same": "The same {} keep their fitted effects.",
    "new": "New {} get new effects, so their shares are population-averaged.",
    "followed": "Followed {} are drawn given their earlier ratings.",
}


def observed_cells(spec: Spec, by: Any) -> Cells:
    return cells_of(spec, by_planned_visit(spec, by))


def arm_and_visit(spec: Spec) -> list[str]:
    """The default columns of a picture. None of them holds a group's id."""
    names = dict.fromkeys([*default_columns(spec), spec.study.occasion])
    ids = {name for group in spec.groupings for name in group.columns}
    return [name for name in names if name and name not in ids and len(observed_cells(spec, name).labels) <= _MOST_BARS]


def level_panels(count: int, labels: Sequence, columns: int, **shared: bool) -> tuple[style.Figure, list[Axes]]:
    """Panels with the labels at y = 0, 1, 2 and so on, where long ones can be read and are written once a row."""
    ticks = [style.text(label, 36) for label in labels]
    lines = [line for tick in ticks for line in tick.split("\n")]
    step = max(0.1 + 0.14 * (1 + tick.count("\n")) for tick in ticks)
    size = (2.5, 0.8 + max(1.0, step * len(ticks)))
    figure, grid = style.panels(count, columns=columns, size=size, sharey=True, **shared)
    grid[0].set_yticks(range(len(ticks)), ticks)
    grid[0].set_ylim(-0.6, len(ticks) - 0.4)
    figure.set_figwidth(figure.get_figwidth() + 0.065 * max(map(len, lines)))
    return figure, grid


def observed(source: Model | Result, *, by: Any = None) -> style.Figure:
    """The data as stacked bars, with each bar's count of ratings. By default, a panel for each arm and a bar a visit.

    The last column of `by` runs along x, and the others make the panels.

    >>> model = bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain"))
    >>> len(bo.plot.observed(model).axes)
    2
    """
    spec_of(source, "bo.plot.observed")
    spec = getattr(source, "model", source).spec  # with the levels that Wald and GEE leave out
    cells = observed_cells(spec, arm_and_visit(spec) if by is None else by)
    counts, labels = observed_counts(spec, cells), cells.labels
    across = labels.iloc[:, -1].array if labels.shape[1] else pd.Categorical(["all"])
    limits.at_most(len(across.categories), _MOST_BARS, "bars in a panel", "End by= with a column of fewer values.")
    panel, headings = pd.factorize(np.array([settings(dict(row.iloc[:-1])) for _, row in labels.iterrows()]))
    width = float(np.clip(0.5 * len(across.categories), 3, 10))
    figure, grid = style.panels(len(headings), columns=max(1, int(12 // width)), size=(width, 3.0), sharey=True)
    colours = style.category_colours(len(spec.levels))
    for place, axes in enumerate(grid):
        x, totals = across.codes[panel == place], counts[panel == place].sum(axis=1)
        shares = counts[panel == place] / totals[:, None]
        for share, top, colour in zip(shares.T, shares.cumsum(axis=1).T, colours, strict=True):
            bars = axes.bar(x, share, 0.8, top - share, color=colour, edgecolor="white", linewidth=0.5)
        axes.bar_label(bars, [f"{total:,.0f}" for total in totals], fontsize=8)
        style.label_ticks(axes, list(across.categories))
        axes.set(
            ylim=(0, 1.08), xlim=(-0.6, len(across.categories) - 0.4), xlabel=style.text("".join(labels.columns[-1:]))
        )
        style.panel_title(axes, headings[place], int(11 * width))
    figure.supylabel("share of ratings", fontsize=10)
    style.legend(figure, [Patch(color=colour) for colour in colours[::-1]], spec.levels[::-1], spec.outcome)
    notes = ["The number above a bar is its count of ratings.", *binning_notes(spec, labels.columns)]
    style.title(figure, f"Observed ratings of {spec.outcome}", *notes)
    return figure


def _few_cells(spec: Spec) -> list[str]:
    names = arm_and_visit(spec)
    return names if len(observed_cells(spec, names).labels) <= _MOST_PANELS else names[:1]


def predictive(source: Model | Result, *, by: Any = None, cumulative: bool = False, **options: Any) -> style.Figure:
    """`bo.predictive_check` as a picture, with its arguments: observed bars under the replicates' intervals.

    There is a panel for each cell of `by`, which by default is the arm and the visit. A Model gives the prior check.

    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> len(bo.plot.predictive(result).axes)
    6
    """
    spec = spec_of(source, "bo.plot.predictive")
    by = by_planned_visit(spec, _few_cells(spec) if by is None else by)
    labels = cells_of(spec, by).labels
    across = labels.iloc[:, -1].nunique() if labels.shape[1] > 1 else 4
    ticks = [f"{level} or lower" for level in spec.levels[:-1]] if cumulative else list(spec.levels)
    figure, grid = level_panels(len(labels), ticks, across if across <= 5 else 4, sharex=True)
    table = predictive_check(source, by=by, cumulative=cumulative, **options)
    kinds, y = list(table["patients"].unique()), np.arange(len(ticks))
    values = table[["observed", "estimate", "lower", "upper"]].to_numpy().reshape(len(kinds), len(labels), -1, 4)
    looks = list(zip(style.arm_colours(len(kinds)), style.arm_markers(len(kinds)), strict=True))
    for cell, axes in enumerate(grid):
        handles: list = [axes.barh(y, values[0, cell, :, 0], 0.8, color="#dddddd", edgecolor=style.GREY, linewidth=0.6)]
        for kind, (colour, marker) in enumerate(looks):
            where, (_, mean, lower, upper) = y - 0.28 * (kind - (len(kinds) - 1) / 2), values[kind, cell].T
            axes.hlines(where, lower, upper, color=colour, linewidth=1.4)
            handles += axes.plot(mean, where, marker, color=colour, ms=4)
        heading = [settings({name: value}) for name, value in labels.iloc[cell].items()]
        heading.append(f"{table['n'].iloc[cell * len(ticks)]:,} ratings")
        style.panel_title(axes, "\n".join(heading), 34, size=9)
    figure.supxlabel("share of ratings", fontsize=10)
    names, notes = ["replicates" for _ in kinds], binning_notes(spec, labels.columns)
    if spec.unit is not None:
        groups = plural(spec.groupings[spec.unit].name)
        names = [f"{kind} {groups}" for kind in kinds]
        notes = [" ".join(_KINDS[kind].format(groups) for kind in kinds), *notes]
    style.legend(figure, handles, ["observed", *names])
    warnings = warnings_of(source) if isinstance(source, Result) else []
    style.title(figure, *(line for line in table.attrs["caption"] if line != setting(spec)), *notes, *warnings)
    return figure
