"""What the teaching pictures draw: a few latent distributions, from plain numbers or from a result's estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import is_numeric
from bayes_ordinal.errors import InputError
from bayes_ordinal.estimands.averaging.curves import category_probabilities
from bayes_ordinal.estimands.population.cells import stated_in, values_of, with_schedule
from bayes_ordinal.estimands.population.derived import refuse_derived
from bayes_ordinal.estimands.population.history import refuse_history
from bayes_ordinal.estimands.predictors import held_quartiles
from bayes_ordinal.estimands.targets import Target, refuse_crossing
from bayes_ordinal.model.links import Link, link_named
from bayes_ordinal.model.predictor import cuts, inverse_scale, loading, location
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.plot.axis import default_columns, free_columns, held_values, provenance, settings
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.result import Result


@dataclass(frozen=True)
class Scenario:
    """Plain numbers to draw in place of a result: two arms, x = 0 and x = 1, whose eta differ by `effect`.

    `sd` is that of a normal patient effect, and `levels` names the categories, which are 1 to K by default.

    >>> scenario = bo.plot.Scenario([-1, 1], effect=0.8, sd=2)
    >>> len(bo.plot.latent(scenario, target="population").axes)
    2
    """

    thresholds: Sequence[float]
    effect: float = 0.0
    sd: float = 0.0
    link: str = "logit"
    levels: Sequence | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.effect, Real) and isinstance(self.sd, Real)):
            raise InputError(f"effect= and sd= are one number each; got {self.effect!r} and {self.sd!r}.")
        count = len(category_probabilities(self.thresholds, self.effect, link=self.link, sd=self.sd))
        if self.levels is not None and len(self.levels) != count:
            raise InputError(f"These thresholds make {count} categories, but levels= names {len(self.levels)}.")


class Arm(NamedTuple):
    """The latent score is eta + u + spread * error, where u has this sd, and the thresholds cut it into ratings."""

    label: str
    thresholds: np.ndarray
    eta: float
    spread: float
    sd: float


class Scene(NamedTuple):
    """Arms to compare, the first being the reference. `source` says where their numbers come from."""

    arms: list[Arm]
    link: Link
    outcome: str
    levels: Sequence
    source: str

    def chances(self, arm: Arm, sd: float) -> np.ndarray:
        """By category, averaged over a group effect with this sd."""
        spread = arm.spread
        return category_probabilities(arm.thresholds / spread, arm.eta / spread, link=self.link.name, sd=sd / spread)


def _typical(spec: Spec, name: str) -> Any:
    """The last visit, a factor's reference level, the lower of two values, or the mean."""
    values = held_values(spec, name)
    if name == spec.study.time:
        return values[-1]
    if name in spec.references:
        return spec.references[name]
    return (
        values[0]
        if len(values) <= 2 or not is_numeric(spec.data[name])
        else float(np.average(spec.data[name], weights=spec.frequency))
    )


def _compared(spec: Spec, name: str) -> list:
    """A factor's levels with the reference first, a number's few values, or else its quartiles."""
    values = held_values(spec, name)
    if name in spec.references:
        return list(spec.encoder.factors[name])
    if len(values) <= 6:
        return values
    return [values[0], values[-1]] if name == spec.study.time else held_quartiles(spec, name)


def _profiles(
    spec: Spec, variable: str | None, at: Mapping[str, Any], target: str
) -> tuple[pd.DataFrame, list[str], dict]:
    """A row of predictors and a label for each arm, and the values that the rows share."""
    for name in at:
        held_values(spec, name)
    stated, free = {name: values_of(spec, name, given) for name, given in at.items()}, free_columns(spec)
    lists = [name for name, values in stated.items() if len(values) > 1]
    variable = variable or next(iter(lists + [name for name in default_columns(spec) + free if name not in at]), None)
    if extra := [name for name in lists if name != variable]:
        raise InputError(f"This picture compares values of {variable!r} only. Give one value for {extra[0]!r} in at=.")
    held = {name: _typical(spec, name) for name in free} | {name: values[0] for name, values in stated.items()}
    named = [name for name in [variable, *at] if name is not None]
    refuse_history(spec, Target(target, ()), named)
    # A column at its typical value is set as much as one that is named, and its functions must follow it too.
    refuse_derived(spec, [*free, *spec.study.timed], [*named, *spec.study.timed])
    if variable is None:
        return with_schedule(spec, pd.DataFrame(held, index=[0])), [""], held
    values = stated.get(variable) or _compared(spec, variable)
    held.pop(variable, None)
    rows = with_schedule(spec, pd.DataFrame({variable: values, **held}))
    return rows, [settings({variable: value}) for value in values], held


def _fitted(result: Result, variable: str | None, at: Mapping[str, Any], target: str) -> Scene:
    spec = result.spec
    rows, labels, held = _profiles(spec, variable, at, target)
    design, parameters = spec.encoder.design(rows), result.parameters
    refuse_crossing(result, design)
    eta, factor = location(parameters, design), inverse_scale(parameters, design)
    factor = np.ones_like(eta) if factor is None else factor
    variance = sum((loading(parameters, design, place) ** 2).sum(axis=-2) for place in range(len(spec.groupings)))
    thresholds = cuts(parameters, design) / factor[..., None] + eta[..., None]
    parts = [result.summarise(part).estimate for part in (thresholds, eta, 1 / factor, np.sqrt(variance) / factor)]
    if not all(np.isfinite(part).all() for part in parts):
        raise InputError(f"This result has no estimates to draw. {' '.join(result.problems)}")
    arms = [Arm(*arm) for arm in zip(labels, *parts, strict=True)]
    return Scene(arms, spec.link, spec.outcome, spec.levels, provenance(result, held))


def scene_of(
    source: Result | Scenario,
    function: str,
    variable: str | None = None,
    at: Mapping[str, Any] | None = None,
    *,
    target: str = "population",
) -> Scene:
    if not isinstance(source, Scenario):
        require_result(source, function)
        return _fitted(source, variable, stated_in(at), target)
    if variable is not None or at is not None:
        raise InputError("A Scenario has no predictors to name. Give its effect= instead.")
    thresholds = np.atleast_1d(np.asarray(source.thresholds, float))
    arms = [Arm(f"x = {x}", thresholds, x * source.effect, 1.0, source.sd) for x in (0, 1)]
    levels = range(1, len(thresholds) + 2) if source.levels is None else source.levels
    numbers = f"{source.link.capitalize()} link, effect {source.effect:g}, patient sd {source.sd:g}."
    return Scene(arms, link_named(source.link), "rating", list(levels), numbers)
