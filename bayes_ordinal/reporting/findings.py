"""All that the report and the command line say of a result, computed once."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from bayes_ordinal.checks.review import Checks, check
from bayes_ordinal.errors import UnanswerableError
from bayes_ordinal.reporting.background import Background, background, or_omitted
from bayes_ordinal.reporting.describe import answer, why_not
from bayes_ordinal.reporting.headline import Headline, abridged, conditional_headline, headline, margin_sentences
from bayes_ordinal.reporting.questions import Contrasts, Request, adjustments, requests
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.table import Table


class Effect(NamedTuple):
    """`tables` has the answer for each target. `refusal` says why there is no population-averaged one."""

    request: Request
    tables: dict[str, Table]
    headline: Headline
    refusal: str | None


@dataclass(frozen=True)
class Findings:
    """`omitted` has the reasons why an effect is not given, and `adjustments` name the predictors not asked about."""

    result: Result
    prob: float
    summary: Table
    effects: list[Effect]
    checks: Checks
    omitted: list[str]
    adjustments: list[str]

    @cached_property
    def background(self) -> Background:
        """What only a report or the files of tables hold, so a run that just prints does not wait for it."""
        main = [effect.request.variable for effect in self.effects if effect.request.is_main]
        return background(self.result, main, self.prob)

    def headlines(self, *, main: bool | None = None) -> Iterator[Headline]:
        """Of the main effects, the others, or all. A note that holds for a run of them stands after the last."""
        chosen = [e.headline for e in self.effects if e.headline.sentences and main in (None, e.request.is_main)]
        for place, one in enumerate(chosen, 1):
            later = chosen[place].notes if place < len(chosen) else []
            yield Headline(one.sentences, [note for note in one.notes if note not in later])

    def usual_tables(self) -> list[Table]:
        """The contrasts that `describe` tells, for the first question on each main variable that has a headline."""
        first: dict[str, Effect] = {}
        for effect in self.effects:
            if effect.request.is_main and effect.refusal is None:
                first.setdefault(effect.request.variable, effect)
        usual = (_usual(self.result, effect.request, effect.tables, self.prob) for effect in first.values())
        return [abridged(self.result.spec, table) for tables in usual for table in tables.values()]

    def tables(self) -> dict[str, Any]:
        """Every table, by a name that suits a file."""
        more, found = self.background, dict[str, Any](summary=self.summary)
        for number, effect in enumerate(self.effects, 1):
            found |= {f"contrast-{number}-{target}": table for target, table in effect.tables.items()}
        found |= {f"probabilities-{target}": table for target, table in more.probabilities.items()}
        found |= {"heterogeneity": more.spread, "engines": more.comparison, "checks": self.checks.table}
        return {name: table for name, table in found.items() if table is not None}


def _usual(result: Result, request: Request, tables: dict[str, Table], prob: float) -> dict[str, Table]:
    """The request's question on `describe`'s scale."""
    return tables if request.question == request.arguments else answer(result, request.question, prob).tables


def _effect(result: Result, request: Request, prob: float, earlier: list[Effect]) -> Effect:
    arguments, refusal = dict(request.arguments), None
    if arguments.get("scale") == "superiority":
        arguments.pop("cut", None)  # it still chooses the headline's cut
    tables, cumulative = answer(result, arguments, prob).tables, arguments.get("cumulative", False)
    try:
        told = headline(result, request.question, prob, lower=cumulative not in (False, "above"))
    except UnanswerableError as error:
        refusal, usual = str(error), _usual(result, request, tables, prob)
        told = conditional_headline(result, usual["conditional"]) if "conditional" in usual else Headline([], [])
    said = {sentence for effect in earlier for sentence in effect.headline.sentences}
    sentences = [] if said.issuperset(told.sentences) else told.sentences
    notes = list(told.notes)
    if "margin" in arguments and tables:
        table = tables["population"] if "population" in tables else next(iter(tables.values()))
        sentences = [*sentences, *margin_sentences(result.spec, table)]
        if refusal is None and "population" not in tables:
            notes.append(f"The effect that is set against the margin is {table.attrs['target_words']}.")
    return Effect(request, tables, Headline(sentences, notes), refusal)


def _refusals(effects: list[Effect]) -> Iterator[str]:
    """Each reason once, with the variables that it concerns."""
    for reason in dict.fromkeys(effect.refusal for effect in effects if effect.refusal):
        refused = [effect for effect in effects if effect.refusal == reason]
        variables = list(dict.fromkeys(effect.request.variable for effect in refused))
        yield why_not(reason, variables, only_population=any(effect.headline.sentences for effect in refused))


def gather(result: Result, contrasts: Contrasts = None, prob: float = 0.95) -> Findings:
    require_result(result, "report")
    summary, effects, omitted = result.summary(prob), list[Effect](), list[str]()
    asked = requests(result.stated, contrasts)
    for request in asked:
        with or_omitted(omitted, f"The effect of {request.variable}") if contrasts is None else nullcontext():
            effects.append(_effect(result, request, prob, effects))
    omitted += _refusals(effects)
    told = {request.variable for request in asked}
    told.update(name for effect in effects for table in effect.tables.values() for name in table.attrs["cells"])
    return Findings(result, prob, summary, effects, check(result), omitted, adjustments(result.spec, told))
