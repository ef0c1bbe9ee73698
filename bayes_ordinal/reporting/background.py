"""The tables that stand behind a report's answer: probabilities, the groups' spread, and the other engines."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from bayes_ordinal.errors import FitWarning, InputError
from bayes_ordinal.estimands.heterogeneity import heterogeneity
from bayes_ordinal.estimands.population.derived import refuse_derived
from bayes_ordinal.estimands.predictors import MOST_LEVELS
from bayes_ordinal.estimands.probabilities import probabilities
from bayes_ordinal.estimands.side_by_side import side_by_side
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.table import Table

_MOST_SHOWN = 12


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


def _split(spec: Spec, variables: list[str]) -> list[str]:
    """The default columns of a picture, with the first variable asked about as the arm if it has few values."""
    from bayes_ordinal.plot.axis import default_columns

    usual, study = default_columns(spec), spec.study
    if variables and variables[0] not in (*usual, *study.timed) and spec.data[variables[0]].nunique() <= MOST_LEVELS:
        usual = [variables[0], *(name for name in usual if name == study.occasion)]
    # Beside an arm, a long list of items would bury the answer.
    if len(usual) > 1 and not study.is_time and len(study.visits) > _MOST_SHOWN:
        return usual[:1]
    return usual


def _cells(spec: Spec, by: list[str]) -> dict[str, Any]:
    """Everyone is given each arm, as in a contrast, so that the probabilities differ by just the stated effect."""
    from bayes_ordinal.plot.axis import held_values, is_off_schedule

    study = spec.study
    arms = [name for name in by if name not in study.timed]
    try:
        refuse_derived(spec, arms)
    except InputError:
        arms = []
    at, visits = {name: held_values(spec, name) for name in arms}, study.visits
    if study.time in by and len(visits) > _MOST_SHOWN:
        at[study.time] = [visits[place] for place in np.linspace(0, len(visits) - 1, MOST_LEVELS).round().astype(int)]
    elif study.time in by and not study.is_followed and is_off_schedule(spec):
        at[study.time] = visits
    return {"by": [name for name in by if name not in at], "at": at}


def _comparison(result: Result, prob: float, reasons: list[str]) -> Table | None:
    from bayes_ordinal.inference.gee.fit import gee
    from bayes_ordinal.inference.wald.fit import wald

    results, others = [result], dict[str, Any]()
    if result.has_draws or result.is_marginal:
        others["Wald"] = wald
    if not result.is_marginal:
        others["GEE"] = gee
    # Their warnings reach the reader as notes of the table.
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        for name, engine in others.items():
            with or_omitted(reasons, name):
                results.append(engine(result.model))
    with or_omitted(reasons, "The comparison"):
        return side_by_side(*results, prob=prob)
    return None


def background(result: Result, variables: list[str], prob: float) -> Background:
    by, shares, omitted = _split(result.spec, variables), {}, {"effects": list[str](), "comparison": list[str]()}
    cells = _cells(result.spec, by)
    spread = heterogeneity(result, prob=prob) if result.has_group_effects else None
    if result.spec.study.absorbing or result.spec.study.lagged:
        reason = "a rating depends on the one before, so this model cannot give the population's shares."
        omitted["effects"].append(f"The table of probabilities is left out: {reason}")
        omitted["comparison"].append(f"The comparison of population-averaged coefficients is left out: {reason}")
        return Background(by, {}, spread, None, omitted)
    with or_omitted(omitted["effects"], "The table of probabilities"):
        shares = {target: probabilities(result, target=target, prob=prob, **cells) for target in result.targets}
    return Background(by, shares, spread, _comparison(result, prob, omitted["comparison"]), omitted)
