"""The latent distribution of each arm, cut into ratings by the thresholds."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.patches import Patch

from bayes_ordinal.errors import InputError
from bayes_ordinal.estimands.averaging.curves import category_probabilities
from bayes_ordinal.estimands.targets import choose_target
from bayes_ordinal.model.links import Link
from bayes_ordinal.plot import style
from bayes_ordinal.plot.scenario import Arm, Scenario, scene_of
from bayes_ordinal.results.result import Result

_POINTS = 400


def _density(link: Link, arm: Arm, x: np.ndarray) -> np.ndarray:
    """The slope of P(latent <= x), which is the lower category's probability if x were the only threshold."""
    step = 0.01 * np.hypot(arm.spread, arm.sd)
    below, above = (
        category_probabilities([0], (arm.eta - x - move) / arm.spread, link=link.name, sd=arm.sd / arm.spread)[..., 0]
        for move in (-step, step)
    )
    return (above - below) / (2 * step)


def latent(
    source: Result | Scenario,
    variable: str | None = None,
    *,
    target: str | None = None,
    u: float = 0,
    at: Mapping[str, Any] | None = None,
) -> style.Figure:
    """The latent score's density for each value of `variable`. The area between two thresholds is a probability.

    The `"conditional"` density is one patient's, at `u`; the `"population"` one is wider by the patient effects.
    Other predictors stand at their values in `at`, or else at the last visit, the reference level or the mean.

    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> figure = bo.plot.latent(result, "treatment", target="conditional")
    >>> [axes.get_title(loc="left") for axes in figure.axes]
    ['treatment = control', 'treatment = treatment']
    """
    if target not in ("conditional", "population"):
        raise InputError(
            "Choose target='conditional' for one group's latent distribution at u, or target='population' for that "
            f"of everyone together; got {target!r}."
        )
    scene = scene_of(source, "bo.plot.latent", variable, at, target=target)
    if not (isinstance(u, Real) and np.isfinite(u)) or (u and target == "population"):
        raise InputError(f"u= is one number, and goes with target='conditional' only; got {u!r}.")
    if isinstance(source, Result):
        choose_target(source, "bo.plot.latent", target, u)
    arms = [arm._replace(eta=arm.eta + u, sd=0) if target == "conditional" else arm for arm in scene.arms]
    tails = scene.link.quantile(np.array([0.004, 0.996]))
    ends = [arm.eta + np.sign(tails) * np.hypot(tails * arm.spread, 2.7 * arm.sd) for arm in arms]
    reach = np.concatenate([*ends, *(arm.thresholds + side for arm in arms for side in (-0.5, 0.5))])
    low, high = reach.min(), reach.max()
    colours = style.category_colours(len(scene.levels))
    figure, grid = style.panels(len(arms), columns=1, size=(6.4, 1.7), sharex=True, sharey=True)
    for arm, axes in zip(arms, grid, strict=True):
        x = np.union1d(np.linspace(low, high, _POINTS), arm.thresholds)
        density, edges = _density(scene.link, arm, x), [low, *arm.thresholds, high]
        axes.plot(x, density, color=style.INK, linewidth=1)
        for left, right, colour, chance in zip(edges, edges[1:], colours, scene.chances(arm, arm.sd), strict=False):
            axes.fill_between(x, density, where=(left <= x) & (x <= right), color=colour, linewidth=0)
            if right - left > 0.045 * (high - low):
                middle = ((left + right) / 2, 0.99)
                axes.annotate(
                    f"{chance:.0%}", middle, xycoords=("data", "axes fraction"), ha="center", va="top", fontsize=8
                )
        axes.axvline(arm.eta, ymax=0.88, color=style.INK, linestyle=":", linewidth=1.2)
        axes.vlines(arm.thresholds, 0, 1, transform=axes.get_xaxis_transform(), colors=style.GREY, linewidth=0.8)
        axes.set_title(style.text(arm.label, 80), loc="left", fontsize=10)
        axes.set_ylabel("density")
    grid[-1].set(xlim=(low, high), ylim=(0, 1.15 * grid[-1].get_ylim()[1]))
    grid[-1].set_xlabel("latent score; solid lines are the thresholds, and the dotted one is eta")
    style.legend(figure, [Patch(color=colour) for colour in colours], scene.levels, scene.outcome)
    meaning = f"conditional on u = {u:g}" if target == "conditional" else "population-averaged"
    style.title(figure, f"Latent distribution of {scene.outcome}, {meaning}", scene.source)
    return figure
