"""Randomised quantile residuals (Dunn and Smyth), each given that group's earlier ratings."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special

from bayes_ordinal import limits
from bayes_ordinal.checks.predictive.cells import cells_of
from bayes_ordinal.checks.predictive.given_earlier import chances_given_earlier, earlier_ratings
from bayes_ordinal.checks.predictive.replicates import generator, rows_of_ratings, thinned
from bayes_ordinal.plot import style
from bayes_ordinal.plot.individuals import normal_band
from bayes_ordinal.plot.shares import arm_and_visit
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.result import Result
from bayes_ordinal.simulation.unweighted import unweighted

_SETS = 20
_MOST_CLASSES = 30
_MOST_DOTS = 2000


def quantile_residuals(result: Result, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """By rating: a residual that is independent and standard normal under the model, and the expected code."""
    spec, count = unweighted(result.spec), _SETS if result.has_draws else 1
    (parameters, known), chances = thinned(result, count), np.zeros((len(spec.y), len(spec.levels)))
    plan = result.plan.on(spec)
    for one in range(count):
        others = [None if u is None or place == spec.unit else u[[one]] for place, u in enumerate(known)]
        chances += chances_given_earlier(plan, parameters.take([one]), others) / count
    rows = np.arange(len(spec.y))
    # Stratified, so that the luck of the seed does not move all the residuals one way.
    uniform = (rng.permutation(rows) + rng.random(len(rows))) / len(rows)
    share = chances.cumsum(axis=1)[rows, spec.y] - uniform * chances[rows, spec.y]
    return special.ndtri(share.clip(1e-15, 1 - 1e-15)), chances @ np.arange(len(spec.levels))


def _by_class(axes: Axes, values: np.ndarray, place: np.ndarray, labels: list, rng: np.random.Generator) -> list:
    """Some of the residuals, and each class's mean with its 95% interval."""
    blue, orange = style.arm_colours(2)
    shown, sizes = rng.permutation(len(values))[:_MOST_DOTS], np.bincount(place)
    x, alpha = place[shown] + rng.uniform(-0.3, 0.3, len(shown)), float(np.clip(150 / len(shown), 0.12, 0.5))
    axes.plot(x, values[shown], ".", color=blue, alpha=alpha, ms=4, mew=0)
    axes.axhline(0, color=style.INK, linewidth=1)
    style.label_ticks(axes, labels)
    axes.set_ylabel("residual")
    means = np.bincount(place, values) / sizes
    return [axes.errorbar(range(len(sizes)), means, 1.96 / np.sqrt(sizes), fmt="s", color=orange, ms=4)]


def residuals(result: Result, *, by: Any = None, seed: int = 0) -> style.Figure:
    """Randomised quantile residuals against the normal, the fitted rating, and the predictors.

    Each is given that group's earlier ratings, so under a correct model they are independent and standard normal,
    with dropout too. `by` gives one panel of cells in place of the predictors' own, as in `bo.predictive_check`.

    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> len(bo.plot.residuals(result, by=["treatment", "visit"]).axes)
    3
    """
    require_result(result, "bo.plot.residuals")
    spec, rng = result.spec, generator(seed)
    ids = {name for group in spec.groupings for name in group.columns}
    names = [name for name in dict.fromkeys([*arm_and_visit(spec), *spec.encoder.predictors]) if name not in ids]
    splits = [cells_of(spec, key) for key in (names[:7] if by is None else [by])]
    if by is not None:
        limits.at_most(len(splits[0].labels), _MOST_CLASSES, "cells", "Name fewer columns in by=.")
    splits = [cells for cells in splits if len(cells.labels) <= _MOST_CLASSES and cells.labels.shape[1]]
    (values, expected), rows = quantile_residuals(result, rng), rows_of_ratings(spec)
    classes = [[", ".join(map(str, row)) for row in cells.labels.itertuples(index=False)] for cells in splits]
    longest = max((len(label) for labels in classes for label in labels), default=0)
    most = max(map(len, classes), default=0)
    size = (float(np.clip(0.4 * most, 3.2, 6)), 2.7 + 0.025 * min(longest, 48))
    figure, grid = style.panels(2 + len(splits), columns=2 if len(splits) == 2 or most > 10 else 3, size=size)
    ranks, *handles = normal_band(grid[0], len(values))
    handles += grid[0].plot(handles[0].get_xdata(), np.sort(values)[ranks], "o", color=style.arm_colours(1)[0], ms=3)
    grid[0].set_ylabel("sorted residual")
    fifth = pd.factorize(np.searchsorted(np.quantile(expected, [0.2, 0.4, 0.6, 0.8]), expected), sort=True)[0]
    means = np.bincount(fifth, expected) / np.bincount(fifth) + 1
    handles += _by_class(grid[1], values, fifth, [f"{mean:.1f}" for mean in means], rng)
    grid[1].set_xlabel(f"expected category, from 1 to {len(spec.levels)}")
    for axes, cells, labels in zip(grid[2:], splits, classes, strict=True):
        _by_class(axes, values, cells.place[rows], labels, rng)
        axes.set_xlabel(style.text(", ".join(cells.labels.columns), 36))
    style.legend(figure, handles, ["standard normal", "95% of normal samples", "residual", "mean, with 95% interval"])
    given = "" if spec.unit is None else f", each given {earlier_ratings(spec)}"
    meaning = "Under a correct model they are standard normal everywhere. Above 0, ratings were higher than predicted."
    style.title(figure, f"Randomised quantile residuals of {spec.outcome}{given}", meaning)
    return figure
