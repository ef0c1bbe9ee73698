"""ArviZ's calibration, trace and rank plots, drawn on our own axes so that pyplot holds no figure."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayes_ordinal.checks.replicates import generator, given_earlier, unweighted
from bayes_ordinal.errors import unknown
from bayes_ordinal.plot import style
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.guards import require_fit, require_result
from bayes_ordinal.results.result import Result, tails

_REPLICATES = 1000
_MOST_RATINGS = 5000
_MOST_CUTS = 12
_MOST_PARAMETERS = 12


def _collection(data: xr.Dataset, grid: Sequence[Axes], **aesthetics: Any) -> Any:
    """ArviZ's handle on a figure, with one of our axes for each variable."""
    from arviz_plots import PlotCollection

    targets = xr.Dataset({name: ((), np.array(axes, object)) for name, axes in zip(data, grid, strict=True)})
    figure = xr.Dataset({"figure": ((), np.array(grid[0].figure, object))})
    return PlotCollection(
        data, xr.DataTree.from_dict({"/": figure, "plot": targets}), backend="matplotlib", **aesthetics
    )


def reliability(result: Result, *, prob: float = 0.95, seed: int = 0) -> style.Figure:
    """Calibration at each cut: how often a rating is at or below it, against the probability that the fit gave.

    Each probability is given that patient's earlier ratings. The curve is ArviZ's isotonic regression.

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
        plot_ppc_pava(tree, ci_prob=prob, plot_collection=_collection(seen, [axes]), visuals=visuals | {"title": False})
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        axes.set_title(style.text(f"{spec.levels[cut]} or lower"), fontsize=10)
    figure.supxlabel("predicted probability", fontsize=10)
    figure.supylabel("observed share", fontsize=10)
    style.legend(figure, [grid[0].lines[-1], grid[0].collections[0]], ["observed", f"{prob * 100:g}% of replicates"])
    given = "" if spec.unit is None else f", given the earlier ratings of each {spec.groupings[spec.unit].name}"
    sample = f" A random {len(rows):,} of {len(spec.y):,} ratings are shown." * (len(rows) < len(spec.y))
    meaning = f"A calibrated model's line stays mostly within the band.{sample}"
    style.title(figure, f"Calibration of the probabilities of {spec.outcome}{given}", meaning)
    return figure


def traces(fit: Fit, parameters: Sequence[str] | None = None) -> style.Figure:
    """Each parameter's draws by chain, and their ranks. By default, the twelve with the highest R-hat.

    >>> fit = bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain")).fit(seed=1, progress=False)
    >>> len(bo.plot.traces(fit, ["treatment[treatment]"]).axes)
    2
    """
    from arviz_plots import plot_rank, plot_trace

    require_fit(fit, "bo.plot.traces")
    names, chains = fit.spec.layout.names, len(fit.draws)
    chosen = np.sort(np.argsort(-fit.r_hat)[:_MOST_PARAMETERS]).tolist()
    if parameters is not None:
        wanted = [parameters] if isinstance(parameters, str) else list(parameters)
        for name in wanted or [""]:
            if name not in names:
                raise unknown("parameter", name, names)
        chosen = [names.index(name) for name in dict.fromkeys(wanted)]
    kinds = 2 if chains > 1 else 1  # ranks compare chains
    figure, grid = style.panels(kinds * len(chosen), columns=kinds, size=(8.4 / kinds, 1.45))
    samples = fit.idata["sample_stats"].to_dataset()[["diverging"]]
    draws = xr.Dataset({f"p{place}": (("chain", "draw"), fit.draws[..., place]) for place in chosen}, samples.coords)
    tree, colours = xr.DataTree.from_dict({"posterior": draws, "sample_stats": samples}), style.arm_colours(chains)
    by_chain = {"aes": {"color": ["chain"], "overlay": ["chain"]}, "color": colours}
    bare = {"title": False, "xlabel": False}
    visuals = bare | {"trace": {"width": 0.4, "alpha": 0.7}, "ticklabels": False}
    plot_trace(tree, plot_collection=_collection(draws, grid[::kinds], **by_chain), visuals=visuals)
    if chains > 1:
        visuals = bare | {"ecdf_lines": {"width": 1}, "remove_axis": False}
        ranks = _collection(draws, grid[1::2], **by_chain)
        # The band holds for independent draws, so the chains are thinned to about their effective size.
        kept = np.clip(np.nan_to_num(fit.ess_bulk[chosen]).min() / chains, 50, 250)
        stats = {"thin": {"factor": math.ceil(draws.sizes["draw"] / kept)}}
        plot_rank(tree, plot_collection=ranks, method="envelope", envelope_prob=0.99, visuals=visuals, stats=stats)
        grid[-1].set_xlabel("fractional rank")
    grid[-kinds].set_xlabel("draw")
    for place, axes in zip(chosen, grid[::kinds], strict=True):
        axes.set_title(style.text(f"{names[place]} (R-hat {fit.r_hat[place]:.3f})", 56), fontsize=9, loc="left")
    style.legend(figure, [Line2D([], [], color=colour) for colour in colours], range(1, chains + 1), "chain")
    some = f", for {len(chosen)} of {len(names)} parameters" * (len(chosen) < len(names))
    meaning = "Chains should overlap, and their ranks (ECDF less the uniform) stay within the 99% band. " * (chains > 1)
    style.title(figure, f"Draws by chain{some}", f"{meaning}Black ticks mark divergences: {fit.divergences:,}.")
    return figure
