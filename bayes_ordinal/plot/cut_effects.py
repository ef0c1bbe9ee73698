"""Whether one coefficient serves all cuts, as a picture."""

from collections.abc import Sequence

import numpy as np

from bayes_ordinal.checks.predictive import (
    REPLICATORS,
    fair_kind,
    generator,
    rows_of_ratings,
)
from bayes_ordinal.checks.replicates import unweighted
from bayes_ordinal.effects.targets import require_result
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.plot import style
from bayes_ordinal.plot.shares import level_panels
from bayes_ordinal.results.result import Result, tails
from bayes_ordinal.spec.spec import Spec

_REPLICATES = 400


def _cut_effects(y: np.ndarray, high: np.ndarray, spec: Spec) -> tuple[np.ndarray, np.ndarray]:
    """By column and cut: how far the link of P(Y <= k) lies lower where `high`, and that figure's precision."""
    levels = len(spec.levels)
    upper = np.array([np.bincount(y[rows], minlength=levels) for rows in high])
    below = np.array([np.bincount(y, minlength=levels) - upper, upper]).cumsum(axis=-1)
    share = (below[..., :-1] + 0.5) / (below[..., -1:] + 1)
    value = spec.link.quantile(share)
    variance = share * (1 - share) / below[..., -1:] / spec.link.pdf(value) ** 2
    return value[0] - value[1], 1 / variance.sum(axis=0)


def per_cut(result: Result, terms: Sequence[str] | None = None, *, prob: float = 0.95, seed: int = 0) -> style.Figure:
    """Each term's observed effect at every cut, against the shapes that the model's replicates take.

    The effects are unadjusted and population-averaged, so they bend a little even under proportional odds. A number
    is split at its mean. By default, `terms` is the first twelve coefficients.

    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> len(bo.plot.per_cut(result, ["treatment[treatment]"]).axes)
    1
    """
    require_result(result, "bo.plot.per_cut")
    spec, quantiles = result.spec, tails(prob)
    parts = (spec.design.x, "beta", "term"), (spec.design.nominal, "nominal", "nominal_term")
    columns = {
        name: matrix[:, place]
        for matrix, variable, dimension in parts
        if matrix is not None
        for place, name in enumerate(spec.layout.variables[variable].coords[dimension])
    }
    terms = list(columns)[:12] if terms is None else [terms] if isinstance(terms, str) else list(terms)
    if not terms or len(spec.levels) < 3:
        raise InputError("Effects by cut need a predictor and at least three levels. Use bo.plot.predictive instead.")
    for name in terms:
        if name not in columns:
            raise unknown("coefficient", name, columns)
    figure, grid = level_panels(len(terms), [f"higher than {level}" for level in spec.levels[:-1]], 4)
    rows = rows_of_ratings(spec)
    high = np.array([columns[name][rows] > columns[name][rows].mean() for name in terms])
    seen, precision = _cut_effects(unweighted(spec).y, high, spec)
    chunks = REPLICATORS[fair_kind(spec)](result, _REPLICATES, generator(seed))
    replicated = np.array([_cut_effects(y, high, spec)[0] for chunk in chunks for y in chunk])
    # Only the shape is in question, so each replicate is moved to the data's average over the cuts.
    replicated += ((seen - replicated) * precision).sum(axis=-1, keepdims=True) / precision.sum(axis=-1, keepdims=True)
    y, (blue,) = np.arange(seen.shape[1]), style.arm_colours(1)
    for place, (name, axes) in enumerate(zip(terms, grid, strict=True)):
        band = axes.fill_betweenx(y, *np.quantile(replicated[:, place], quantiles, axis=0), color=blue, alpha=0.2, lw=0)
        axes.axvline(0, color=style.GREY, linewidth=0.8)
        axes.locator_params(axis="x", nbins=4)
        lines = axes.plot(seen[place], y, "o-", color=style.INK, ms=4.5)
        split = ", above its mean" * (len(np.unique(columns[name])) > 2)
        axes.set_title(style.text(f"{name}{split}", 32), fontsize=9)
    figure.supxlabel("log odds ratio" if spec.link.name == "logit" else f"{spec.link.name} difference", fontsize=10)
    style.legend(figure, [*lines, band], ["observed", f"{prob * 100:g}% of replicates, moved to the same average"])
    meaning = (
        "Unadjusted and population-averaged, against all other rows. A line that leaves its band suggests nominal=."
    )
    style.title(figure, f"Effects on {spec.outcome} at each cut", meaning)
    return figure
