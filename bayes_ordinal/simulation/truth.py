"""The model and the parameters that simulated ratings come from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import code_outcome, rows_of
from bayes_ordinal.data.table import select
from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.estimands.population.reference import columns_of
from bayes_ordinal.model.formula import parse
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.public_model import Model
from bayes_ordinal.results.plan import Plan
from bayes_ordinal.results.result import Effects, Result, Scale, Summary, tails
from bayes_ordinal.results.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Truth(Result):
    """One set of parameters or a posterior's many. As a Result, it gives the true value of any effect."""

    engine: ClassVar[str] = "Known"
    title: ClassVar[str] = "known parameters"
    sets: Parameters
    effects: Effects = ()

    @property
    def parameters(self) -> Parameters:
        return self.sets

    def with_effects(self) -> Iterator[tuple[Parameters, Effects]]:
        yield self.sets, self.effects

    def summarise(self, values: np.ndarray, scale: Scale = "identity", prob: float = 0.95) -> Summary:
        return Summary(values.mean(axis=0), values.std(axis=0), *np.quantile(values, tails(prob), axis=0))

    @property
    def problems(self) -> list[str]:
        return []

    def summary(self, prob: float = 0.95) -> Table:
        layout = self.spec.layout
        return Table(self.summarise(layout.flatten(self.sets), prob=prob)._asdict(), index=layout.names)


def design_frame(design: Any) -> pd.DataFrame:
    """A pandas copy of any table, with all its columns."""
    return select(design, [name for name in columns_of(design) if isinstance(name, str)], "design")


def complete_ids(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    ids = select(frame, names, "design")
    for name, column in ids.items():
        if column.hasnans:
            raise InputError(f"{name!r} is missing in {rows_of(column, column.isna())}. Fill it in or drop those rows.")
    return ids


def unrated_spec(formula: str, frame: pd.DataFrame, options: Mapping[str, Any]) -> Spec:
    """The Spec of a design. The levels in turn stand in for its ratings, until `with_ratings` replaces them."""
    outcome = parse(formula).outcome
    if options.get("levels") is None:
        raise InputError("Give levels=[...], the ratings from lowest to highest.")
    levels = code_outcome(pd.Series([], name=outcome, dtype=object), options["levels"])[0].categories
    if len(levels) < 2:
        raise InputError(f"levels= needs at least two ratings, from lowest to highest; got {listing(levels)}.")
    ratings = pd.Categorical.from_codes(np.arange(len(frame)) % len(levels), levels, ordered=True)
    spec = Model(formula, frame.assign(**{outcome: ratings}), **{**options, "absorbing": []}).spec
    if spec.left_out:
        reason, count = next(iter(spec.left_out.items()))
        raise InputError(f"The design has {count:,} rows with {reason}. Fill them in or drop them.")
    # Ratings that come in turn would seem to follow from the last.
    return spec.without_lagged_ratings()


def _named(spec: Spec, given: Any) -> Parameters:
    layout = spec.layout
    if not isinstance(given, Mapping | pd.Series):
        raise InputError(f"parameters= takes a fit, or a dict with a number for each of {listing(layout.names, 30)}.")
    for name, value in given.items():
        if name not in layout.names:
            raise unknown("parameter", name, layout.names)
        if not (isinstance(value, Real) and np.isfinite(float(value))):
            raise InputError(f"The parameter {name!r} must be a finite number, not {value!r}.")
    if missing := [name for name in layout.names if name not in given]:
        raise InputError(f"parameters= lacks {listing(missing, 30)}. Give each a value; 0 means no effect.")
    names, vector = np.array(layout.names), np.array([given[name] for name in layout.names], float)
    if (bad := (layout.kinds == "sd") & (vector < 0) | (layout.kinds == "cor") & (abs(vector) > 1)).any():
        raise InputError(f"Correct {listing(names[bad])}: an sd is 0 or more, and a correlation lies from -1 to 1.")
    must_increase = spec.family.ordered_thresholds and "nominal" not in layout.kinds
    if must_increase and (np.diff(vector[: len(layout.cuts)]) <= 0).any():
        raise InputError(f"The thresholds {listing(layout.cuts)} must increase, in that order.")
    try:
        return layout.unflatten(vector[None])
    except np.linalg.LinAlgError:
        raise InputError(
            f"The correlations {listing(names[layout.kinds == 'cor'])} cannot all hold at once. Move them towards 0."
        ) from None


def _fitted(result: Result, formula: str, options: Mapping[str, Any]) -> Truth:
    spec = result.spec
    if "".join(str(formula).split()) != "".join(spec.formula.split()):
        raise InputError(f"The fit's formula is {spec.formula!r}. Use that, or give the parameters by name.")
    if not result.can_simulate:
        raise InputError(
            f"This {result.engine} result does not estimate every parameter of the model, so it cannot give ratings. "
            "Use model.fit(), or give the parameters by name."
        )
    if spec.study.absorbing or spec.study.lagged:
        raise InputError(
            "In this fit's data a rating depends on the one before (see History in the printed model), which simulated "
            "ratings would not. Give the parameters by name, for a study without that."
        )
    its = {"levels": list(spec.levels), **{key: spec.options[key] for key in ("link", "nominal", "scale")}}
    for key, value in its.items():
        if key in options and not np.array_equal(options[key], value):
            raise InputError(f"The fit has {key}={value!r}, not {options[key]!r}. Leave {key}= out.")
    if not dict(options.get("reference", {})).items() <= spec.references.items():
        raise InputError(f"The fit's reference levels are {spec.references}. Leave reference= out.")
    return Truth(result.stated, result.plan, result.plausible)


def truth_of(formula: str, frame: pd.DataFrame, parameters: Any, options: Mapping[str, Any]) -> Truth:
    """From named values or a result. `options` has those of Model's arguments that the user gave."""
    if isinstance(parameters, Result):
        return _fitted(parameters, formula, options)
    spec = unrated_spec(formula, frame, options)
    return Truth(spec, Plan(spec, None), _named(spec, parameters))
