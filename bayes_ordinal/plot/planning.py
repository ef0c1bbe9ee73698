"""Power against the size of a trial, and the ranks of a calibration."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.simulation.calibration.calibrate import Calibration

from . import style


def power(tables: Any, *, goal: float | None = 0.8) -> style.Figure:
    """Power against the number of groups, with Monte Carlo intervals and a line at the `goal`.

    :param tables: a table from `bo.power`, or a dict of them by the name of a scenario.

    >>> truth = {"low|high": 0, "treatment[treatment]": 1}
    >>> table = bo.power("y ~ treatment", bo.parallel_trial(2, [0]), truth, levels=["low", "high"], groups=[40, 80],
    ...                  trials=20, seed=1)
    >>> bo.plot.power(table).axes[0].get_ylabel()
    'Power'
    """
    named = tables if isinstance(tables, dict) else {"": tables}
    if not named or not all(isinstance(t, pd.DataFrame) and "measure" in t.attrs for t in named.values()):
        raise InputError("plot.power takes a table from bo.power, or a dict of them such as {'no dropout': table}.")
    if not (goal is None or (isinstance(goal, float) and 0 < goal < 1)):
        raise InputError(f"goal= is a power between 0 and 1, such as 0.8, or None; got {goal!r}.")

    def stated(key: str) -> list[str]:
        return list(dict.fromkeys(table.attrs[key] for table in named.values()))

    figure, (axes,) = style.panels(size=(5.6, 3.2))
    handles, looks = [], zip(style.arm_colours(len(named)), style.arm_markers(len(named)), strict=True)
    for table, (colour, marker) in zip(named.values(), looks, strict=True):
        rows = table.sort_values("groups")
        reach = [rows["estimate"] - rows["lower"], rows["upper"] - rows["estimate"]]
        handles.append(axes.errorbar(rows["groups"], rows["estimate"], reach, color=colour, marker=marker, capsize=3))
    if goal is not None:
        axes.axhline(goal, color=style.GREY, linestyle="--", linewidth=1, zorder=0)
    axes.set(xlabel=style.text(" or ".join(stated("counted")), 70), ylabel=" or ".join(stated("measure")))
    axes.set_ylim(0, 1.02)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if isinstance(tables, dict):
        style.legend(figure, [bars.lines[0] for bars in handles], named)
    failed = sum(table["failed"].sum() for table in named.values())
    note = "Bars are 95% Monte Carlo intervals."
    if failed:
        note += f" Failed fits ({failed:,}) count as non-rejections."
    style.title(figure, *stated("effect"), note)
    return figure


def ranks(calibration: Calibration, quantities: list[str] | None = None) -> style.Figure:
    """ArviZ's rank plots: how far each quantity's ranks stray from uniform. A failing one is marked in orange.

    :param quantities: names from `calibration.table`. By default all, or the 60 with the least p-values.

    >>> model = bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain"))
    >>> len(bo.plot.ranks(bo.calibrate(model, trials=20, seed=1), ["log-likelihood"]).axes)
    1
    """
    from arviz_plots import PlotCollection, plot_ecdf_pit

    if not isinstance(calibration, Calibration) or calibration.ranks.empty:
        raise InputError("plot.ranks takes the result of bo.calibrate, with at least one trial that was fitted.")
    p = calibration.p
    if quantities is None:
        quantities = list(p.index[p.rank(method="first") <= style.MOST_PANELS])
    names = [quantities] if isinstance(quantities, str) else list(quantities)
    for name in names or [""]:
        if name not in p.index:
            raise unknown("quantity", name, p.index)
    figure, grid = style.panels(len(names), size=(2.6, 1.9), sharex=True)
    data = xr.Dataset({f"q{at}": ("trial", calibration.pit[name].to_numpy()) for at, name in enumerate(names)})
    targets = xr.Dataset({key: ((), np.array(axes, object)) for key, axes in zip(data, grid, strict=True)})
    canvas = xr.DataTree.from_dict({"/": xr.Dataset({"figure": ((), np.array(figure, object))}), "plot": targets})
    fine, suspect = style.arm_colours(2)
    visuals = dict.fromkeys(["p_value_text", "title", "xlabel"], False) | {
        "ecdf_lines": {"color": fine},
        "suspicious_points": {"color": suspect, "marker": "."},
    }
    plot_ecdf_pit(
        xr.DataTree.from_dict({"prior_sbc": data}), sample_dims="trial", envelope_prob=1 - calibration.level,
        plot_collection=PlotCollection(data, canvas, backend="matplotlib"), visuals=visuals,
    )  # fmt: skip
    for axes, name in zip(grid, names, strict=True):
        axes.set_title(f"{style.text(name, 36)}\np = {p[name]:.2g}", fontsize=9)
    figure.supxlabel("Rank of the true value among the posterior draws, as a share", fontsize=10)
    figure.supylabel("ECDF less uniform", fontsize=10)
    style.title(figure, calibration.formula, calibration.verdict)
    return figure
