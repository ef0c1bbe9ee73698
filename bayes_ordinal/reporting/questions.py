"""What a report answers: the contrasts that were asked for, or else one for each predictor."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.estimands.population.interactions import partners
from bayes_ordinal.estimands.predictors import (
    MOST_LEVELS,
    given_values,
    held_quartiles,
    is_nuisance,
    of_interest,
    time_columns,
    with_effects,
)
from bayes_ordinal.estimands.scales import cut_places
from bayes_ordinal.model.spec import Spec

type Contrasts = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] | None

# Beyond this many, a predictor is only named.
_MOST_DEFAULTS = 24
_QUESTION = ("variable", "values", "by", "at", "cut")
_KEYS = (*_QUESTION, "target", "scale", "cumulative", "u", "margin")


class Request(NamedTuple):
    """`arguments` are those of `contrast`. The main requests lead the answer, and the others follow in brief."""

    arguments: dict[str, Any]
    is_main: bool

    @property
    def variable(self) -> str:
        return self.arguments["variable"]

    @property
    def question(self) -> dict[str, Any]:
        """What is compared and for whom, on whatever scale."""
        return {key: self.arguments[key] for key in _QUESTION if key in self.arguments}


def _visits(spec: Spec, *, each: bool) -> list | None:
    """The planned visits to compare: each if they are few, and else the first and the last."""
    schedule, visits = spec.study.schedule, spec.study.visits
    if schedule is None or not schedule.ordered or len(visits) < 2:
        return None
    return visits if each and len(visits) <= MOST_LEVELS else [visits[0], visits[-1]]


def _defaults(spec: Spec) -> list[Request]:
    timed, predictors = time_columns(spec), with_effects(spec)
    main, has_time = of_interest(spec), not set(timed).isdisjoint(predictors)
    if not main and not has_time:
        main = predictors
    others = [name for name in predictors if name not in [*main, *timed] and not is_nuisance(spec, name)]
    found = [Request({"variable": name}, name in main) for name in [*main, *others][:_MOST_DEFAULTS]]
    # An effect that changes with time is given visit by visit, which tells of time already.
    if has_time and all(set(timed).isdisjoint(partners(spec, name)) for name in main):
        arguments = {"variable": spec.study.time, "values": _visits(spec, each=not main)}
        found.insert(len(main), Request(_given(arguments), is_main=not main))
    return found


def _given(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in arguments.items() if value is not None}


def _checked(spec: Spec, item: Any) -> Request:
    arguments = dict(item) if isinstance(item, Mapping) else {"variable": item}
    for key in arguments.keys() - set(_KEYS):
        raise unknown("option of a contrast named", key, _KEYS)
    if arguments.get("variable") not in [*spec.encoder.predictors, *spec.study.timed]:
        raise unknown("predictor in the formula named", arguments.get("variable"), spec.encoder.predictors)
    if not isinstance(cut := arguments.get("cut"), str | None):
        raise InputError(f"A report's contrast names one cut, such as {spec.layout.cuts[0]!r}; got {cut!r}.")
    if cut is not None:
        cut_places(spec, cut)
    arguments = _given(arguments)
    if arguments["variable"] == spec.study.time and (visits := _visits(spec, each=True)):
        arguments.setdefault("values", visits)
    return Request(arguments, is_main=True)


def _values(spec: Spec, name: str) -> list | None:
    """A dose is compared at the doses given. One unit says little of a curve, such as a spline: it gets quartiles."""
    is_curved = name in spec.encoder.used.computed and name not in spec.encoder.factors
    return given_values(spec, name) or (held_quartiles(spec, name) if is_curved else None)


def requests(spec: Spec, contrasts: Contrasts) -> list[Request]:
    if contrasts is None:
        found = _defaults(spec)
    else:
        found = [_checked(spec, item) for item in (contrasts if isinstance(contrasts, list | tuple) else [contrasts])]
    for request in found:
        if "values" not in request.arguments and (values := _values(spec, request.variable)):
            request.arguments["values"] = values
    return found


def adjustments(spec: Spec, told: Collection[str]) -> list[str]:
    """Sentences that name each predictor which the answer neither compares nor is split by."""
    sentences = []
    untold = [name for name in spec.encoder.predictors if name not in told]
    if spec.study.time in told and (tied := [name for name in untold if name in time_columns(spec)]):
        sentences.append(f"Each value of {spec.study.time} also sets {', '.join(tied)}.")
        untold = [name for name in untold if name not in tied]
    if untold:
        factors = spec.encoder.factors
        named = ", ".join(f"{name} ({len(factors[name]):,} levels)" if name in factors else name for name in untold)
        sentences.append(f"The model also adjusts for {named}. For such an effect, name it among the contrasts.")
    return sentences
