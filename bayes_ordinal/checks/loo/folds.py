"""What cross-validation leaves out at a time, and how the rows of two fits correspond."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.compute.blocks import fingerprint
from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.model.design import group_ids
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.weighted_groups import split_groups
from bayes_ordinal.results.likelihood_ratio import same_ratings
from bayes_ordinal.results.plan import Plan, choose_plan


class Folds(NamedTuple):
    """A partition of the rows into units. Leaving a unit out takes some weight from some copies of its groups."""

    name: str
    labels: pd.Index
    unit: np.ndarray  # by row
    weights: np.ndarray  # by row: how much of its weight goes
    copies: np.ndarray  # by row: from how many copies of its group
    repeats: np.ndarray  # by unit: how many equal units it stands for


def same_partition(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


def rating_folds(spec: Spec) -> Folds:
    """A row with a weight stands for that many ratings, each left out alone."""
    limits.at_most(int(spec.frequency.sum()), limits.ROWS, "ratings to leave out", "Use bo.wald(model).aic.")
    rows = np.arange(len(spec.y))
    return Folds("row", pd.Index(rows), rows, np.ones(len(rows)), np.ones(len(rows)), spec.frequency.astype(int))


def unit_ids(spec: Spec, by: str) -> pd.Categorical:
    """Each row's unit. Under `(1 | site/patient)`, "patient" means a patient of one site."""
    if not isinstance(by, str):
        raise InputError(f"by= takes the name of one column, such as 'patient', not {type(by).__name__}.")
    named = {group.columns[-1]: group.columns for group in spec.groupings}
    named |= {group.name: group.columns for group in spec.groupings}
    columns = [name for name in spec.data.columns if name != spec.outcome]
    if by not in named and by not in columns:
        raise unknown("column of the model called", by, dict.fromkeys([*named, *columns]))
    ids = group_ids(spec.data, named.get(by, (by,)))
    if ids.isna().any() or (len(ids.categories) < 2 and spec.copies.max() == 1):
        raise InputError(f"To leave out one {by!r} at a time, it needs a value in every row and at least two values.")
    return ids


def column_folds(spec: Spec, name: str, ids: pd.Categorical) -> Folds:
    """All rows with one id go together. A patient with a group weight stands for that many patients."""
    unit = ids.codes.astype(np.int64)
    if spec.unit is not None and same_partition(unit, spec.codes[spec.unit]):
        repeats = np.zeros(len(ids.categories), int)
        repeats[unit] = spec.copies
        limits.at_most(int(repeats.sum()), limits.ROWS, "groups to leave out", "Use bo.wald(model).aic.")
        return Folds(name, ids.categories, unit, spec.weights, np.ones(len(unit)), repeats)
    if choose_plan(spec).integrated is None and spec.copies.max() > 1:
        raise InputError(
            f"With group_weights= and more than two effects for each group, {name!r} cannot be left out. "
            "Repeat the groups in the data instead, each under its own id."
        )
    return Folds(name, ids.categories, unit, spec.weights, spec.copies, np.ones(len(ids.categories), int))


def distinct_units(plan: Plan, folds: Folds) -> tuple[np.ndarray, np.ndarray]:
    """One of each kind of unit, and each unit's place among those. Units of a kind have the same prediction."""
    spec = plan.spec
    columns = [spec.y, folds.weights, folds.copies, *spec.design.all_columns()]
    columns += [spec.codes[place] for place in plan.explicit]
    if plan.integrated is not None:
        groups = spec.codes[plan.integrated]
        # Equal groups are interchangeable only if no unit takes rows from two of them.
        alone = same_partition(folds.unit, folds.unit * (groups.max() + 1) + groups)
        columns.append(plan.blocks.lanes[groups] if alone else groups)
    kinds = np.zeros(len(folds.labels), np.uint64)
    np.add.at(kinds, folds.unit, fingerprint(columns))
    places = pd.factorize(kinds)[0]
    return np.unique(places, return_index=True)[1], places


def without(spec: Spec, folds: Folds, unit: int) -> Spec:
    """The model of all other ratings, with the same priors and columns."""
    out = folds.unit == unit
    lost = folds.weights * out
    if spec.unit is not None and (shared := out & (spec.copies > folds.copies)).any():
        # One copy of a weighted group loses the ratings and keeps its place. The others go on as a new group.
        parts = np.ones(len(spec.groupings[spec.unit].labels), int)
        parts[spec.codes[spec.unit][shared][0]] = 2
        spec = split_groups(spec, parts).spec
        lost = np.pad(lost, (0, len(spec.y) - len(lost)))
    return spec.with_weights(spec.weights - lost, spec.copies)


def matching_rows(first: Spec, second: Spec, names: tuple) -> np.ndarray:
    """For each row of the first, its place in the second: by the data's index if that agrees, else by content."""
    if first.outcome != second.outcome or not same_ratings(first, second):
        raise InputError(
            f"The fits {listing(names)} are of different ratings ({len(first.y):,} rows of {first.outcome!r} and "
            f"{len(second.y):,} of {second.outcome!r}). Give both the same rows and levels, and fit them again."
        )
    shared = [name for name in first.data.columns if name in second.data.columns]

    def keys(spec: Spec, index: bool) -> np.ndarray:
        hashes = pd.util.hash_pandas_object(spec.data[shared].astype(str), index=index).to_numpy()
        return hashes + fingerprint([spec.frequency])

    ours, theirs = keys(first, True), keys(second, True)
    if not np.array_equal(np.sort(ours), np.sort(theirs)):
        ours, theirs = keys(first, False), keys(second, False)
        # Rows that tie are interchangeable for a model that reads nothing but the shared columns.
        if len(np.unique(ours)) < len(ours) and len(shared) < min(first.data.shape[1], second.data.shape[1]):
            raise InputError(
                f"The rows of {listing(names)} cannot be paired: their order and index differ, and the columns that "
                "they share do not tell the rows apart. Fit both to the same DataFrame."
            )
    places = np.empty(len(ours), int)
    places[np.argsort(ours, kind="stable")] = np.argsort(theirs, kind="stable")
    return places
