"""Which coefficient a planned trial tests, and where it holds."""

from typing import Any

from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.model.spec import Spec


def _columns_read(spec: Spec) -> dict[str, frozenset[str]]:
    """By coefficient of the location, the data's columns that it reads. A per-cut effect has one for each cut."""
    fixed = spec.encoder.fixed
    found: dict[str, frozenset[str]] = {}
    for name, variables, per_cut in zip(fixed.names, fixed.variables, spec.encoder.is_nominal, strict=True):
        found |= dict.fromkeys([f"{name} at {cut}" for cut in spec.layout.cuts] if per_cut else [name], variables)
    return found


def _only_effect(spec: Spec, names: list[str]) -> str:
    """The one coefficient of the location, or the one beside those of time."""
    read, time = _columns_read(spec), spec.time
    timed = set(spec.study.timed) if time else set()
    effects = [name for name, variables in read.items() if not variables <= timed] or list(read) or names
    if len(effects) == 1:
        return effects[0]
    changing = [column for variables in read.values() if variables & timed for column in sorted(variables - timed)]
    if changing:
        last = spec.study.visits[-1]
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
