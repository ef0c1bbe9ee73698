"""How the population odds ratio moves towards 1 as patients differ more."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_ordinal.errors import InputError
from bayes_ordinal.estimands.targets import require_group_effects
from bayes_ordinal.plot import style
from bayes_ordinal.plot.scenario import Arm, Scenario, Scene, scene_of
from bayes_ordinal.results.result import Result


def _odds(scene: Scene, arm: Arm, sd: float) -> np.ndarray:
    """Of a rating above each cut. Each side is summed from its own end, so a rare one keeps its digits."""
    chances = scene.chances(arm, sd)
    return chances[:0:-1].cumsum()[::-1] / chances[:-1].cumsum()


def attenuation(
    source: Result | Scenario, variable: str | None = None, *, at: Mapping[str, Any] | None = None
) -> style.Figure:
    """The population odds ratio at each cut, against the sd of the patient effect, with all else held fixed.

    At an sd of 0 it is the conditional odds ratio at u = 0. Each value of `variable` is compared with the first, and
    other predictors stand as in `latent`.

    >>> figure = bo.plot.attenuation(bo.plot.Scenario([-1, 1], effect=0.8, sd=2))
    >>> float(figure.axes[0].lines[0].get_ydata()[0].round(3))
    2.226
    """
    if isinstance(source, Result):
        require_group_effects(source, "picture of the group effects' sd")
    scene = scene_of(source, "bo.plot.attenuation", variable, at)
    reference, *others = scene.arms
    if not others:
        raise InputError("An odds ratio compares two values of a predictor. Name one, or list two values in at=.")
    sds = np.linspace(0, max(4.0, 1.5 * max(arm.sd for arm in scene.arms)), 61)
    colours = style.category_colours(len(scene.levels))[1:]
    figure, grid = style.panels(len(others), columns=3, size=(3.6, 3.0), sharex=True, sharey=True)
    for arm, axes in zip(others, grid, strict=True):
        with np.errstate(all="ignore"):
            ratios = np.array([_odds(scene, arm, sd) / _odds(scene, reference, sd) for sd in sds])
        axes.set_prop_cycle(color=colours)
        lines = axes.plot(sds, ratios, linewidth=1.6)
        lines += axes.plot(np.zeros(len(colours)), ratios[0], "o", color=style.INK, ms=4, clip_on=False, zorder=3)
        lines.append(axes.axvline(reference.sd, color=style.INK, linestyle=":"))
        if not np.isclose(arm.sd, reference.sd):
            axes.axvline(arm.sd, color=style.INK, linestyle=":")
        axes.axhline(1, color=style.GREY, linewidth=0.8)
        axes.set_title(
            style.text(f"{arm.label} against {reference.label}", 64 if len(others) == 1 else 40), fontsize=10
        )
        axes.set(xlim=(0, sds[-1]), xlabel="sd of the group effect")
    grid[0].set_ylabel("population odds ratio")
    labels = [f"above {low}" for low in scene.levels[:-1]]
    marked = "the given sd" if isinstance(source, Scenario) else "the fitted sd"
    style.legend(figure, lines, [*labels, "conditional, at u = 0", marked], f"odds of {scene.outcome}")
    style.title(figure, "The population-averaged odds ratio against the sd", scene.source)
    return figure
