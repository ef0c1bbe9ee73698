"""Refuse a Model where a result is needed, and the reverse."""

from typing import Any

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.result import Result


def _has_spec(source: Any) -> bool:
    """Model lies above this folder, so it is known by its Spec."""
    return isinstance(getattr(source, "spec", None), Spec)


def spec_of(source: Any, function: str) -> Spec:
    """The Spec of a Model or of a result."""
    if not _has_spec(source):
        raise InputError(f"{function} takes a Model or a result such as model.fit(), not {type(source).__name__}.")
    return source.spec


def spec_of_model(model: Any, function: str) -> Spec:
    """The Spec of what a user passed as a Model."""
    if isinstance(model, Result) or not _has_spec(model):
        hint = "result.model" if isinstance(model, Result) else "bo.Model(formula, data)"
        raise InputError(f"{function} takes a Model, not {type(model).__name__}. Pass {hint}.")
    return model.spec


def require_result(result: Any, function: str) -> None:
    if not isinstance(result, Result):
        raise InputError(
            f"{function} takes a fitted result, not {type(result).__name__}. "
            "Pass model.fit(), bo.wald(model) or bo.gee(model)."
        )


def require_fit(fit: Any, function: str, mend: str = "") -> None:
    if not (isinstance(fit, Result) and fit.engine == "NUTS"):
        raise InputError(f"{function} takes the result of model.fit(), not {type(fit).__name__}. {mend}".strip())
