"""The reference population: the rows that probabilities and contrasts average over."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.errors import InputError
from bayes_ordinal.spec import limits
from bayes_ordinal.spec.build import varies_within
from bayes_ordinal.spec.design import group_ids
from bayes_ordinal.spec.levels import as_factor, match_levels
from bayes_ordinal.spec.spec import Spec
from bayes_ordinal.spec.statement import every_visit, group_count
from bayes_ordinal.spec.table import select, whole_numbers


@dataclass(frozen=True)
class Population:
    """Rows, how many each stands for, and their name in a sentence."""

    frame: pd.DataFrame
    weights: np.ndarray
    name: str
    notes: tuple[str, ...] = ()


def schedule(spec: Spec) -> pd.DataFrame:
    """A row for each visit: the time column, and any predictors that time fixes, such as its square root."""
    if spec.time is None:
        return pd.DataFrame()
    rows = spec.data[spec.data[spec.time].notna()]
    codes = as_factor(rows[spec.time]).codes
    others = [name for name in spec.encoder.predictors if name != spec.time]
    # Where each visit has a single row, time would seem to fix everything.
    repeated = len(rows) > 0 and len(rows) > 2 * (int(codes.max()) + 1)
    tied = [name for name in others if repeated and not varies_within(rows[name], codes.astype(int))]
    return rows[[spec.time, *tied]].iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)


def _count_columns(spec: Spec) -> dict[str, str]:
    return {key: spec.options[key] for key in ("weights", "group_weights") if spec.options[key] is not None}


def _counts(frame: pd.DataFrame, columns: dict[str, str]) -> np.ndarray:
    return np.prod([np.ones(len(frame)), *(whole_numbers(frame[name], key) for key, name in columns.items())], axis=0)


def columns_of(table: Any) -> Sequence[str]:
    """The names in a pandas, Polars or Arrow table."""
    return getattr(table, "column_names", getattr(table, "columns", ()))


def given_rows(spec: Spec, newdata: Any, columns: Sequence[str]) -> Population:
    """`newdata`, with the model's weights if it has their columns."""
    counted = {key: name for key, name in _count_columns(spec).items() if name in columns_of(newdata)}
    frame = select(newdata, [*columns, *counted.values()], "newdata")
    weights = _counts(frame, counted)
    if np.isnan(weights).any() or not weights.any():
        raise InputError(f"The weights in newdata ({', '.join(counted.values())}) are missing or all 0. Correct them.")
    weighted = f", weighted by {' and '.join(counted.values())}" * bool(counted)
    return Population(frame, weights, f"the {len(frame):,} row{'s' * (len(frame) > 1)} of newdata{weighted}")


def _predictable(spec: Spec, frame: pd.DataFrame, ids: Sequence[str]) -> np.ndarray:
    """The rows for which the fit can give a probability. All that it used are among them."""
    keep = np.ones(len(frame), bool)
    for name in frame.columns.intersection(spec.encoder.predictors):
        if name in spec.encoder.factors:
            codes, values = pd.factorize(frame[name])
            keep &= np.append(match_levels(values, spec.encoder.factors[name]) >= 0, False)[codes]
        elif any("bs(" in term and name in term for term in spec.encoder.fixed.terms):
            keep &= frame[name].between(spec.data[name].min(), spec.data[name].max()).to_numpy(bool, na_value=False)
        else:
            keep &= frame[name].notna().to_numpy()
    for group in spec.groupings if ids else ():
        keep &= group.codes(frame) >= 0
    return keep


def _patients(spec: Spec, columns: list[str], ids: Sequence[str]) -> Population | None:
    """A row for each patient, rated or not; None if one of the columns changes within a patient."""
    group, counted = spec.groupings[spec.unit or 0], _count_columns(spec)
    codes = group_ids(spec.source, group.columns).codes.astype(int)
    known = (codes >= 0) & (_counts(spec.source, counted) != 0)
    counted.pop("weights", None)
    rows, codes = spec.source.loc[known, list(dict.fromkeys([*columns, *counted.values()]))], codes[known]
    for name in columns:
        given = rows[name].notna().to_numpy()
        if varies_within(rows[name][given], codes[given]):
            return None
    patients = rows.groupby(codes).first()
    copies = _counts(patients, counted)
    keep = _predictable(spec, patients, ids) & (copies > 0)
    reason = "a predictor is missing or beyond the fit" + ", or they have no rating" * bool(ids)
    notes = [f"The reference population lacks {group_count((~keep).sum(), group.name)}: {reason}."] * (not keep.all())
    return Population(patients[keep], copies[keep], f"all {group_count(copies[keep].sum(), group.name)}", tuple(notes))


def reference_population(spec: Spec, by: Sequence[str], ids: Sequence[str], *, one_visit: bool) -> Population:
    """Every patient at every visit where the design allows, and otherwise the data's rows.

    `ids` are the group columns whose own effects are wanted. With `one_visit` the caller sets the time for everyone.
    """
    visits, columns = schedule(spec), list(dict.fromkeys([*spec.encoder.predictors, *by, *ids]))
    # Written out in full, weighted rows would repeat a visit, and then no column is taken for time.
    timed = len(visits) and (spec.options["time"] is not None or spec.weights.max() == 1)
    if timed and spec.groupings and (found := _patients(spec, [n for n in columns if n not in visits], ids)):
        if one_visit:
            visits = visits[:1]
        mend = "Set the visits of interest with at=, or pass newdata."
        limits.at_most(len(found.frame) * len(visits), limits.ROWS, "pairs of a patient and a visit", mend)
        who, when = np.divmod(np.arange(len(found.frame) * len(visits)), len(visits))
        parts = [part.iloc[rows].reset_index(drop=True) for part, rows in ((found.frame, who), (visits, when))]
        name = f"{found.name}{f' at {every_visit(visits.columns[0])}' * (not one_visit)}, whether rated or not"
        return Population(pd.concat(parts, axis=1), found.weights[who], name, found.notes)
    weights = _counts(spec.source, _count_columns(spec))
    keep = _predictable(spec, spec.source, ids) & (weights > 0)
    unrated = int(keep.sum()) - len(spec.y)
    name = f"the data's {int(weights[keep].sum()):,} rows" + f" ({unrated:,} of them not fitted)" * (unrated > 0)
    sizes = np.bincount(spec.codes[spec.unit or 0], spec.weights) if spec.groupings else np.zeros(1)
    uneven = (
        "Groups with more rows count for more. If some dropped out, add rows with a blank rating for what they "
        "missed, or pass newdata."
    )
    return Population(spec.source[keep], weights[keep], name, (uneven,) * bool(np.ptp(sizes) and not unrated))
