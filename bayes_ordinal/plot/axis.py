"""Which predictors a picture runs along, and how their values are placed and named."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_ordinal.effects.tidy import warnings_of
from bayes_ordinal.errors import unknown
from bayes_ordinal.plot import style
from bayes_ordinal.results.result import Result
from bayes_ordinal.spec.levels import as_factor, is_numeric, plain
from bayes_ordinal.spec.spec import Spec

MOST_ARMS = 14


def free_columns(spec: Spec) -> list[str]:
    """The predictors, with the time last, and in place of any that it fixes."""
    timed, predictors = list(spec.study.timed), spec.encoder.predictors
    return [name for name in predictors if name not in timed] + timed[: not set(timed).isdisjoint(predictors)]


def default_columns(spec: Spec) -> list[str]:
    """The first predictor that looks like an arm, and the time."""
    free = free_columns(spec)
    few = [name for name in free if spec.data[name].nunique() <= (MOST_ARMS if name in spec.references else 2)]
    return [name for name in few if name != spec.study.occasion][:1] + [
        name for name in free if name == spec.study.occasion
    ]


def held_values(spec: Spec, name: str) -> list:
    """The values that a predictor takes in the rows used, in their order."""
    if name not in (known := spec.encoder.predictors + free_columns(spec)):
        raise unknown("predictor", name, dict.fromkeys(known))
    return [plain(value) for value in as_factor(spec.data[name]).categories]


def settings(values: Mapping[Any, Any]) -> str:
    """Such as "visit = week 4, age = 41.5"."""
    return ", ".join(
        f"{name} = {f'{value:g}' if isinstance(value, float) else value}" for name, value in values.items()
    )


def provenance(result: Result, held: Mapping[str, Any]) -> str:
    """Where a picture's numbers come from, and any reason to doubt them."""
    source = f"{result.engine} estimates, {result.spec.link.name} link{f'; at {settings(held)}' * bool(held)}."
    return "\n".join([source, *warnings_of(result)])


def place(axes: Axes, values: Sequence) -> np.ndarray:
    """Where values stand along x: numbers at their true distances, and other levels at equal steps, labelled."""
    if not is_numeric(pd.Series(values)):
        style.label_ticks(axes, values)
        axes.set_xlim(-0.4, len(values) - 0.6)
        return np.arange(len(values), dtype=float)
    if len(values) <= 8 and all(float(value).is_integer() for value in values):
        axes.set_xticks(values)
    return np.array(values, float)
