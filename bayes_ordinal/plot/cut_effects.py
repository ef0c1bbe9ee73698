"""Whether one coefficient serves all cuts, as a picture."""

from collections.abc import Sequence

from bayes_ordinal.checks.model.per_cut_effects import per_cut_effects
from bayes_ordinal.errors import unknown
from bayes_ordinal.plot import style
from bayes_ordinal.plot.shares import level_panels
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.result import Result

_MOST_COEFFICIENTS = 12


def per_cut(result: Result, coefficients: Sequence[str] | None = None, *, prob: float = 0.95) -> style.Figure:
    """The effect that the data suggest at each cut, against the one coefficient that was fitted for all cuts.

    By default it shows the twelve coefficients whose terms depart most clearly from proportional odds.

    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> len(bo.plot.per_cut(result, ["treatment[treatment]"]).axes)
    1
    """
    require_result(result, "bo.plot.per_cut")
    spec, table = result.spec, per_cut_effects(result, prob)
    p = table.groupby("coefficient", sort=False)["p"].first()
    if coefficients is None:
        coefficients = list(p.index[p.rank(method="first") <= _MOST_COEFFICIENTS])
    names = [coefficients] if isinstance(coefficients, str) else list(coefficients)
    for name in names or [""]:
        if name not in p:
            raise unknown("coefficient to compare between cuts called", name, p.index)
    figure, grid = level_panels(len(names), [f"higher than {level}" for level in spec.levels[:-1]], 4)
    blue, orange = style.arm_colours(2)
    for name, axes in zip(names, grid, strict=True):
        rows = table[table["coefficient"] == name]
        y = [spec.layout.cuts.index(cut) for cut in rows["cut"]]
        axes.hlines(y, rows["lower"], rows["upper"], color=blue, linewidth=1.4)
        lines = axes.plot(rows["estimate"], y, "o", color=blue, ms=4.5)
        lines.append(axes.axvline(rows["common"].iloc[0], color=orange, linestyle="--"))
        axes.axvline(0, color=style.GREY, linewidth=0.8)
        axes.locator_params(axis="x", nbins=4)
        style.panel_title(axes, f"{name}\nthe term's p = {p[name]:.2g}", 32, size=9)
    odds = spec.link.gives_odds_ratios and spec.design.scale is None
    figure.supxlabel("log odds ratio" if odds else f"shift on the {spec.link.name} scale", fontsize=10)
    style.legend(figure, lines, [f"at this cut, with its {prob * 100:g}% interval", "fitted for all cuts"])
    target = "Population-averaged" if result.is_marginal else "Conditional"
    meaning = "These are approximate. Where they stray from the dashed line, fit that term with nominal=."
    style.title(figure, f"{target} effects on {spec.outcome} at each cut", meaning)
    return figure
