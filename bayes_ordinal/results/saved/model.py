"""A saved fit's model, put together from what was settled when it was fitted.

No rule for labels and no default of the model runs again, since a later release may have others. Only the study's
shape is worked out again, from the stored options and time column.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.data.rows import Rows
from bayes_ordinal.errors import InputError
from bayes_ordinal.model.design import Design, group_ids
from bayes_ordinal.model.encoding import encode_all
from bayes_ordinal.model.families import Cumulative
from bayes_ordinal.model.find_study import find_study
from bayes_ordinal.model.formula.terms import ModelTerms, model_terms
from bayes_ordinal.model.formula.values import Memory
from bayes_ordinal.model.layout import Layout
from bayes_ordinal.model.links import link_named
from bayes_ordinal.model.priors.prior import Assigned, Prior
from bayes_ordinal.model.priors.standardise import assign_priors, standardise
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.saved.write import design_summary

ANOTHER_MODEL = (
    "The installed libraries build another model from its formula than the one that was sampled. "
    "Fit the model again, or read the draws with arviz.from_netcdf."
)


@dataclass(frozen=True)
class Stored:
    """What the current format holds. `parameters` and `design` are there to verify the rest."""

    formula: str
    options: dict[str, Any]
    source: pd.DataFrame
    used: np.ndarray
    left_out: dict[str, int]
    factors: dict[str, list]
    codes: list[np.ndarray]  # by grouping, for the rows used
    fitted: dict[str, Any]
    time: str | None
    priors: list[Assigned]
    notes: list[str]
    parameters: list[str]
    design: list[list[float]]


def stored_priors(record: Mapping[str, Any]) -> list[Assigned]:
    return [Assigned(kind, name, Prior.parse(prior), by_user) for kind, name, prior, by_user in record["priors"]]


def numbered_groups(terms: ModelTerms, rows: pd.DataFrame, codes: Sequence[np.ndarray]) -> list[pd.Categorical]:
    """Each grouping's ids, in the order that the codes give them."""
    found = []
    for columns, its in zip(terms.groupings, codes, strict=True):
        ids, first = group_ids(rows, columns), np.unique(its, return_index=True)[1]
        found.append(pd.Categorical.from_codes(its, ids.categories[ids.codes[first]]))
    return found


def mismatches(design: Design, codes: Sequence[np.ndarray], summary: list[list[float]]) -> int:
    """How many columns differ from those that were sampled."""
    found, stored = np.array(design_summary(design, codes)).reshape(-1, 2), np.array(summary).reshape(-1, 2)
    if found.shape != stored.shape:
        raise InputError(ANOTHER_MODEL)
    return int((abs(found - stored) > 1e-9 * stored[:, :1]).any(axis=1).sum())


def _changed_defaults(kept: Sequence[Assigned], current: Sequence[Assigned]) -> list[str]:
    return [
        f"The fit keeps the default prior with which it was sampled, {old.kind} ~ {old.prior}. "
        f"A new model would take {new.prior}."
        for old, new in zip(kept, current, strict=True)
        if not old.by_user and old.prior != new.prior
    ]


def spec_from(stored: Stored) -> Spec:
    options, rows = stored.options, stored.source.iloc[stored.used]
    terms, levels = model_terms(stored.formula, options), tuple(options["levels"])
    groups = numbered_groups(terms, rows, stored.codes)
    encoder, design, codes = encode_all(terms, rows, stored.factors, groups, Memory(stored.fitted))
    defaults = assign_priors(encoder, {})
    if (
        Layout(levels, encoder).names != stored.parameters
        or [(p.kind, p.name) for p in defaults] != [(p.kind, p.name) for p in stored.priors]
        or mismatches(design, codes, stored.design)
    ):
        raise InputError(ANOTHER_MODEL)
    y = rows[terms.outcome].array.codes.astype(np.int64)
    weights, copies = (
        np.ones(len(y)) if options[key] is None else rows[options[key]].to_numpy(float)
        for key in ("weights", "group_weights")
    )
    counts = np.bincount(y, weights * copies, len(levels))
    scaling = standardise(encoder, design, counts, weights * copies, options["thresholds"], stored.priors)
    notes = tuple(dict.fromkeys([*stored.notes, *_changed_defaults(stored.priors, defaults)]))
    read = Rows(stored.source, stored.used, stored.left_out, notes, levels, y, weights, copies)
    study = find_study(read, terms.outcome, encoder, codes, options)
    if stored.time not in (None, study.occasion):
        study = find_study(read, terms.outcome, encoder, codes, options | {"time": stored.time})
    return Spec(
        formula=stored.formula, options=options, source=stored.source, used=stored.used, left_out=stored.left_out,
        notes=notes, outcome=terms.outcome, levels=levels, family=Cumulative(link_named(options["link"])),
        study=study, y=y, weights=weights, copies=copies, encoder=encoder, design=design, codes=codes,
        priors=tuple(stored.priors), scaling=scaling,
    )  # fmt: skip
