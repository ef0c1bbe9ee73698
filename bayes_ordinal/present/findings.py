"""All that the report and the command line say of a result, computed once."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from bayes_ordinal.checks.review import Checks, check
from bayes_ordinal.effects.contrast import contrast, two_codes
from bayes_ordinal.errors import unknown
from bayes_ordinal.present.background import Background, background, or_omitted, targets_of
from bayes_ordinal.present.describe import usual_scale
from bayes_ordinal.present.headline import headline
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.table import Table
from bayes_ordinal.spec.spec import Spec

type Contrasts = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] | None

_MOST_DEFAULTS = 4
_QUESTION = ("variable", "values", "by", "at")
_KEYS = (*_QUESTION, "target", "scale", "cumulative", "u", "margin")


class Effect(NamedTuple):
    """`question` says what is compared and for whom; `tables` has the answer for each target."""

    question: dict[str, Any]
    is_usual: bool  # whether only the question was given, so that the tables are those of `describe`
    tables: dict[str, Table]
    headline: list[str]


@dataclass(frozen=True)
class Findings:
    """`omitted` has the reasons why an effect that nobody asked for is not given."""

    result: Result
    prob: float
    summary: Table
    effects: list[Effect]
    checks: Checks
    omitted: list[str]

    @cached_property
    def background(self) -> Background:
        """What only a report or the files of tables hold, so a run that just prints does not wait for it."""
        return background(self.result, [effect.question["variable"] for effect in self.effects], self.prob)

    def usual_tables(self) -> list[list[Table]]:
        """The contrasts that `describe` tells, for the first question on each variable."""
        first: dict[str, Effect] = {}
        for effect in self.effects:
            first.setdefault(effect.question["variable"], effect)
        usual = (e if e.is_usual else _effect(self.result, e.question, self.prob, [e]) for e in first.values())
        return [list(effect.tables.values()) for effect in usual]

    def tables(self) -> dict[str, Any]:
        """Every table, by a name that suits a file."""
        more, found = self.background, dict[str, Any](summary=self.summary)
        for number, effect in enumerate(self.effects, 1):
            found |= {f"contrast-{number}-{target}": table for target, table in effect.tables.items()}
        found |= {f"probabilities-{target}": table for target, table in more.probabilities.items()}
        found |= {"heterogeneity": more.spread, "engines": more.comparison, "checks": self.checks.table}
        return {name: table for name, table in found.items() if table is not None}


def requests(spec: Spec, contrasts: Contrasts) -> list[dict[str, Any]]:
    """The arguments of each `contrast`. By default, the first few predictors other than time."""
    if contrasts is None:
        terms, timed = (*spec.encoder.fixed.variables, *spec.encoder.scale.variables), set(spec.study.timed)
        names = list(dict.fromkeys(name for term in terms for name in sorted(term)))
        contrasts = [name for name in names if name not in timed][:_MOST_DEFAULTS] or names[:1]
    items = contrasts if isinstance(contrasts, list | tuple) else [contrasts]
    found = [dict(item) if isinstance(item, Mapping) else {"variable": item} for item in items]
    for request in found:
        for key in request.keys() - set(_KEYS):
            raise unknown("option of a contrast named", key, _KEYS)
        if request.get("variable") not in [*spec.encoder.predictors, spec.time or ""]:
            raise unknown("predictor in the formula named", request.get("variable"), spec.encoder.predictors)
        if "values" not in request and (codes := two_codes(spec, str(request["variable"]))):
            request["values"] = codes
    return found


def _effect(result: Result, request: dict[str, Any], prob: float, earlier: list[Effect]) -> Effect:
    options: dict[str, Any] = {"scale": usual_scale(result.spec)} | request
    u, tables = options.pop("u", 0), dict[str, Table]()
    for target in [options.pop("target")] if "target" in options else targets_of(result):
        # Of two targets, u belongs to the conditional one. With one, contrast itself judges it.
        tables[target] = contrast(result, target=target, u=0 if tables else u, prob=prob, **options)
    question = {key: request[key] for key in _QUESTION if key in request}
    told = any(effect.question == question for effect in earlier)
    return Effect(question, question == request, tables, [] if told else headline(result, question, prob))


def gather(result: Result, contrasts: Contrasts = None, prob: float = 0.95) -> Findings:
    require_result(result, "report")
    summary, effects, omitted = result.summary(prob), list[Effect](), list[str]()
    for request in requests(result.spec, contrasts):
        with or_omitted(omitted, f"The effect of {request['variable']}") if contrasts is None else nullcontext():
            effects.append(_effect(result, request, prob, effects))
    return Findings(result, prob, summary, effects, check(result), omitted)
