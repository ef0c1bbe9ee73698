"""The call that fits a better model, as Python that runs wherever the user's table is named `data`."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.formula import Bar, parse
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import quoted
from bayes_ordinal.public_model import Model
from bayes_ordinal.results.result import Result

_DEFAULTS = {"link": "logit", "thresholds": "flexible"}


class Mend(NamedTuple):
    """A piece of advice. `data` is the Python for a table that also has the new `columns`."""

    words: str
    changes: Mapping[str, Any]  # to Model's arguments
    data: str = "data"
    columns: Mapping[str, pd.Series] | None = None


def group_terms(spec: Spec) -> list[Bar]:
    return list(parse(spec.formula).bars)


def as_written(spec: Spec, term: str) -> str:
    """formulaic drops the backticks of a plain column when it prints a term."""
    return ":".join(quoted(part) if part in spec.encoder.predictors else part for part in term.split(":"))


def formula_with(spec: Spec, terms: Iterable[str] = (), bars: Iterable[Bar] | None = None) -> str:
    """The formula with more fixed terms, or with other group terms."""
    parts = parse(spec.formula)
    groups = [
        f"({bar.effects} {'|' if bar.correlated else '||'} {':'.join(map(quoted, bar.columns))})"
        for bar in (parts.bars if bars is None else bars)
    ]
    offsets = [f"offset{offset.removeprefix('I')}" for offset in parts.offsets]
    return f"{quoted(parts.outcome)} ~ {' + '.join([parts.fixed, *terms, *offsets, *groups])}"


def with_intercepts(spec: Spec, columns: tuple[str, ...]) -> str:
    """The formula with one more group term."""
    return formula_with(spec, bars=[*group_terms(spec), Bar("1", columns, True)])


def with_term(spec: Spec, option: str, term: str) -> dict[str, str]:
    """`nominal=` or `scale=` with one more term."""
    return {option: f"~ {term}" if spec.options[option] is None else f"{spec.options[option]} + {term}"}


def _was_given(key: str, value: Any) -> bool:
    # An empty absorbing= says something: that there is no such level.
    return value is not None if key == "absorbing" else bool(value) and value != _DEFAULTS.get(key)


def model_call(spec: Spec, data: str = "data", **changes: Any) -> str:
    options = {**spec.options, **changes}
    formula = options.pop("formula", spec.formula)
    given = [f"{key}={value!r}" for key, value in options.items() if _was_given(key, value)]
    return f"bo.Model({', '.join([repr(formula), data, *given])})"


def fit_call(result: Result, data: str = "data", **changes: Any) -> str:
    """By the result's own engine."""
    return result.call(model_call(result.stated, data, **changes))


def changed_model(spec: Spec, changes: Mapping[str, Any], columns: Mapping[str, Any] | None = None) -> Model | None:
    """None if the changes make no valid model of these data, as where a new term is aliased with the others."""
    data = spec.source.assign(**columns or {})
    try:
        return Model(**{"formula": spec.formula, "data": data, **spec.options, **changes})
    except InputError:
        return None


def first_valid(result: Result, mends: Iterable[Mend], otherwise: str) -> str:
    """The first piece of advice that makes a valid model, with its call."""
    spec = result.stated
    for mend in mends:
        if (model := changed_model(spec, mend.changes, mend.columns)) is None:
            continue
        if not result.can_fit(model.spec):
            return f"{mend.words}. That is too large for bo.wald:\n{model_call(spec, mend.data, **mend.changes)}.fit()"
        return f"{mend.words}:\n{fit_call(result, mend.data, **mend.changes)}"
    return otherwise
