"""One reference level for each factor, whether `reference=` or a term such as C(arm, levels=[...]) names it."""

from collections.abc import Collection, Iterable, Mapping

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.formula.codings import TREATMENT, Request, base_place, listed_order
from bayes_ordinal.model.formula.evaluate import Evaluator, computing
from bayes_ordinal.model.formula.expression import Expression


def asked_order(variable: Expression, evaluator: Evaluator) -> list | None:
    """The levels with its reference first, if the variable names a reference for a column."""
    if variable.factor_column is None:
        return None
    with computing(variable):
        request = evaluator.value(variable.tree)
        if not isinstance(request, Request) or request.contrast.kind != TREATMENT:
            return None
        if request.levels is None and request.contrast.base is None:
            return None
        levels = list(evaluator.factors[variable.factor_column])
        order = levels if request.levels is None else listed_order(request.levels, levels)
        order.insert(0, order.pop(base_place(request.contrast, order)))
    return order


def agreed_orders(variables: Iterable[Expression], evaluator: Evaluator, given: Collection[str]) -> Mapping[str, list]:
    """The factors' levels, reference first. `given` are the factors in `reference=`."""
    factors, named_by = dict(evaluator.factors), dict.fromkeys(given, "reference=")
    for variable in variables:
        if (order := asked_order(variable, evaluator)) is not None:
            name = str(variable.factor_column)
            if name in named_by and order[0] != factors[name][0]:
                raise InputError(
                    f"{variable.text} takes {order[0]!r} as the reference of {name!r}, but {named_by[name]} takes "
                    f"{factors[name][0]!r}. Name the reference once."
                )
            factors[name], named_by[name] = order, variable.text
    return factors
