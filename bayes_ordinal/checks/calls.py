"""The call that fits a better model, as Python that runs wherever the user's table is named `data`."""

from collections.abc import Iterable
from typing import Any

from bayes_ordinal.engines.gee import FEW_GROUPS
from bayes_ordinal.errors import InputError
from bayes_ordinal.model import Model
from bayes_ordinal.results.gee_fit import GeeFit
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.wald_fit import WaldFit
from bayes_ordinal.spec.formula import Bar, parse
from bayes_ordinal.spec.spec import Spec
from bayes_ordinal.spec.statement import quoted

_DEFAULTS = {"link": "logit", "thresholds": "flexible"}


def formula_with(spec: Spec, terms: Iterable[str] = (), bars: Iterable[Bar] | None = None) -> str:
    """The formula with more fixed terms, or with other group terms."""
    parts = parse(spec.formula)
    groups = [
        f"({bar.effects} {'|' if bar.correlated else '||'} {':'.join(map(quoted, bar.columns))})"
        for bar in (parts.bars if bars is None else bars)
    ]
    offsets = [f"offset{offset.removeprefix('I')}" for offset in parts.offsets]
    return f"{quoted(parts.outcome)} ~ {' + '.join([parts.fixed, *terms, *offsets, *groups])}"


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


def gee_call(result: GeeFit, model: str, association: str) -> str:
    """With the result's correction, where that is not the automatic one."""
    options = [f"association={association!r}"] * (association != "independence")
    if (corrected := result.df is not None) != (result.groups < FEW_GROUPS):
        options.append(f"correction={'mancl-derouen' if corrected else 'none'!r}")
    return f"bo.gee({', '.join([model, *options])})"


def fit_call(result: Result, data: str = "data", **changes: Any) -> str:
    """By the result's own engine."""
    model = model_call(result.model.spec, data, **changes)
    if isinstance(result, WaldFit):
        return f"bo.wald({model}{', prior=True' * result.prior})"
    if isinstance(result, GeeFit):
        return gee_call(result, model, result.association)
    return f"{model}.fit()"


def first_valid(result: Result, candidates: Iterable[tuple[str, dict[str, Any]]], otherwise: str) -> str:
    """The first piece of advice whose changes make a valid model of these data, with its call."""
    spec = result.model.spec
    for words, changes in candidates:
        try:
            Model(**{"formula": spec.formula, "data": spec.source, **spec.options, **changes})
        except InputError:
            continue
        return f"{words}:\n{fit_call(result, **changes)}"
    return otherwise
