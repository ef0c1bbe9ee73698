"""What a function was handed: a Model or a result, and what that result offers."""

from typing import TYPE_CHECKING, Any, TypeGuard

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.result import Result

if TYPE_CHECKING:
    from bayes_ordinal.results.delta import DeltaResult
    from bayes_ordinal.results.fit import Fit
    from bayes_ordinal.results.gee_fit import GeeFit


def has_draws(source: Any) -> TypeGuard["Fit"]:
    """Whether it offers draws, with the sampler's diagnostics."""
    return isinstance(source, Result) and source.has_draws


def has_covariance(source: Any) -> TypeGuard["DeltaResult"]:
    """Whether it offers an estimate with its covariance, and the state of the search for it."""
    return isinstance(source, Result) and source.takes_differences


def is_marginal(source: Any) -> TypeGuard["GeeFit"]:
    """Whether it offers clusters and a working association, in the place of group effects."""
    return isinstance(source, Result) and source.is_marginal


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
    if not (isinstance(fit, Result) and fit.has_draws):
        raise InputError(f"{function} takes the result of model.fit(), not {type(fit).__name__}. {mend}".strip())
