"""The tables that stand behind a report's answer: probabilities, the groups' spread, and the other engines."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from bayes_ordinal.effects.derived import refuse_derived
from bayes_ordinal.effects.heterogeneity import heterogeneity
from bayes_ordinal.effects.probabilities import probabilities
from bayes_ordinal.effects.side_by_side import side_by_side
from bayes_ordinal.errors import FitWarning, InputError
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.table import Table
from bayes_ordinal.spec.spec import Spec

_MOST_ARMS = 8


class Background(NamedTuple):
    """`by` splits the ratings and the probabilities. `omitted` has reasons by section."""

    by: list[str]
    probabilities: dict[str, Table]
    spread: Table | None
    comparison: Table | None
    omitted: dict[str, list[str]]


@contextmanager
def or_omitted(reasons: list[str], what: str) -> Iterator[None]:
    """A part that the user did not ask for, and that this model cannot give, leaves its reason instead."""
    try:
        yield
    except InputError as error:
        reasons.append(f"{what} is left out. {error}")


def targets_of(result: Result) -> list[str]:
    return ["population"] if result.engine == "GEE" else ["conditional", "population"]


def _split(spec: Spec, variables: list[str]) -> list[str]:
    """The default columns of a picture, with the first variable asked about as the arm if it has few values."""
    from bayes_ordinal.plot.axis import default_columns

    usual = default_columns(spec)
    if not variables or variables[0] in (*usual, spec.study.occasion) or spec.data[variables[0]].nunique() > _MOST_ARMS:
        return usual
    return [variables[0], *(name for name in usual if name == spec.study.occasion)]


def _cells(spec: Spec, by: list[str]) -> dict[str, Any]:
    """Everyone is given each arm, as in a contrast, so that the probabilities differ by just the stated effect."""
    from bayes_ordinal.plot.axis import held_values

    arms = [name for name in by if name not in spec.study.timed]
    try:
        refuse_derived(spec, arms)
    except InputError:
        arms = []
    return {"by": [name for name in by if name not in arms], "at": {name: held_values(spec, name) for name in arms}}


def _comparison(result: Result, prob: float, reasons: list[str]) -> Table | None:
    from bayes_ordinal.engines.gee import gee
    from bayes_ordinal.engines.wald import wald

    results = [result]
    # Their warnings reach the reader as notes of the table.
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        for name, engine in (("Wald", wald), ("GEE", gee)):
            with or_omitted(reasons, name):
                results += [engine(result.model)] if name != result.engine else []
    with or_omitted(reasons, "The comparison"):
        return side_by_side(*results, prob=prob)
    return None


def background(result: Result, variables: list[str], prob: float) -> Background:
    by, shares, omitted = _split(result.spec, variables), {}, {"effects": list[str](), "comparison": list[str]()}
    cells = _cells(result.spec, by)
    with or_omitted(omitted["effects"], "The table of probabilities"):
        shares = {target: probabilities(result, target=target, prob=prob, **cells) for target in targets_of(result)}
    spread = heterogeneity(result, prob=prob) if result.spec.groupings and result.engine != "GEE" else None
    return Background(by, shares, spread, _comparison(result, prob, omitted["comparison"]), omitted)
