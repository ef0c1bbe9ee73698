"""Each chain's draws, and their ranks among all chains."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy import special, stats

from bayes_ordinal.errors import unknown
from bayes_ordinal.plot import style
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.guards import require_fit

_MOST_PARAMETERS = 12
_COVERAGE, _SIMULATIONS = 0.99, 1000


@lru_cache(8)
def _band(chains: int, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Limits on a chain's count among the lowest `chains`, 2 `chains`, ... of all draws (Säilynoja et al., 2022).

    All chains keep them at once in 99% of well-mixed runs. Each count is hypergeometric, and shuffles show how far into
    its tails the most extreme count of a run goes. ArviZ's band takes seconds for each parameter.
    """
    lowest, count = chains * np.arange(1, draws + 1)[:, None], np.arange(draws + 1)
    # As two binomials given their sum, which takes a hundredth of the time of stats.hypergeom.
    own, others = (stats.binom.logpmf(k, n, 0.5) for k, n in [(count, draws), (lowest - count, (chains - 1) * draws)])
    chances = special.softmax(own + others, axis=1)
    tail = np.minimum(chances.cumsum(axis=1), chances[:, ::-1].cumsum(axis=1)[:, ::-1])
    owners = np.tile(np.arange(chains, dtype=np.uint8), (_SIMULATIONS, draws))
    owners = np.random.default_rng(0).permuted(owners, axis=1)
    held, least, runs = np.zeros((_SIMULATIONS, chains), int), np.ones(_SIMULATIONS), np.arange(_SIMULATIONS)[:, None]
    for step, newcomers in enumerate(np.split(owners, draws, axis=1)):
        np.add.at(held, (runs, newcomers), 1)
        least = np.minimum(least, tail[step, held].min(axis=1))
    inside = tail >= np.quantile(least, 1 - _COVERAGE, method="lower")
    return inside.argmax(axis=1), draws - inside[:, ::-1].argmax(axis=1)


def _ranks(axes: Axes, values: np.ndarray, colours: list[str]) -> None:
    """Each chain's ECDF of ranks less the uniform's, over the band. `values` are by chain and draw."""
    chains, draws = values.shape
    owners, uniform = values.ravel().argsort(kind="stable") // draws, np.linspace(0, 1, draws + 1)

    def excess(counts: np.ndarray) -> np.ndarray:
        return np.append(0, counts) / draws - uniform

    lower, upper = _band(chains, draws)
    axes.fill_between(uniform, excess(lower), excess(upper), color="#e4e4e4", linewidth=0)
    for chain, colour in enumerate(colours):
        counts = (owners == chain).cumsum()[chains - 1 :: chains]
        axes.step(uniform, excess(counts), where="post", color=colour, linewidth=1)


def traces(fit: Fit, parameters: Sequence[str] | None = None) -> style.Figure:
    """Each parameter's draws by chain, and their ranks. By default, the twelve with the highest R-hat.

    >>> fit = bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain")).fit(seed=1, progress=False)
    >>> len(bo.plot.traces(fit, ["treatment[treatment]"]).axes)
    2
    """
    require_fit(fit, "bo.plot.traces")
    names, (chains, draws, _) = fit.spec.layout.names, fit.draws.shape
    chosen = np.sort(np.argsort(-fit.r_hat)[:_MOST_PARAMETERS]).tolist()
    if parameters is not None:
        wanted = [parameters] if isinstance(parameters, str) else list(parameters)
        for name in wanted or [""]:
            if name not in names:
                raise unknown("parameter", name, names)
        chosen = [names.index(name) for name in dict.fromkeys(wanted)]
    kinds = 2 if chains > 1 else 1  # ranks compare chains
    figure, grid = style.panels(kinds * len(chosen), columns=kinds, size=(8.4 / kinds, 1.45))
    colours, diverged = style.arm_colours(chains), fit.idata["sample_stats"]["diverging"].values.nonzero()[1]
    for place, axes in zip(chosen, grid[::kinds], strict=True):
        for values, colour in zip(fit.draws[..., place], colours, strict=True):
            axes.plot(values, color=colour, linewidth=0.4, alpha=0.7)
        axes.scatter(diverged, np.full(len(diverged), fit.draws[..., place].min()), c="black", marker="|", zorder=3)
        axes.set_title(style.text(f"{names[place]} (R-hat {fit.r_hat[place]:.3f})", 56), fontsize=9, loc="left")
    if chains > 1:
        # The band holds for independent draws, so the chains are thinned to about their effective size.
        step = math.ceil(draws / np.clip(np.nan_to_num(fit.ess_bulk[chosen]).min() / chains, 50, 250))
        for place, axes in zip(chosen, grid[1::2], strict=True):
            _ranks(axes, fit.draws[:, ::step, place], colours)
        grid[-1].set_xlabel("fractional rank")
    grid[-kinds].set_xlabel("draw")
    style.legend(figure, [Line2D([], [], color=colour) for colour in colours], range(1, chains + 1), "chain")
    some = f", for {len(chosen)} of {len(names)} parameters" if len(chosen) < len(names) else ""
    meaning = (
        "Chains should overlap, and their ranks (ECDF less the uniform) stay within the 99% band. "
        if chains > 1
        else ""
    )
    style.title(figure, f"Draws by chain{some}", f"{meaning}Black ticks mark divergences: {fit.divergences:,}.")
    return figure
