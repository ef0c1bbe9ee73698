"""Cells and their numbers as a captioned table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.estimands.population.cells import Cells
from bayes_ordinal.estimands.population.history import history_notes
from bayes_ordinal.estimands.targets import Target, target_words
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import setting
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.table import Table

BLANK = "A blank is a number that the data do not bound, or a ratio of probabilities that round to 0."


def warnings_of(result: Result) -> list[str]:
    return result.cautions + [f"Warning: {problem}" for problem in result.problems]


def beyond_the_data(spec: Spec, values: pd.DataFrame) -> list[str]:
    """A note for each numeric predictor that is given a value outside its fitted range."""
    notes = []
    for name in values.columns.intersection(spec.encoder.predictors).difference(list(spec.encoder.factors)):
        low, high, asked = spec.data[name].min(), spec.data[name].max(), values[name].astype(float)
        if len(outside := asked[~asked.between(low, high)]):
            notes.append(f"{name} = {outside.iloc[0]:g} is an extrapolation: the data run from {low:g} to {high:g}.")
    return notes


def beside(labels: pd.DataFrame, ours: Sequence[str]) -> dict[str, Any]:
    """The user's columns, to stand beside ours. One that has a name of ours gains a "_"."""
    columns: dict[str, Any] = {}
    for name, values in labels.items():
        shown = name
        while shown in (*columns, *ours) or (shown != name and shown in labels):
            shown += "_"
        columns[shown] = values.array
    return columns


def key_columns(cells: Cells, axes: Mapping[str, Sequence], taken: Sequence[str]) -> dict[str, Any]:
    """A row for each cell and each combination of the axes."""
    shape = (len(cells.labels), *map(len, axes.values()))
    cell, *others = np.indices(shape).reshape(len(shape), -1)
    columns = {"row": cells.labels.index[cell]} if cells.labels.index.name else {}
    columns |= beside(cells.labels.iloc[cell], [*columns, *axes, *taken])
    for (name, labels), codes in zip(axes.items(), others, strict=True):
        columns[name] = pd.Categorical.from_codes(codes, labels, ordered=True)
    return columns


def population_words(cells: Cells) -> str:
    """Whom the cells average over."""
    words = cells.population.name
    if cells.labels.index.name:
        words = "each row of newdata by itself"
    elif split := [name for name in cells.labels if name not in cells.stated]:
        words += f", split by {' and '.join(split)}"
    if cells.stated:
        words += f", with {' and '.join(cells.stated)} set for everyone"
    return words


def remarks_on(spec: Spec, cells: Cells) -> list[str]:
    """What limits the meaning of any number for these cells."""
    return [*beyond_the_data(spec, cells.labels), *cells.population.notes, *history_notes(spec)]


def tidy(
    result: Result,
    target: Target,
    cells: Cells,
    axes: Mapping[str, Sequence],
    parts: Sequence[Mapping[str, np.ndarray]],
    *,
    quantity: str,
    prob: float,
    legend: Sequence[str] = (),
    remarks: Sequence[str] = (),
    **facts: Any,
) -> Table:
    """`parts` has the numbers of each chunk of cells, by cell and then by the axes.

    `legend` explains the columns, and `remarks` limit what the numbers mean. The pieces of the caption and the notes
    stay in `attrs` under their own names, for the report and the plots.
    """
    numbers = {name: np.concatenate([part[name] for part in parts])[cells.places].ravel() for name in parts[0]}
    keys, population = key_columns(cells, axes, list(numbers)), population_words(cells)
    remarks, whose = [*remarks, *remarks_on(result.spec, cells)], target_words(result, target)
    blanks = [BLANK] if np.isnan(numbers["estimate"]).any() else []
    errors = result.uncertainty(prob, ratios=facts["scale"] in ("odds_ratio", "ratio"))
    if result.few_groups_note is not None:
        legend = [*legend, result.few_groups_note]
    return Table(keys | numbers).captioned(
        [f"{quantity}, {whose}.", f"Reference population: {population}."],
        [*remarks, *blanks, " ".join([f"{errors}.", *legend]), setting(result.spec), *warnings_of(result)],
        target=target.name, link=result.spec.link.name, engine=result.engine, prob=prob, population=population,
        cells=[name for name in keys if name not in axes], quantity=quantity, target_words=whose, remarks=remarks,
        **facts,
    )  # fmt: skip
