"""All that the report and the command line say of a result, computed once."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from bayes_ordinal.checks.review import Checks, check
from bayes_ordinal.effects.contrast import contrast
from bayes_ordinal.effects.heterogeneity import heterogeneity
from bayes_ordinal.effects.population import schedule
from bayes_ordinal.effects.probabilities import probabilities
from bayes_ordinal.effects.side_by_side import side_by_side
from bayes_ordinal.effects.targets import require_result
from bayes_ordinal.engines.gee import gee
from bayes_ordinal.engines.wald import wald
from bayes_ordinal.errors import FitWarning, InputError, unknown
from bayes_ordinal.plot.axis import default_columns
from bayes_ordinal.present.headline import headline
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
    tables: dict[str, Table]
    headline: list[str]


@dataclass(frozen=True)
class Findings:
    """`omitted` has, by part, the reasons why something has no meaning for this result."""

    result: Result
    prob: float
    summary: Table
    effects: list[Effect]
    probabilities: dict[str, Table]
    spread: Table | None
    comparison: Table | None
    checks: Checks
    omitted: Mapping[str, list[str]]

    def tables(self) -> dict[str, Any]:
        """Every table, by a name that suits a file."""
        found: dict[str, Any] = {"summary": self.summary}
        for number, effect in enumerate(self.effects, 1):
            found |= {f"contrast-{number}-{target}": table for target, table in effect.tables.items()}
        found |= {f"probabilities-{target}": table for target, table in self.probabilities.items()}
        found |= {"heterogeneity": self.spread, "engines": self.comparison, "checks": self.checks.table}
        return {name: table for name, table in found.items() if table is not None}


@contextmanager
def or_omitted(reasons: list[str], what: str) -> Iterator[None]:
    """A part that the user did not ask for, and that this model cannot give, leaves its reason instead."""
    try:
        yield
    except InputError as error:
        reasons.append(f"{what} is left out. {error}")


def requests(spec: Spec, contrasts: Contrasts) -> list[dict[str, Any]]:
    """The arguments of each `contrast`. By default, the first few predictors other than time."""
    if contrasts is None:
        read = {name for part in (spec.encoder.fixed, spec.encoder.scale) for names in part.variables for name in names}
        names, timed = [name for name in spec.encoder.predictors if name in read], set(schedule(spec))
        contrasts = [name for name in names if name not in timed][:_MOST_DEFAULTS] or names[:1]
    items = contrasts if isinstance(contrasts, list | tuple) else [contrasts]
    found = [dict(item) if isinstance(item, Mapping) else {"variable": item} for item in items]
    for request in found:
        for key in request.keys() - set(_KEYS):
            raise unknown("option of a contrast named", key, _KEYS)
        if request.get("variable") not in [*spec.encoder.predictors, spec.time or ""]:
            raise unknown("predictor in the formula named", request.get("variable"), spec.encoder.predictors)
    return found


def _targets(result: Result) -> list[str]:
    return ["population"] if result.engine == "GEE" else ["conditional", "population"]


def _effect(result: Result, request: dict[str, Any], prob: float, earlier: list[Effect]) -> Effect:
    options = {"scale": "odds_ratio" if result.spec.link.name == "logit" else "link"} | request
    u, tables = options.pop("u", 0), {}
    for target in [options.pop("target")] if "target" in options else _targets(result):
        # Of two targets, u belongs to the conditional one. With one, contrast itself judges it.
        tables[target] = contrast(result, target=target, u=0 if tables else u, prob=prob, **options)
    question = {key: request[key] for key in _QUESTION if key in request}
    told = any(effect.question == question for effect in earlier)
    return Effect(question, tables, [] if told else headline(result, question, prob))


def _comparison(result: Result, prob: float, reasons: list[str]) -> Table | None:
    results = [result]
    # Their warnings reach the reader as notes of the table.
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        for name, engine in (("Wald", wald), ("GEE", gee)):
            with or_omitted(reasons, name):
                results += [engine(result.model)] if name != result.engine else []
    with or_omitted(reasons, "The comparison"):
        return side_by_side(*results, prob=prob)
    return None


def gather(result: Result, contrasts: Contrasts = None, prob: float = 0.95) -> Findings:
    require_result(result, "report")
    summary, omitted = result.summary(prob), defaultdict[str, list[str]](list)
    effects: list[Effect] = []
    for request in requests(result.spec, contrasts):
        if contrasts is not None:
            effects.append(_effect(result, request, prob, effects))
            continue
        with or_omitted(omitted["effects"], f"The effect of {request['variable']}"):
            effects.append(_effect(result, request, prob, effects))
    shares, spread = {}, None
    with or_omitted(omitted["effects"], "The table of probabilities"):
        by = default_columns(result.spec)
        shares = {target: probabilities(result, target=target, by=by, prob=prob) for target in _targets(result)}
    if result.spec.groupings and result.engine != "GEE":
        spread = heterogeneity(result, prob=prob)
    comparison = _comparison(result, prob, omitted["comparison"])
    return Findings(result, prob, summary, effects, shares, spread, comparison, check(result), omitted)
