"""Each patient's curve, under the curve at u = 0 and the population's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy import special

from bayes_ordinal.data.levels import match_levels
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.estimands.averaging.curves import category_probabilities
from bayes_ordinal.estimands.population.cells import stated_in, values_of
from bayes_ordinal.estimands.population.reference import reference_population
from bayes_ordinal.estimands.probabilities import probabilities
from bayes_ordinal.estimands.targets import id_columns, require_group_effects
from bayes_ordinal.plot import style
from bayes_ordinal.plot.axis import default_columns, free_columns, held_values, is_ordered, place, provenance, settings
from bayes_ordinal.plot.individuals import subject_term
from bayes_ordinal.plot.scenario import Scenario, scene_of
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.result import Result

_MOST_PATIENTS = 200
_QUANTILES = 25
_POINTS = 41


def _cut(levels: Sequence, above: Any) -> int:
    """The place of the cut just above a level; by default the middle one."""
    if above is None:
        return (len(levels) - 2) // 2
    cut = int(match_levels([above], levels[:-1])[0])
    if cut < 0:
        raise unknown("cut above the level", above, levels[:-1])
    return cut


def _draw(
    axes: Axes, x: np.ndarray, own: np.ndarray, typical: np.ndarray, population: np.ndarray, *, joined: bool = True
) -> list:
    """Draw curves of P(Y <= k), each group's `own` in rows, as P(Y > k). Return a line of each kind."""
    blue, orange = style.arm_colours(2)
    faint: dict[str, Any] = {"color": style.GREY, "linewidth": 0.7, "alpha": 0.6}
    dashed: dict[str, Any] = {"linestyle": "--"}
    solid: dict[str, Any] = {}
    if not joined:
        faint |= {"linestyle": "", "marker": "_"}
        dashed, solid = {"linestyle": "", "marker": "s"}, {"linestyle": "", "marker": "o"}
    axes.plot(x, 1 - own.T, **faint)
    lines = [Line2D([], [], **faint)]
    lines += axes.plot(x, 1 - typical, color=orange, linewidth=2.4, zorder=3, **dashed)
    lines += axes.plot(x, 1 - population, color=blue, linewidth=2.4, **solid)
    axes.set_ylim(-0.01, 1.01)
    return lines


def _finish(figure: style.Figure, lines: list, patients: str, event: str, source: str) -> style.Figure:
    figure.axes[0].set_ylabel("probability")
    style.legend(figure, lines, [patients, "conditional on u = 0", "population-averaged"])
    style.title(figure, f"Probability of {event}", source)
    return figure


def _from_numbers(scenario: Scenario, above: Any) -> style.Figure:
    scene = scene_of(scenario, "bo.plot.curves")
    cut = _cut(scene.levels, above)
    threshold, reach = scene.arms[0].thresholds[cut], 2.5 * np.sqrt(scene.link.variance + scenario.sd**2)
    marks = [0, scenario.effect]
    eta = np.linspace(min(threshold - reach, *marks), max(threshold + reach, *marks), 121)
    effects = scenario.sd * special.ndtri((np.arange(_QUANTILES) + 0.5) / _QUANTILES)

    def below(eta: np.ndarray, sd: float = 0) -> np.ndarray:
        return category_probabilities([threshold], eta, link=scenario.link, sd=sd)[..., 0]

    figure, (axes,) = style.panels(size=(5.6, 3.0))
    lines = _draw(axes, eta, below(eta + effects[:, None]), below(eta), below(eta, scenario.sd))
    axes.vlines(marks, 0, 1, colors=style.INK, linestyles=":", linewidth=1)
    axes.set_xlabel("x'beta; the dotted lines are the arms x = 0 and x = 1")
    patients = f"patients at {_QUANTILES} quantiles of u"
    return _finish(figure, lines, patients, f"a rating above {scene.levels[cut]}", scene.source)


def _from_result(result: Result, x: str | None, by: str | None, at: Mapping[str, Any], above: Any) -> style.Figure:
    require_result(result, "bo.plot.curves")
    require_group_effects(result, "curve for each group")
    spec, unit = result.spec, subject_term(result.spec)
    group, cut, defaults = spec.groupings[unit], _cut(spec.levels, above), default_columns(spec)
    x = x or next(reversed(free_columns(spec)[:1] + defaults), None)
    if x is None:
        raise InputError("A curve needs a predictor to run along, and this model has none. Add one, such as the visit.")
    by = by or next((name for name in defaults if name != x and name not in at), None)
    values = held_values(spec, x)
    if x in at:
        values = list(dict.fromkeys(values_of(spec, x, at[x])))
    elif len(values) > _POINTS and x not in (spec.study.occasion, *spec.references):
        values = list(np.linspace(values[0], values[-1], _POINTS))
    held = {name: value for name, value in at.items() if name != x}
    if any(map(pd.api.types.is_list_like, held.values())) or not isinstance(by, str | None) or by in (x, *at):
        raise InputError(f"The curves run along {x!r}. Name one other column in by=, and give at= one value a column.")

    panels = [by] if by else []
    # A predictor that changes within subjects, as a crossover's treatment does, is set for everyone in its panel.
    is_set = by in spec.encoder.predictors and by not in spec.study.timed and spec.study.varies(by)
    set_panels = {by: held_values(spec, by)} if by and is_set else {}

    def below(target: str, rows: pd.DataFrame | None, ids: Sequence[str], along: dict) -> pd.DataFrame:
        """A row for each curve, indexed first by its panel, and a column for each x, which `along` may set."""
        stated, curve = set_panels | along | held, list(dict.fromkeys([*panels, *ids]))
        split = [name for name in [*curve, x] if name not in stated]
        table = probabilities(result, rows, target=target, by=split, at=stated, cumulative=True)
        table, shown = table[table["cut"] == spec.layout.cuts[cut]], table.attrs["cells"]
        columns = dict(zip([*split, *stated], shown, strict=True))
        keys = [table[columns[name]] for name in [*curve, x]]
        return pd.Series(table["estimate"].to_numpy(), keys if by else [np.zeros(len(table)), *keys]).unstack()

    typical, population = (below(target, None, (), {x: values}) for target in ("conditional", "population"))
    shown = np.random.default_rng(0).permutation(len(group.labels))[:_MOST_PATIENTS]
    rows, along = spec.data, {x: values}
    if spec.study.is_followed and spec.study.occasion not in held:
        is_visit = x == spec.study.occasion
        rows = reference_population(spec, panels, id_columns(spec), values if is_visit else None).frame
        along = {} if is_visit else along
    own = below("group", rows[np.isin(group.codes(rows), shown)], group.columns, along).reindex(columns=typical.columns)
    figure, grid = style.panels(len(typical), size=(3.2, 3.0), sharey=True)
    joined = is_ordered(spec, x) or len(values) == 2
    for level, axes in zip(typical.index, grid, strict=True):
        curves = own[own.index.get_level_values(0) == level].to_numpy()
        places = place(axes, list(typical.columns))
        lines = _draw(axes, places, curves, typical.loc[level], population.loc[level], joined=joined)
        style.panel_title(axes, settings({by: level}) if by else "", 34)
        axes.set_xlabel(style.text(x))
    who = f"each {group.name}'s own"
    if len(shown) < len(group.labels):
        who += f" ({len(shown)} of {len(group.labels):,})"
    return _finish(figure, lines, who, f"{spec.outcome} above {spec.levels[cut]}", provenance(result, held))


def curves(
    source: Result | Scenario,
    x: str | None = None,
    *,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    above: Any = None,
) -> style.Figure:
    """The probability of a rating `above` a level: for each patient, at u = 0, and averaged over the population.

    Curves run along the predictor `x`, by default the time, in a panel for each value of `by`, by default the arm.
    At most 200 patients are drawn, a fixed random choice. A Scenario's curves run along x'beta.

    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> [len(axes.lines) for axes in bo.plot.curves(result, above="none").axes]  # 30 patients and the two curves
    [32, 32]
    """
    if not isinstance(source, Scenario):
        return _from_result(source, x, by, stated_in(at), above)
    if (x, by, at) != (None, None, None):
        raise InputError("A Scenario has no predictors to name. Give its effect= instead.")
    return _from_numbers(source, above)
