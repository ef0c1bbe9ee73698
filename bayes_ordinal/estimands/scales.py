"""The scales of a contrast."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import match_levels
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.estimands.averaging.averager import Curve
from bayes_ordinal.estimands.probabilities import choose_event
from bayes_ordinal.estimands.targets import Target
from bayes_ordinal.model.families.family import categories
from bayes_ordinal.model.links import Link
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.result import Scale

SCALES = ("odds_ratio", "link", "difference", "ratio", "superiority")


@dataclass(frozen=True)
class Measure:
    """Under each condition `curve` is averaged over a cell's rows and then `score`d; `compare` takes (new, old)."""

    words: str
    axis: dict[str, list]
    interval: Scale
    null: float
    curve: Curve
    score: Callable[[np.ndarray], np.ndarray]
    compare: Callable[[np.ndarray, np.ndarray], np.ndarray]
    definition: str = ""


def cut_places(spec: Spec, cut: Any, declared: Spec | None = None) -> list[int]:
    """The places of one cut's label, or of several. `declared` still has any empty levels that the fit left out."""
    labels = list(cut) if pd.api.types.is_list_like(cut) else [cut]
    declared, places = declared or spec, set()
    for label in labels or [cut]:
        if (place := match_levels([label], spec.layout.cuts)[0]) < 0:
            if (stated := match_levels([label], declared.layout.cuts)[0]) < 0:
                raise unknown("cut", label, declared.layout.cuts)
            place = sum(level in spec.levels for level in declared.levels[: stated + 1]) - 1
        if not 0 <= place < len(spec.layout.cuts):
            raise InputError(f"All ratings lie on one side of the cut {label!r}. Choose another, or use model.fit().")
        places.add(int(place))
    return sorted(places)


def at_cuts(measure: Measure, places: list[int]) -> Measure:
    if "cut" not in measure.axis:
        raise InputError("scale='superiority' is one number for the whole scale. Leave cut= out.")
    axis = {"cut": [measure.axis["cut"][place] for place in places]}
    return replace(measure, axis=axis, score=lambda means: measure.score(means)[..., places])


def _log_odds(both: np.ndarray) -> np.ndarray:
    return np.log(both[1]) - np.log(both[0])


def _latent(link: Link, both: np.ndarray) -> np.ndarray:
    """Minus F's inverse at P(Y <= k), from the smaller side."""
    return -link.inverse(*both)


def _ratio(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    return np.exp(new - old)


def _superiority(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    return (new * (old.cumsum(axis=-1) - old / 2)).sum(axis=-1, keepdims=True)


def choose_measure(spec: Spec, target: Target, scale: Any, cumulative: Any) -> Measure:
    if not isinstance(scale, str) or scale not in SCALES:
        raise unknown("scale", scale, SCALES)
    link, event, cut = spec.link, choose_event(spec, cumulative), {"cut": spec.layout.cuts}
    both = spec.family.sides
    if scale == "difference":
        return Measure(f"Differences in {event.words}", event.axis, "identity", 0, both, event.of, np.subtract)
    if scale == "superiority":
        if cumulative:
            raise InputError("scale='superiority' is one number for the whole scale. Leave cumulative= out.")
        meaning = f"Superiority is the chance of a higher {spec.outcome} than an independent rating; ties count half."
        return Measure("Superiority", {}, "logit", 0.5, both, categories, _superiority, meaning)
    if scale == "ratio":
        measure = Measure(f"Ratios of {event.words}", event.axis, "log", 1, both, lambda x: np.log(event.of(x)), _ratio)
    elif scale == "odds_ratio":
        measure = Measure(f"Odds ratios of higher {spec.outcome}", cut, "log", 1, both, _log_odds, _ratio)
    else:
        words = f"Shifts towards higher {spec.outcome} on the {link.name} scale"
        measure = Measure(words, cut, "identity", 0, both, partial(_latent, link), np.subtract)
    if target.name != "conditional":
        return measure
    # Like with like: score each row, and then average.
    if scale == "link" or (scale == "odds_ratio" and link.gives_odds_ratios):
        return replace(measure, curve=lambda cuts, sd: -cuts, score=np.asarray)
    return replace(measure, curve=lambda cuts, sd: measure.score(both(cuts, sd)), score=np.asarray)
