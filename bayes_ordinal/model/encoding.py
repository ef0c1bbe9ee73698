"""Settle how the terms of a formula become columns, on the rows that are fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.model.columns import Columns, encode
from bayes_ordinal.model.design import Design, Encoder, Grouping, evaluator_of
from bayes_ordinal.model.formula import Bar
from bayes_ordinal.model.formula.evaluate import Evaluator
from bayes_ordinal.model.formula.terms import FormulaTerm, ModelTerms
from bayes_ordinal.model.formula.values import Memory
from bayes_ordinal.model.terms.kinds import TERMS


def _grouping(bars: list[tuple[Bar, list[FormulaTerm]]], ids: pd.Categorical, evaluator: Evaluator) -> Grouping:
    """One factor's group terms, each with its parsed effects, as a Grouping."""
    name, parts = ":".join(bars[0][0].columns), []
    for _, terms in bars:
        parts.append(encode(terms, evaluator))
        count = sum(len(part.names) for part in parts)
        limits.at_most(count, limits.EFFECTS_PER_GROUP, f"effects for each {name!r}", "Use fewer slopes.")
    blocks: list[tuple[int, ...]] = []
    start = 0
    for (bar, _), part in zip(bars, parts, strict=True):
        places = tuple(range(start, start + len(part.names)))
        start += len(places)
        blocks += [places] if bar.correlated else [(place,) for place in places]
    grouping = Grouping(bars[0][0].columns, ids.categories, tuple(parts), tuple(blocks))
    effects = grouping.effects
    if not all(part.names for part in parts):
        raise InputError(f"A group term for {name!r} has no effect in it. Write (1 | {name}).")
    if len(set(effects)) < len(effects):
        raise InputError(
            f"The group terms for {name!r} repeat an effect: {listing(effects)}. Start later ones with 0 +."
        )
    return grouping


def _columns(formula: ModelTerms, evaluator: Evaluator) -> dict[str, Columns]:
    claimed = {kind: list(filter(term.claims, formula.fixed)) for kind, term in TERMS.items()}
    taken = {written for its in claimed.values() for written in its}
    rest = replace(formula, fixed=[written for written in formula.fixed if written not in taken])
    return {kind: term.encode(term.formula_terms(rest) + claimed[kind], evaluator) for kind, term in TERMS.items()}


def encode_all(
    terms: ModelTerms, rows: pd.DataFrame, factors: Mapping[str, list], ids: Sequence[pd.Categorical], memory: Memory
) -> tuple[Encoder, Design, tuple[np.ndarray, ...]]:
    """The Encoder of the rows used, their design, and their group codes. `ids` go by `terms.groupings`."""
    evaluator = evaluator_of(rows, terms.used, factors, memory)
    columns = _columns(terms, evaluator)
    per_cut = {str(term) for term in terms.fixed + terms.nominal if term in terms.nominal}
    is_nominal = np.array([term in per_cut for term in columns["beta"].terms], bool)
    groupings = [_grouping(bars, its, evaluator) for bars, its in zip(terms.groupings.values(), ids, strict=True)]
    encoder = Encoder(terms.used, factors, columns, is_nominal, tuple(groupings), memory.state)
    encoder = replace(encoder, terms=tuple(term for term in TERMS.values() if term.is_in(encoder)))
    return encoder, encoder.evaluated(evaluator), tuple(its.codes.astype(np.int64) for its in ids)
