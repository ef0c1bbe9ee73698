"""The cells of a table: `by` splits the reference population, and `at` sets predictors for everyone."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.data.levels import as_factor, is_numeric, match_levels, plain, rows_of
from bayes_ordinal.data.partitions import combined
from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.estimands.averaging.curves import finite
from bayes_ordinal.estimands.population.derived import refuse_derived
from bayes_ordinal.estimands.population.history import refuse_history
from bayes_ordinal.estimands.population.reference import Population, given_rows, reference_population
from bayes_ordinal.estimands.targets import Target, fitted_codes
from bayes_ordinal.model.spec import Spec

_MOST_CELLS = 1_000_000
_ROWS_AT_ONCE = 2**18


class Rows(NamedTuple):
    """The distinct rows of some cells, in order of `cell`, which counts from 0. A cell's weights sum to 1."""

    frame: pd.DataFrame
    cell: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Cells:
    """Every subgroup under every setting. `labels` has a row for each, and `places` says which cell it shows."""

    labels: pd.DataFrame
    places: np.ndarray
    population: Population
    subgroups: Rows
    settings: pd.DataFrame
    stated: list[str]  # the columns of `labels` that at= set

    def chunks(self, most: int) -> Iterator[Rows]:
        """The rows of at most so many cells at a time."""
        sizes = np.bincount(self.subgroups.cell)
        starts, most = np.cumsum(sizes) - sizes, max(1, most)
        subgroup, setting = np.divmod(np.arange(len(sizes) * len(self.settings)), len(self.settings))
        batch = np.cumsum(sizes[subgroup]) // _ROWS_AT_ONCE + np.arange(len(subgroup)) // most
        for cells in np.split(np.arange(len(batch)), np.flatnonzero(np.diff(batch)) + 1):
            counts = sizes[subgroup[cells]]
            cell = np.repeat(np.arange(len(cells)), counts)
            rows = np.arange(len(cell)) + (starts[subgroup[cells]] - np.cumsum(counts) + counts)[cell]
            frame = self.subgroups.frame.iloc[rows]
            for name, values in self.settings.items():
                frame[name] = values.array[setting[cells][cell]]
            yield Rows(frame, cell, self.subgroups.weights[rows])


def names_in(by: Any) -> list[str]:
    names = [] if by is None else [by] if isinstance(by, str) or not np.iterable(by) else list(by)
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"by= takes the name of a column, or a list of names; got {listing(names, 3)}.")
    return list(dict.fromkeys(names))


def stated_in(at: Any) -> dict:
    if not isinstance(at, Mapping | None):
        raise InputError(f"at= takes a dict such as {{'visit': 'week 4'}} or {{'age': [40, 60]}}, not {at!r}.")
    return dict(at or {})


def values_of(spec: Spec, name: str, given: Any) -> list:
    """Some values of a column, checked and spelt as in the fitted data."""
    values = list(given) if pd.api.types.is_list_like(given) else [given]
    if not values or any(pd.api.types.is_list_like(value) for value in values):
        raise InputError(f"Give {name!r} a value or a list of values, not {given!r}.")
    measured = name in spec.encoder.predictors or (name == spec.time and is_numeric(spec.source[name]))
    if measured and name not in spec.encoder.factors:
        return [plain(value) for value in finite(values, f"{name!r} is numeric, so it")]
    levels = as_factor(spec.data[name]).categories.tolist()
    places = match_levels(values, levels)
    if (places < 0).any():
        raise unknown(f"level of {name!r} named", values[places.argmin()], levels)
    return [levels[place] for place in places]


def with_schedule(spec: Spec, settings: pd.DataFrame) -> pd.DataFrame:
    """Setting the time also sets the predictors that it fixes."""
    study = spec.study
    if study.occasion not in settings or not (tied := [name for name in study.timed if name not in settings]):
        return settings
    visits = study.at(settings[study.occasion].tolist())
    return settings.assign(**{name: visits[name].array for name in tied})


def stated_settings(spec: Spec, at: Any, ids: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each combination of the values in `at`."""
    at = stated_in(at)
    settable = list(dict.fromkeys([*spec.encoder.predictors, *ids, *filter(None, [spec.study.occasion])]))
    for name in at:
        if name not in settable:
            raise unknown("predictor for at= named", name, settable)
    if not at:
        return pd.DataFrame(index=range(1))
    values = [list(dict.fromkeys(values_of(spec, name, given))) for name, given in at.items()]
    limits.at_most(prod(map(len, values)), _MOST_CELLS, "combinations of the values in at=", "Give fewer.")
    return pd.MultiIndex.from_product(values, names=list(at)).to_frame(index=False)


def labelled(spec: Spec, column: pd.Series) -> Any:
    """A column as an ordered Categorical in the fitted data's order. A measurement stays a number."""
    name, values = column.name, as_factor(column)
    if name in spec.encoder.factors:
        levels = as_factor(spec.data[name]).categories
        places = match_levels(values.categories, levels)
        if (places >= 0).all():
            return pd.Categorical.from_codes(places[values.codes], levels, ordered=True).remove_unused_categories()
    measured = is_numeric(column) and name in spec.encoder.predictors and name != spec.study.occasion
    return column.array if measured else values.as_ordered()


def _patterns(columns: list, size: int) -> np.ndarray:
    """A code for each distinct row, in sorted order."""
    return combined(np.zeros(size, int), *(pd.factorize(column, sort=True)[0] for column in columns))


def _population(spec: Spec, newdata: Any, free: list[str], names: list[str], ids: list[str], visits: Any) -> Population:
    if newdata is not None:
        return given_rows(spec, newdata, free + names)
    if absent := [name for name in names if name not in spec.source or name == spec.outcome]:
        error = unknown("predictor or group column for by= named", absent[0], spec.source.columns.drop(spec.outcome))
        raise InputError(f"{error} To split by another column, pass rows that hold it as newdata.")
    return reference_population(spec, names, ids, visits)


def _visit_by_visit(spec: Spec, target: Target, by: list[str], at: dict, moved: Collection[str]) -> Cells:
    """At a stated time, a predictor that varies takes each subject's value of that time, so the rows differ by cell."""
    occasion, stated = str(spec.study.occasion), stated_settings(spec, at, target.id_columns(spec))
    others, visits = {name: at[name] for name in at if name != occasion}, stated[occasion].unique().tolist()
    cells = _cells(spec, target, None, [*by, occasion], others, moved, visits)
    labels = cells.labels[[*by, *stated]]
    ranks = [match_levels(labels[name].tolist(), stated[name].unique()) for name in stated]
    order = np.lexsort([*ranks[::-1], _patterns([labels[name] for name in by], len(labels))])
    labels = labels.iloc[order].reset_index(drop=True)
    return replace(cells, labels=labels, places=cells.places[order], stated=list(stated))


def find_cells(spec: Spec, target: Target, newdata: Any, by: Any, at: Any, moved: Collection[str] = ()) -> Cells:
    """With `newdata` and `by` of None, each row is a cell. The caller will set the `moved` columns itself."""
    study, at = spec.study, stated_in(at)
    stated = stated_settings(spec, at, target.id_columns(spec))
    names = [name for name in names_in(by) if name not in at]
    settings = list(with_schedule(spec, stated))
    refuse_derived(spec, settings, [*settings, *moved])
    each_row = newdata is not None and by is None
    refuse_history(spec, target, spec.encoder.predictors if each_row else [*names, *at, *moved])
    if newdata is not None or study.occasion not in at or not study.is_followed:
        return _cells(spec, target, newdata, None if by is None else names, at, moved, None)
    own = [name for name in [*spec.encoder.predictors, *names] if name not in [*settings, *moved]]
    if any(name not in study.predictors or study.varies(name) for name in own):
        return _visit_by_visit(spec, target, names, at, moved)
    return _cells(spec, target, None, names, at, moved, stated[study.occasion].tolist()[:1])


def _cells(
    spec: Spec,
    target: Target,
    newdata: Any,
    by: list[str] | None,
    at: dict,
    moved: Collection[str],
    visits: list | None,
) -> Cells:
    ids, stated = target.id_columns(spec), stated_settings(spec, at, target.id_columns(spec))
    settings, names = with_schedule(spec, stated), by or []
    free = [name for name in dict.fromkeys(spec.encoder.predictors + ids) if name not in [*settings, *moved]]
    population = _population(spec, newdata, free, names, ids, visits)
    each_row = newdata is not None and by is None
    weights = np.ones(len(population.frame)) if each_row else population.weights
    frame, weights = population.frame[weights > 0], weights[weights > 0]
    for name in free + names:
        if frame[name].hasnans:
            where = rows_of(frame[name], frame[name].isna())
            raise InputError(f"{name!r} is missing in {where}. Fill it in, or pass newdata without those rows.")
    if newdata is not None and ids and set(ids) <= set(free):
        fitted_codes(spec, frame)

    shown = pd.DataFrame({name: labelled(spec, frame[name]) for name in (free if each_row else names)})
    subgroup = _patterns([shown[name] for name in shown], len(frame))
    distinct = _patterns([subgroup, *(pd.factorize(frame[name])[0] for name in free)], len(frame))
    first, totals = np.unique(distinct, return_index=True)[1], np.bincount(distinct, weights)
    cell = subgroup[first]
    subgroups = Rows(frame[free].iloc[first], cell, totals / np.bincount(cell, totals)[cell])

    leaders = np.arange(len(frame)) if each_row else np.unique(subgroup, return_index=True)[1]
    limits.at_most(len(leaders) * len(settings), _MOST_CELLS, "cells in the table", "Ask for fewer, with by= or at=.")
    row, setting = np.divmod(np.arange(len(leaders) * len(settings)), len(settings))
    row = leaders[row]
    labels = {name: shown[name].array[row] for name in shown}
    labels |= {name: labelled(spec, stated[name])[setting] for name in stated}
    index = frame.index.to_flat_index()[row].rename("row") if each_row else pd.RangeIndex(len(row))
    places = subgroup[row] * len(settings) + setting
    return Cells(pd.DataFrame(labels, index=index), places, population, subgroups, settings, list(stated))
