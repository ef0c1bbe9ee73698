"""Which predictors a picture runs along, and how their values are placed and named."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_ordinal.data.levels import as_factor, is_numeric, plain
from bayes_ordinal.errors import unknown
from bayes_ordinal.estimands.population.history import history_notes
from bayes_ordinal.estimands.predictors import MOST_LEVELS, is_nuisance, of_interest
from bayes_ordinal.estimands.tidy import warnings_of
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.plot import style
from bayes_ordinal.results.result import Result

MOST_ARMS = 14


def free_columns(spec: Spec) -> list[str]:
    """The predictors, with the occasion last, and in place of any that it fixes."""
    timed, predictors = spec.study.timed, spec.encoder.predictors
    others = [name for name in predictors if name not in timed]
    return others if set(timed).isdisjoint(predictors) else [*others, timed[0]]


def default_columns(spec: Spec) -> list[str]:
    """The predictor that looks most like an arm, and the occasion."""
    free, occasion, wanted = free_columns(spec), spec.study.occasion, of_interest(spec)

    def is_arm(name: str) -> bool:
        if name == occasion or name not in free or (is_nuisance(spec, name) and len(free) > 1):
            return False
        most = MOST_ARMS if name in spec.references else MOST_LEVELS if wanted[:1] == [name] else 2
        return spec.data[name].nunique() <= most

    arms = [name for name in [*wanted, *free] if is_arm(name)]
    return arms[:1] + [name for name in free if name == occasion]


def is_off_schedule(spec: Spec) -> bool:
    """Whether some rating's time is not that of a planned visit."""
    study = spec.study
    if study.schedule is None or not study.is_time:
        return False
    return not np.isin(study.schedule.times[study.rows], study.schedule.positions).all()


def by_planned_visit(spec: Spec, by: Any) -> list:
    """`by` for a split of the observed ratings, in which each counts for its nearest planned visit."""
    keys, study = list(by) if isinstance(by, list | tuple) else [by], spec.study
    if study.schedule is None or not is_off_schedule(spec):
        return keys
    nearest = pd.Categorical.from_codes(study.schedule.nearest(), study.visits, ordered=True)
    visits = pd.Series(nearest, spec.source.index, name=study.time)
    return [visits if isinstance(key, str) and key == study.time else key for key in keys]


def binning_notes(spec: Spec, shown: Collection[str]) -> list[str]:
    if spec.study.time in shown and is_off_schedule(spec):
        return [f"Each rating counts for the nearest {spec.study.time} shown."]
    return []


def is_ordered(spec: Spec, name: str | None) -> bool:
    """Whether a line may join a column's values. It would claim an order that items or other factors lack."""
    study = spec.study
    if name is None or name not in spec.data:
        return False
    if name == study.time:
        return study.schedule is not None and study.schedule.ordered
    return is_numeric(spec.data[name]) and name in spec.encoder.predictors and name not in spec.encoder.factors


def held_values(spec: Spec, name: str) -> list:
    """The values that a predictor takes in the rows used, in their order. For the time, the planned visits."""
    if name not in (known := spec.encoder.predictors + free_columns(spec)):
        raise unknown("predictor", name, dict.fromkeys(known))
    if name == spec.study.time:
        return spec.study.visits
    return [plain(value) for value in as_factor(spec.data[name]).categories]


def settings(values: Mapping[Any, Any]) -> str:
    """Such as "visit = week 4, age = 41.5"."""
    return ", ".join(
        f"{name} = {f'{value:g}' if isinstance(value, float) else value}" for name, value in values.items()
    )


def provenance(result: Result, held: Mapping[str, Any]) -> str:
    """Where a picture's numbers come from, and any reason to doubt them."""
    where = f"; at {settings(held)}" if held else ""
    source = f"{result.engine} estimates, {result.spec.link.name} link{where}."
    return "\n".join([source, *history_notes(result.spec), *warnings_of(result)])


def place(axes: Axes, values: Sequence) -> np.ndarray:
    """Where values stand along x: numbers at their true distances, and other levels at equal steps, labelled."""
    if not is_numeric(pd.Series(values)):
        style.label_ticks(axes, values)
        axes.set_xlim(-0.4, len(values) - 0.6)
        return np.arange(len(values), dtype=float)
    if len(values) <= 8 and all(float(value).is_integer() for value in values):
        axes.set_xticks(values)
    return np.array(values, float)
