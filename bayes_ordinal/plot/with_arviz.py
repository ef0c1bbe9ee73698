"""ArviZ's calibration plot, drawn on our own axes so that pyplot holds no figure."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayes_ordinal.checks.predictive.given_earlier import earlier_ratings
from bayes_ordinal.checks.predictive.replicates import generator, given_earlier
from bayes_ordinal.plot import style
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.result import Result, tails
from bayes_ordinal.simulation.unweighted import unweighted

_REPLICATES = 1000
_MOST_RATINGS = 5000
_MOST_CUTS = 12


def _collection(data: xr.Dataset, axes: Axes) -> Any:
    """ArviZ's handle on a figure, with our axes as the place to draw."""
    from arviz_plots import PlotCollection

    targets = xr.Dataset({name: ((), np.array(axes, object)) for name in data})
    figure = xr.Dataset({"figure": ((), np.array(axes.figure, object))})
    return PlotCollection(data, xr.DataTree.from_dict({"/": figure, "plot": targets}), backend="matplotlib")


def reliability(result: Result, *, prob: float = 0.95, seed: int = 0) -> style.Figure:
    """Calibration at each cut: how often a rating is at or below it, against the probability that the fit gave.

    Each probability is given that group's earlier ratings. The curve is ArviZ's isotonic regression.

    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> [axes.get_title() for axes in bo.plot.reliability(result).axes]
    ['none or lower', 'mild or lower', 'moderate or lower']
    """
    from arviz_plots import plot_ppc_pava

    require_result(result, "bo.plot.reliability")
    spec, rng = unweighted(result.spec), generator(seed)
    tails(prob)
    rows = rng.permutation(len(spec.y))[:_MOST_RATINGS]
    ratings = np.concatenate([chunk[:, rows].astype(np.int8) for chunk in given_earlier(result, _REPLICATES, rng)])
    cuts = np.unique(np.linspace(0, len(spec.levels) - 2, _MOST_CUTS).round().astype(int))
    figure, grid = style.panels(
        len(cuts), columns=5 if len(cuts) in (5, 10) else 4, size=(2.4, 2.6), sharex=True, sharey=True
    )
    (blue,) = style.arm_colours(1)
    visuals = {"lines": {"color": style.INK}, "credible_interval": {"color": blue}, "xlabel": False, "ylabel": False}
    for cut, axes in zip(cuts, grid, strict=True):
        replicated = xr.Dataset({"low": (("chain", "draw", "row"), (ratings[None] <= cut).astype(np.int8))})
        seen = xr.Dataset({"low": ("row", (spec.y[rows] <= cut).astype(np.int8))})
        tree = xr.DataTree.from_dict({"posterior_predictive": replicated, "observed_data": seen})
        plot_ppc_pava(tree, ci_prob=prob, plot_collection=_collection(seen, axes), visuals=visuals | {"title": False})
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        style.panel_title(axes, f"{spec.levels[cut]} or lower")
    figure.supxlabel("predicted probability", fontsize=10)
    figure.supylabel("observed share", fontsize=10)
    style.legend(figure, [grid[0].lines[-1], grid[0].collections[0]], ["observed", f"{prob * 100:g}% of replicates"])
    given = "" if spec.unit is None else f", given {earlier_ratings(spec)}"
    sample = f" A random {len(rows):,} of {len(spec.y):,} ratings are shown." if len(rows) < len(spec.y) else ""
    meaning = f"A calibrated model's line stays mostly within the band.{sample}"
    style.title(figure, f"Calibration of the probabilities of {spec.outcome}{given}", meaning)
    return figure
