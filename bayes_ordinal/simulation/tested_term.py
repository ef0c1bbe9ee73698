"""Which coefficient a planned trial tests, and where it holds."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.spec.spec import Spec


def _columns_read(spec: Spec) -> dict[str, frozenset[str]]:
    """By coefficient of the location, the data's columns that it reads. A per-cut effect has one for each cut."""
    fixed = spec.encoder.fixed
    found: dict[str, frozenset[str]] = {}
    for name, variables, per_cut in zip(fixed.names, fixed.variables, spec.encoder.is_nominal, strict=True):
        found |= dict.fromkeys([f"{name} at {cut}" for cut in spec.layout.cuts] if per_cut else [name], variables)
    return found


def _visit_column(spec: Spec) -> str | None:
    """The time column, if it was named or all groups pass through it in one order, as a crossover's arms do not."""
    if spec.time is None or spec.unit is None or spec.options.get("time") is not None:
        return spec.time
    codes, visits = spec.codes[spec.unit], pd.factorize(spec.data[spec.time])[0]
    order = np.argsort(codes, kind="stable")
    steps = np.column_stack([visits[order][:-1], visits[order][1:]])[np.diff(codes[order]) == 0]
    taken = set(map(tuple, np.unique(steps, axis=0).tolist()))
    return None if any((later, earlier) in taken for earlier, later in taken) else spec.time


def _only_effect(spec: Spec, names: list[str]) -> str:
    """The one coefficient of the location, or the one beside those of time."""
    read, time = _columns_read(spec), _visit_column(spec)
    effects = [name for name, variables in read.items() if variables != {time}] or list(read) or names
    if len(effects) == 1:
        return effects[0]
    changing = [column for variables in read.values() if time in variables for column in sorted(variables - {time})]
    if changing:
        (last,) = spec.data[time].iloc[-1:].tolist()
        request = {"variable": changing[0], "target": "population", "scale": "superiority", "at": {time: last}}
        raise InputError(
            f"A trial tests one number, and the effect of {changing[0]!r} changes with {time!r}. Say when, as in "
            f"contrast={request}, or name a coefficient with term=, one of {listing(effects, 20)}."
        )
    raise InputError(
        f"A trial tests one number, and the formula has several effects. Say which with term=, one of "
        f"{listing(effects, 20)}, or with contrast=."
    )


def tested_term(spec: Spec, term: Any) -> str:
    """The coefficient that `term` names. Without one, the formula must leave no choice."""
    kinds = zip(spec.layout.names, spec.layout.kinds, strict=True)
    names = [name for name, kind in kinds if kind in ("beta", "nominal", "log_scale")]
    if not names:
        raise InputError("The formula has no coefficient to test. Add a predictor, such as treatment.")
    if term is None:
        return _only_effect(spec, names)
    fixed = spec.encoder.fixed
    of_term = [name for name, its in zip(fixed.names, fixed.terms, strict=True) if its == term and name in names]
    name = of_term[0] if len(of_term) == 1 else term
    if name not in names:
        raise unknown("coefficient", term, names)
    return name


def where_it_holds(spec: Spec, name: str) -> str:
    """For a coefficient that interacts with other predictors, their values at which it is the effect. Else nothing."""
    read = _columns_read(spec)
    own = read.get(name, frozenset())
    others = sorted({column for variables in read.values() if own and variables > own for column in variables - own})
    if not others:
        return ""
    values = [
        f"{column} = {spec.references[column]}" if column in spec.references else f"the terms in {column} are 0"
        for column in others
    ]
    return f", which is the effect only where {' and '.join(values)}"
