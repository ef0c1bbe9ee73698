"""Check a formula, a table and the options, and make a Spec of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import as_factor, is_numeric
from bayes_ordinal.data.partitions import varies_within
from bayes_ordinal.data.rows import Roles, read_rows
from bayes_ordinal.data.study.schedule import column_holding, in_given_order
from bayes_ordinal.data.table import coding_orders
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.model.design import Encoder, evaluator_of, group_ids
from bayes_ordinal.model.encoding import encode_all
from bayes_ordinal.model.families import Cumulative
from bayes_ordinal.model.find_study import find_study
from bayes_ordinal.model.formula.references import agreed_orders
from bayes_ordinal.model.formula.terms import ModelTerms, model_terms, variables_of
from bayes_ordinal.model.formula.values import Memory
from bayes_ordinal.model.layout import RESERVED, Layout
from bayes_ordinal.model.links import link_named
from bayes_ordinal.model.priors.prior import Prior
from bayes_ordinal.model.priors.standardise import assign_priors, standardise
from bayes_ordinal.model.spec import Spec, unit_of


def _check_groups(encoder: Encoder, codes: tuple[np.ndarray, ...], copies: np.ndarray, column: str | None) -> None:
    unit = unit_of(encoder.groupings)
    if column is not None:
        if unit is None:
            raise InputError("group_weights= repeats whole groups, but the formula has no group term. Use weights=.")
        if varies_within(pd.Series(copies), codes[unit]):
            raise InputError(
                f"group_weights= needs one value for each {encoder.groupings[unit].name!r}, but {column!r} varies "
                "within them. To repeat single rows, use weights=."
            )
    for place, group in enumerate(encoder.groupings):
        if group.name in RESERVED:
            raise InputError(
                f"The group column {group.name!r} has a name that the results use for themselves. Rename it."
            )
        if len(group.labels) < 2 and not (place == unit and copies[0] > 1):
            raise InputError(
                f"There is only one {group.name!r} ({listing(group.labels)}), so the spread between groups cannot be "
                "estimated. Leave its group term out."
            )
        if group.name in encoder.factors and group.name in encoder.fixed.terms:
            raise InputError(
                f"{group.name!r} is both a factor and a group term, which say the same thing. Keep one of them."
            )


def _factors(terms: ModelTerms, rows: pd.DataFrame, reference: Mapping[str, Any]) -> Mapping[str, list]:
    """The levels of each factor, with its reference first."""
    factors = coding_orders(rows, terms.used, reference)
    if not terms.used.as_factor:
        return factors
    evaluator = evaluator_of(rows, terms.used, factors, Memory({}, rows, np.ones(len(rows))))
    return agreed_orders(variables_of(terms.all), evaluator, reference)


def _check_roles(named: Mapping[str, Any], outcome: str, groupings: list[tuple[str, ...]]) -> None:
    """`named` has the column that each argument names."""
    for key, name in named.items():
        if not isinstance(name, str | None):
            raise InputError(f"{key}= takes the name of a column. Add the values to the data and give that name.")
        grouped = [name in columns for columns in groupings]
        # A time can also group ratings, as in (1 | site/period), if some groups are followed through it.
        is_id = {"time": any(grouped) and all(grouped), "subject": False}.get(key, any(grouped))
        if name == outcome or is_id:
            role = "the outcome" if name == outcome else "a group column"
            wanted = {"time": "the visits", "subject": "those who are followed"}.get(key, "counts")
            raise InputError(f"{key}= names {name!r}, which is {role}. Name the column of {wanted}, or leave it out.")
    if named["subject"] is not None and named["subject"] == named["time"]:
        raise InputError(f"subject= and time= both name {named['time']!r}. Give each its own column.")


def _mapping(value: Any, argument: str, example: str) -> dict:
    if not isinstance(value, Mapping | None):
        raise InputError(f"{argument}= takes a dict such as {example}, not {value!r}.")
    return dict(value or {})


def build_spec(formula: str, data: Any, options: Mapping[str, Any]) -> Spec:
    """`options` holds every keyword argument of Model."""
    terms, link = model_terms(formula, options), link_named(options["link"])
    reference = _mapping(options["reference"], "reference", "{'treatment': 'control'}")
    given_priors = _mapping(options["priors"], "priors", "{'age': 'normal(0, 0.1)'}")
    used, ids = terms.used, terms.ids
    if terms.outcome in used.columns + ids:
        raise InputError(f"The outcome {terms.outcome!r} also stands on the right of the formula. Remove it there.")

    counted = {key: options[key] for key in ("weights", "group_weights") if options[key] is not None}
    time, subject, schedule = options["time"], options["subject"], options["schedule"]
    _check_roles(counted | {"time": time, "subject": subject}, terms.outcome, list(terms.groupings))
    read = read_rows(data, Roles(terms.outcome, used, ids, counted, time, subject), options["levels"])
    source, places, left_out, notes, levels, y, weights, copies = read
    if schedule is not None and (name := time or column_holding(source, used.columns, schedule)):
        source[name] = in_given_order(source[name], schedule)
    rows, by_level = source.iloc[places], np.bincount(y, weights * copies, len(levels))
    factors = _factors(terms, rows, reference)
    groups = [group_ids(rows, columns) for columns in terms.groupings]
    encoder, design, codes = encode_all(terms, rows, factors, groups, Memory({}, rows, weights * copies))
    _check_groups(encoder, codes, copies, options["group_weights"])
    if len(set(names := Layout(levels, encoder).names)) < len(names):
        raise InputError(f"Two parameters would share a name among {listing(names, 20)}. Rename a column or a level.")
    priors = assign_priors(encoder, given_priors)
    scaling = standardise(encoder, design, by_level, weights * copies, options["thresholds"], priors)

    study = find_study(read, terms.outcome, encoder, codes, options)
    for name in {*encoder.factors, *filter(None, [study.time])}:
        # As a Categorical, visits whose order is not known would pass for being in order.
        in_doubt = name == study.occasion and study.schedule is not None and not study.schedule.ordered
        if not is_numeric(source[name]) and name not in encoder.compared and not in_doubt:
            source[name] = as_factor(source[name])
    settled = dict(options) | {
        "levels": list(levels),
        "schedule": None if schedule is None else study.visits,
        "absorbing": None if options["absorbing"] is None else list(study.absorbing),
        "reference": {name: encoder.factors[name][0] for name in reference},
        "priors": {key: str(Prior.parse(prior)) for key, prior in given_priors.items()},
    }
    return Spec(
        formula=formula, options=settled, source=source, used=places, left_out=left_out,
        notes=notes, outcome=terms.outcome, levels=levels, family=Cumulative(link),
        study=study, y=y, weights=weights, copies=copies, encoder=encoder, design=design, codes=codes,
        priors=tuple(priors), scaling=scaling,
    )  # fmt: skip
