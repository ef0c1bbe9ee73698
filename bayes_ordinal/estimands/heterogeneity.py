"""How much the groups differ: each one's effect, and summaries of their spread."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayes_ordinal.data.partitions import varies_within
from bayes_ordinal.estimands.population.cells import labelled, stated_settings, with_schedule
from bayes_ordinal.estimands.targets import own_effects, require_group_effects
from bayes_ordinal.estimands.tidy import beside, warnings_of
from bayes_ordinal.model.design import Design
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.predictor import loading
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import setting
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.result import Result, Scale, tails
from bayes_ordinal.results.table import Table

_CHUNK = 2**22
_MOST_VALUES = 30
# The median of |u - u'| for two independent standard normal effects.
_MEDIAN_GAP = np.sqrt(2) * special.ndtri(0.75)


def group_effects(result: Result, *, prob: float = 0.95) -> Table:
    """Each group's own effects on the link scale, with intervals that allow for the parameters' uncertainty.

    A `Fit` gives posterior means, and a `WaldFit` conditional modes.

    >>> result = bo.wald(bo.Model("rating ~ temp + contact + (1 | judge)", bo.datasets.load("wine")))
    >>> bo.group_effects(result).set_index("group")["estimate"].idxmax()
    1
    """
    require_result(result, "group_effects")
    require_group_effects(result, "effect for each group")
    tails(prob)
    spec, parts = result.spec, []
    for group, effects in zip(spec.groupings, own_effects(result)[1], strict=True):
        size = max(1, _CHUNK // effects[:, 0].size)
        for start in range(0, len(group.labels), size):
            labels = [[group.name], group.labels[start : start + size], group.effects]
            keys = pd.MultiIndex.from_product(labels, names=["grouping", "group", "effect"]).to_frame(index=False)
            summary = result.summarise(effects[:, start : start + size].reshape(len(effects), -1), prob=prob)
            parts.append(keys.assign(**summary._asdict()))
    caption = [
        f"Each group's own effect on the {spec.link.name} scale, against a group with u = 0; "
        f"positive means higher {spec.outcome}.",
        f"{result.uncertainty(prob)}.",
        setting(spec),
    ]
    notes = ["Effects are shrunk towards 0, the more so for groups with few ratings.", *warnings_of(result)]
    return Table(pd.concat(parts, ignore_index=True)).captioned(
        caption, notes, target="group", scale="link", link=spec.link.name, engine=result.engine, prob=prob
    )


def _situations(spec: Spec, at: Any) -> pd.DataFrame:
    """The values of the predictors that move a latent variance: those stated, and else those in the data."""
    stated = with_schedule(spec, stated_settings(spec, at))
    parts = [spec.encoder.scale, *(p for g in spec.groupings for p in g.parts)]
    read = {name for part in parts for names in part.variables for name in names}
    found = pd.DataFrame(index=range(1))
    if names := [name for name in spec.encoder.predictors if name in read and name not in stated]:
        rows = spec.data[names]
        many = [name for name in names if name not in spec.encoder.factors and rows[name].nunique() > _MOST_VALUES]
        found = rows.assign(**{name: rows[name].median() for name in many}).drop_duplicates().sort_values(names)
    return found.merge(stated, how="cross")


def _measures(spec: Spec, sets: Parameters, design: Design) -> dict[tuple[str, str], tuple[np.ndarray, Scale]]:
    """By grouping and measure: the values by set and row."""
    variances = [(loading(sets, design, place) ** 2).sum(axis=-2) for place in range(len(spec.groupings))]
    found: dict[tuple[str, str], tuple[np.ndarray, Scale]] = {}
    for group, codes, variance in zip(spec.groupings, spec.codes, variances, strict=True):
        # Two ratings of a patient share the patient's site too.
        shared = sum(v for v, c in zip(variances, spec.codes, strict=True) if not varies_within(pd.Series(c), codes))
        found[group.name, "icc"] = shared / (np.sum(variances, axis=0) + spec.link.variance), "logit"
        gap = _MEDIAN_GAP * np.sqrt(variance)
        if spec.link.gives_odds_ratios:
            found[group.name, "median_odds_ratio"] = np.exp(gap), "log"
        else:
            found[group.name, "median_shift"] = gap, "identity"
    return found


def heterogeneity(result: Result, *, at: Mapping[str, Any] | None = None, prob: float = 0.95) -> Table:
    """For each grouping, the latent intraclass correlation (`icc`) and the `median_odds_ratio` between two groups.

    Other links than the logit give a `median_shift` on their own scale. With slopes or scale effects the measures
    depend on predictors: there is a row for each of their values, or for the median of one with more than 30.

    :param at: other values of those predictors, such as ``{"week": [0, 6]}``.

    >>> result = bo.wald(bo.Model("rating ~ temp + contact + (1 | judge)", bo.datasets.load("wine")))
    >>> bo.heterogeneity(result).set_index("measure")["estimate"].round(2).to_dict()
    {'icc': 0.28, 'median_odds_ratio': 2.95}
    """
    require_result(result, "heterogeneity")
    require_group_effects(result, "spread between groups")
    tails(prob)
    spec, situations, ends = result.spec, _situations(result.spec, at), result.at_sd_limits(prob)
    rows = spec.data.iloc[np.zeros(len(situations), int)].copy()
    for name, values in situations.items():
        rows[name] = values.array
    design, parts = spec.encoder.design(rows), []
    labels = pd.DataFrame({name: labelled(spec, values) for name, values in situations.items()})
    with np.errstate(all="ignore"):
        measures = _measures(spec, result.parameters, design)
        profiled = {} if ends is None else _measures(spec, ends, design)
    for key, (values, scale) in measures.items():
        numbers = pd.DataFrame(result.summarise(values, scale, prob)._asdict())
        # At an sd of 0 the delta method would claim certainty.
        numbers.loc[~(numbers["std_error"] > 1e-9), ["std_error", "lower", "upper"]] = np.nan
        numbers["lower"] = numbers["lower"].clip(lower=float(scale == "log"))
        if profiled:
            numbers["lower"], numbers["upper"] = profiled[key][0]
        shown = beside(labels, ["grouping", "measure", *numbers])
        parts.append(pd.DataFrame({"grouping": key[0], **shown, "measure": key[1], **numbers}))
    median = "odds ratio" if spec.link.gives_odds_ratios else f"shift on the {spec.link.name} scale"
    notes = [
        "icc is the correlation of two latent ratings of one group, given the predictors. "
        f"The median {median} compares the higher with the lower of two random groups that are otherwise alike.",
    ]
    if profiled:
        notes.append("The intervals come from the sd's profile interval.")
    errors = result.uncertainty(prob, ratios=spec.link.gives_odds_ratios)
    caption = ["Spread between groups, on the latent scale.", f"{errors}.", setting(spec)]
    return Table(pd.concat(parts, ignore_index=True)).captioned(
        caption, notes + warnings_of(result), target="conditional", scale="latent", link=spec.link.name,
        engine=result.engine, prob=prob,
    )  # fmt: skip
