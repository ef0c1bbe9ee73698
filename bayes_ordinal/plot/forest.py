"""The engines' coefficients beside each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.estimands.side_by_side import side_by_side
from bayes_ordinal.plot import style
from bayes_ordinal.results.table import Table

_TARGETS = {"conditional": "conditional", "population": "population-averaged"}


def _chosen(table: Table, parameters: str | Sequence[str] | None) -> list[str]:
    known = list(table["parameter"].unique())
    names = known if parameters is None else list(dict.fromkeys(np.atleast_1d(parameters).tolist()))
    for name in names:
        if name not in known:
            raise unknown("coefficient", name, known)
    if not names:
        raise InputError("There is no coefficient to draw. Name at least one in parameters=.")
    return names


def forest(*results: Any, parameters: str | Sequence[str] | None = None, prob: float = 0.95) -> style.Figure:
    """A panel for each coefficient, with an interval for each engine and target.

    It takes results, or the table that `side_by_side` made of them, which keeps its own `prob`.

    :param parameters: the coefficients to draw; by default, all.

    >>> model = bo.Model("rating ~ temp + contact + (1 | judge)", bo.datasets.load("wine"))
    >>> [axes.get_title() for axes in bo.plot.forest(bo.wald(model), bo.gee(model)).axes]
    ['temp[warm]', 'contact[yes]']
    """
    ready = len(results) == 1 and isinstance(results[0], Table) and {"parameter", "engine"} <= set(results[0])
    table = results[0] if ready else side_by_side(*results, prob=prob)
    names = _chosen(table, parameters)
    lines = list(table[["engine", "target"]].drop_duplicates().itertuples(index=False, name=None))
    looks = dict(zip(_TARGETS, zip(style.arm_colours(2), style.arm_markers(2), strict=True), strict=True))
    figure, grid = style.panels(len(names), columns=3, size=(3.0, 0.7 + 0.3 * len(lines)), sharey=True)
    for axes, name in zip(grid, names, strict=True):
        rows = table[table["parameter"] == name]
        axes.axvline(0, color=style.GREY, linewidth=1)
        for row in rows.itertuples():
            place, (colour, marker) = lines.index((row.engine, row.target)), looks[row.target]
            if np.isfinite([row.lower, row.upper]).all():
                axes.hlines(place, row.lower, row.upper, color=colour)
                axes.plot(row.estimate, place, marker, color=colour)
            else:
                where = axes.get_yaxis_transform()
                axes.text(0.5, place, "no interval", transform=where, ha="center", va="center", fontsize=9)
        style.panel_title(axes, name, 32)
        axes.set_xlabel(style.text(" or ".join(rows["scale"].unique()), 36), fontsize=9)
    grid[0].set_yticks(range(len(lines)), [f"{engine}, {_TARGETS[target]}" for engine, target in lines])
    grid[0].set_ylim(len(lines) - 0.4, -0.6)
    style.title(figure, *table.attrs.get("caption", []))
    return figure
