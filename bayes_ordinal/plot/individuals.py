"""Single patients against the fit, and their effects against the normal distribution. No id is shown unasked."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy import special, stats

from bayes_ordinal.checks.predictive.replicates import generator, rows_of_ratings, with_own_effects
from bayes_ordinal.data.levels import match_levels
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.estimands.targets import require_group_effects
from bayes_ordinal.model.design import Grouping
from bayes_ordinal.model.predictor import cuts, group_shift
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.plot import style
from bayes_ordinal.plot.axis import binning_notes, is_ordered
from bayes_ordinal.plot.shares import level_panels
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.result import Result
from bayes_ordinal.simulation.unweighted import unweighted

_SETS = 200
_PATIENTS = 12
_MOST_RATINGS = 30
_MOST_POINTS = 200


def subject_term(spec: Spec) -> int:
    """The place of the subjects' group term, or else that of the largest."""
    subjects = spec.study.subjects
    if subjects is not None and subjects.grouping is not None:
        return subjects.grouping
    return spec.unit or 0


def _patients(result: Result, function: str) -> Grouping:
    require_result(result, function)
    require_group_effects(result, f"group effect for {function}")
    return result.spec.groupings[result.spec.unit or 0]


def trajectories(result: Result, ids: Sequence | None = None, *, seed: int = 0) -> style.Figure:
    """Patients' ratings in order of time, over the probabilities that the fit gives each with their own effect.

    By default twelve patients are drawn at random, and not named. With `ids`, those are drawn and named.

    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> len(bo.plot.trajectories(result).axes)
    12
    """
    _patients(result, "bo.plot.trajectories")
    spec, long = result.spec, unweighted(result.spec)
    place, levels, study = subject_term(spec), len(spec.levels), spec.study
    group, rng = spec.groupings[place], generator(seed)
    if ids is None:
        chosen = rng.permutation(len(group.labels))[:_PATIENTS]
    else:
        ids = list(ids) if np.iterable(ids) and not isinstance(ids, str) else [ids]
        if not ids:
            raise InputError("ids= is empty. List some, or leave it out.")
        if ((chosen := match_levels(ids, group.labels)) < 0).any():
            raise unknown(group.name, ids[chosen.argmin()], group.labels)
    figure, grid = level_panels(len(chosen), spec.levels, 4, sharex=True)
    parameters, effects = with_own_effects(result, _SETS, rng)
    first = np.unique(rows_of_ratings(spec), return_index=True)[1]  # each row's first rating
    times = np.zeros(len(spec.y)) if study.schedule is None else study.schedule.times[study.rows]
    visits = None
    if study.schedule is not None and study.schedule.is_planned and len(study.visits) <= _MOST_RATINGS:
        visits = None if np.isnan(times).any() else study.schedule.nearest(times)
    line = "o-" if is_ordered(spec, study.occasion) else "o"
    (blue,) = style.arm_colours(1)
    for patient, axes in zip(chosen, grid, strict=True):
        rows = np.flatnonzero(spec.codes[place] == patient)
        rows = rows[np.argsort(times[rows], kind="stable")][:_MOST_RATINGS]
        x = np.arange(1, len(rows) + 1) if visits is None else visits[rows]
        design = long.design.take(first[rows])
        shift = group_shift(design, [code[first[rows]] for code in long.codes], effects)
        chances = spec.family.probabilities(cuts(parameters, design, shift)).mean(axis=0)
        area = min(100 * min(levels, 6), (200 / (x.max() + 1)) ** 2)
        across, up = np.meshgrid(x, range(levels))
        dots = axes.scatter(across, up, s=area * chances.T, color=blue, alpha=0.35, linewidths=0)
        lines = axes.plot(x, spec.y[rows], line, color=style.INK, ms=3, linewidth=1)
        axes.set_title("" if ids is None else style.text(f"{group.name} {group.labels[patient]}"), fontsize=9)
    if visits is None:
        grid[0].locator_params(axis="x", integer=True)
        across_words, binned = f"ratings in the order of {study.occasion or 'the data'}", []
    else:
        for axes in grid:
            style.label_ticks(axes, study.visits)
        grid[0].set_xlim(-0.5, len(study.visits) - 0.5)
        across_words, binned = str(study.occasion), binning_notes(spec, study.timed)
    figure.supxlabel(style.text(across_words, 80), fontsize=10)
    style.legend(figure, [*lines, dots], ["observed", "fitted probability, as area"])
    sampled = ids is None and len(group.labels) > _PATIENTS
    who = f"{len(chosen)} of {len(group.labels):,}{', chosen at random' if sampled else ''}"
    longest = np.bincount(spec.codes[place])[chosen].max()
    cut_off = f" The first {_MOST_RATINGS} ratings are shown." if longest > _MOST_RATINGS else ""
    meaning = f"The probabilities are conditional on that {group.name}'s own effect.{cut_off}"
    style.title(figure, f"Ratings of {spec.outcome}, a panel for each {group.name} ({who})", meaning, *binned)
    return figure


def normality(result: Result, group: str | None = None, *, seed: int = 0) -> style.Figure:
    """The patients' effects, or those of another `group`, against the normal distribution that the model assumes.

    Posterior means are shrunk, and are not normal even in a correct model. So this draws whole sets of effects.

    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> len(bo.plot.normality(result).axes)
    2
    """
    unit, spec = _patients(result, "bo.plot.normality"), result.spec
    names, group = [grouping.name for grouping in spec.groupings], unit.name if group is None else group
    if group not in names:
        raise unknown("grouping factor", group, names)
    place = names.index(group)
    if place != result.plan.integrated and not result.has_draws:
        raise InputError(f"A Wald result has only shrunken modes for {group!r}, which are not normal. Use model.fit().")
    parameters, effects = with_own_effects(result, _SETS, generator(seed))
    sds = np.linalg.norm(parameters.roots[place], axis=-1)
    if not (sds > 0).all():
        raise InputError(f"An sd of {group!r} is estimated as 0, so it has no effects to draw. Use model.fit().")
    standard, (blue,) = np.sort(effects[place] / sds[:, None], axis=1), style.arm_colours(1)
    count, labels = standard.shape[1], spec.groupings[place].effects
    figure, grid = style.panels(2 * len(labels), columns=2, size=(3.3, 2.8))
    for effect, label in enumerate(labels):
        shape, order = grid[2 * effect : 2 * effect + 2]
        reach = np.linspace(-4, 4, 161)
        shape.hist(standard[..., effect].ravel(), reach[::5].tolist(), density=True, color=blue, alpha=0.6)
        shape.plot(reach, stats.norm.pdf(reach), color=style.INK, linewidth=1)
        shape.set(xlabel="effect, in sds", ylabel="density")
        style.panel_title(shape, label, 34)
        ranks, *handles = normal_band(order, count)
        handles += order.plot(handles[0].get_xdata(), standard[:, ranks, effect].mean(axis=0), "o", color=blue, ms=3)
        order.set_ylabel("sorted effect, in sds")
    style.legend(figure, handles, ["normal", "95% of normal samples", f"{group} effects, over {_SETS} draws"])
    meaning = "With few ratings each, the draws lean towards the normal, so only a large departure shows."
    style.title(figure, f"Effects of each {group} against the normal distribution", meaning)
    return figure


def normal_band(axes: Axes, count: int) -> tuple:
    """Draw where each of `count` sorted standard normal values should lie. Return the ranks, the line and the band."""
    # Evenly spaced on the normal scale, so that a large sample keeps its extremes.
    end = special.ndtri(0.5 / count)
    ranks = np.unique((special.ndtr(np.linspace(end, -end, _MOST_POINTS)) * count).astype(int))
    x, lower, upper = special.ndtri(special.betaincinv(ranks + 1, count - ranks, [[0.5], [0.025], [0.975]]))
    axes.set_xlabel("normal quantile")
    return ranks, *axes.plot(x, x, color=style.INK, lw=1), axes.fill_between(x, lower, upper, color="#e4e4e4", lw=0)
