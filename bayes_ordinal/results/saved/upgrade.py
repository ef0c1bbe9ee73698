"""Work out what a fit of format 1 or 2 did not store, by the rules of the releases that wrote it.

These rules are history. They must not follow those by which a new model is built.
"""

import ast
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted, ns

from bayes_ordinal.data.levels import as_factor
from bayes_ordinal.data.uses import Uses
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.model.design import evaluator_of
from bayes_ordinal.model.encoding import encode_all
from bayes_ordinal.model.formula.expression import function_of
from bayes_ordinal.model.formula.functions import STATEFUL
from bayes_ordinal.model.formula.references import asked_order
from bayes_ordinal.model.formula.terms import ModelTerms, model_terms, variables_of
from bayes_ordinal.model.formula.values import Memory, texts
from bayes_ordinal.model.layout import Layout
from bayes_ordinal.model.priors.standardise import assign_priors
from bayes_ordinal.results.saved.columns import unpack_label
from bayes_ordinal.results.saved.model import ANOTHER_MODEL, Stored, mismatches, numbered_groups, stored_priors
from bayes_ordinal.results.saved.upgrade_terms import Rewriter

_COUNTS = ("weights", "group_weights")


def _formulas(record: Mapping[str, Any]) -> str:
    return " + ".join(filter(None, [record["formula"], record["options"]["nominal"], record["options"]["scale"]]))


def _rows_used(source: pd.DataFrame, record: Mapping[str, Any]) -> tuple[np.ndarray, dict[str, int]]:
    """The complete rows. The time column might be missing, unless the model reads it."""
    options = record["options"]
    counts = [options[key] for key in _COUNTS if options[key] is not None]
    time = options["time"]
    in_model = time in counts or re.search(rf"(?<![\w.]){re.escape(str(time))}(?![\w.])", _formulas(record))
    reasons = {f"missing {name}": source[name].isna() for name in source if name != time or in_model}
    reasons |= {f"{name} of 0": source[name].to_numpy(float, na_value=np.nan) == 0 for name in counts}
    keep, left_out = np.ones(len(source), bool), {}
    for reason, rows in reasons.items():
        if count := int((keep & np.asarray(rows)).sum()):
            left_out[reason] = count
            keep &= ~np.asarray(rows)
    return np.flatnonzero(keep), left_out


def _factors(rows: pd.DataFrame, references: Mapping[str, Any]) -> dict[str, list]:
    """A factor was stored as numbers, or as a Categorical in its order."""
    factors = {}
    for name, level in references.items():
        column = rows[name]
        held = column.array.remove_unused_categories() if column.dtype == "category" else as_factor(column)
        levels = factors[name] = held.categories.tolist()
        levels.insert(0, levels.pop(texts(levels).index(texts([unpack_label(level)])[0])))
    return factors


def _id_codes(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes
    if column.dtype.kind in "biufMm":
        return pd.factorize(column, sort=True)[0]
    codes, ids = pd.factorize(column)
    return np.argsort(natsorted(range(len(ids)), key=[*map(str, ids.tolist())].__getitem__, alg=ns.IGNORECASE))[codes]


def _group_codes(rows: pd.DataFrame, columns: tuple[str, ...]) -> np.ndarray:
    codes = np.zeros(len(rows), np.int64)
    for inner in (_id_codes(rows[name]) for name in columns):
        codes = pd.factorize(codes * (int(inner.max()) + 1) + inner, sort=True)[0]
    return codes


def _confusable(terms: ModelTerms) -> list[list[str]]:
    """Calls that shared one fitted state, as the signs in their columns' names all became underscores."""
    found: dict[str, dict[str, None]] = {}
    for node in (node for variable in variables_of(terms.all) for node in ast.walk(variable.tree)):
        if function_of(node) in STATEFUL:
            text = ast.unparse(node)
            found.setdefault(re.sub("`([^`]*)`", lambda name: re.sub(r"\W", "_", name[1]), text), {})[text] = None
    return [list(calls) for calls in found.values() if len(calls) > 1]


def _share_as_sampled(stored: Stored, terms: ModelTerms, groups: list[pd.Categorical]) -> list[str]:
    """Which call lent its state to the others was chance, so the stored summary of the design decides."""
    rows, notes = stored.source.iloc[stored.used], []

    def misfit(change: dict[str, Any]) -> float:
        memory = Memory(stored.fitted | {"calls": stored.fitted["calls"] | change})
        try:
            return mismatches(*encode_all(terms, rows, stored.factors, groups, memory)[1:], stored.design)
        except InputError:
            return np.inf

    for calls in _confusable(terms):
        changes: dict[str | None, dict] = {None: {}}
        changes |= {lender: dict.fromkeys(calls, stored.fitted["calls"][lender]) for lender in calls}
        if (lender := min(changes, key=lambda key: misfit(changes[key]))) is not None:
            stored.fitted["calls"].update(changes[lender])
            notes.append(
                f"An earlier release gave {' and '.join(calls)} the same centre, scale or knots, those of {lender}. "
                "The fit keeps them; a new model gives each its own."
            )
    return notes


def _other_notes(stored: Stored, terms: ModelTerms) -> list[str]:
    rows, variables, notes = stored.source.iloc[stored.used], variables_of(terms.all), []
    evaluator = evaluator_of(rows, terms.used, stored.factors, Memory(stored.fitted))
    for variable in variables:
        order, name = asked_order(variable, evaluator), str(variable.factor_column)
        if order is not None and order[0] != stored.factors[name][0]:
            notes.append(
                f"The coefficients of {variable.text} compare with {order[0]!r}, and contrasts with "
                f"{stored.factors[name][0]!r}, as in the earlier release that saved the fit."
            )
    fitted = [v.text for v in variables if any(function_of(node) in STATEFUL for node in ast.walk(v.tree))]
    if fitted and any(stored.options[key] is not None for key in _COUNTS):
        notes.append(
            f"An earlier release ignored the weights in the centres and knots of {', '.join(fitted)}. "
            "The fit keeps those; a new model counts the weights."
        )
    return notes


def upgraded(record: Mapping[str, Any], options: dict[str, Any], source: pd.DataFrame) -> Stored:
    used, left_out = _rows_used(source, record)
    rows = source.iloc[used]
    factors = _factors(rows, record["references"])
    columns = tuple(
        name for name in rows if name in factors or (rows[name].dtype.kind in "iuf" and rows[name].notna().all())
    )
    rewriter = Rewriter(
        evaluator_of(rows, Uses(columns), factors, Memory({}, rows, np.ones(len(rows)))), _formulas(record)
    )
    formula = rewriter.formula(record["formula"])
    options = options | {key: rewriter.formula(options[key]) for key in ("nominal", "scale") if options[key]}
    terms = model_terms(formula, options)
    codes = [_group_codes(rows, columns) for columns in terms.groupings]
    groups = numbered_groups(terms, rows, codes)
    encoder, _, _ = encode_all(terms, rows, factors, groups, Memory({}, rows, np.ones(len(rows))))

    names, priors, slots = (
        Layout(tuple(options["levels"]), encoder).names,
        stored_priors(record),
        assign_priors(encoder, {}),
    )
    if len(names) != len(record["parameters"]) or [p.kind for p in priors] != [p.kind for p in slots]:
        raise InputError(ANOTHER_MODEL)
    notes = [*record["notes"], *rewriter.notes]
    if renamed := [f"{old} as {new}" for old, new in zip(record["parameters"], names, strict=True) if old != new]:
        priors = [replace(prior, name=slot.name) for prior, slot in zip(priors, slots, strict=True)]
        options = options | {"priors": {prior.name: str(prior.prior) for prior in priors if prior.by_user}}
        if not rewriter.notes:
            notes.append(f"Some parameters are now named otherwise: {listing(renamed)}.")
    stored = Stored(
        formula=formula, options=options, source=source, used=used, left_out=left_out, factors=factors, codes=codes,
        fitted=encoder.state, time=record["time"], priors=priors, notes=notes, parameters=names,
        design=record["design"],
    )  # fmt: skip
    return replace(stored, notes=[*notes, *_share_as_sampled(stored, terms, groups), *_other_notes(stored, terms)])
