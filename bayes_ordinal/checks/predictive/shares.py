"""Observed shares of each category against those of replicated data sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.arguments import whole_number
from bayes_ordinal.checks.predictive.cells import cells_of, count_ratings, observed_counts
from bayes_ordinal.checks.predictive.replicates import (
    generator,
    given_earlier,
    new_patients,
    prior_ratings,
    rows_of_ratings,
    same_patients,
)
from bayes_ordinal.checks.visits import by_visit, may_have_left, time_caveat
from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import setting
from bayes_ordinal.public_model import Model
from bayes_ordinal.results.guards import spec_of
from bayes_ordinal.results.result import Result, tails
from bayes_ordinal.results.table import Table
from bayes_ordinal.simulation.calibration.prior import draw_prior

REPLICATORS = {"same": same_patients, "new": new_patients, "followed": given_earlier}
_MEANINGS = {
    "same": "each {} keeps its own fitted effect",
    "new": "each {} gets a new effect, so the shares are population-averaged",
    "followed": "each rating is drawn given the earlier ones of its {}",
}
_OWN_COLUMNS = ("patients", "category", "cut", "n", "observed", "estimate", "std_error", "lower", "upper", "p")
_MOST_COUNTS = 50_000_000


def fair_kind(spec: Spec) -> str:
    """New patients never leave, so where visits were missed, even a correct model would differ from them."""
    return "followed" if spec.unit is not None and may_have_left(spec) else "new"


def _kinds(source: Model | Result, patients: Any) -> list[str]:
    if patients is None:
        fitted = isinstance(source, Result) and source.spec.unit is not None
        return ["same", fair_kind(source.spec)] if fitted else ["new"]
    kinds = list(patients) if isinstance(patients, list | tuple) and patients else [patients]
    for kind in kinds:
        if not isinstance(kind, str) or kind not in REPLICATORS:
            raise unknown("kind of patients called", kind, REPLICATORS)
    if isinstance(source, Model) and kinds != ["new"]:
        raise InputError("Before a fit there are only new patients. Leave patients= out, or pass model.fit().")
    return list(dict.fromkeys(kinds))


def _shares(counts: np.ndarray, cumulative: bool) -> np.ndarray:
    return (counts.cumsum(axis=-1)[..., :-1] if cumulative else counts) / counts.sum(axis=-1, keepdims=True)


def _against(observed: np.ndarray, replicated: np.ndarray, quantiles: np.ndarray) -> dict[str, np.ndarray]:
    lower, upper = np.quantile(replicated, quantiles, axis=0, method="inverted_cdf")
    beyond = np.minimum((replicated <= observed).sum(axis=0), (replicated >= observed).sum(axis=0))
    columns = {"observed": observed, "estimate": replicated.mean(axis=0), "std_error": replicated.std(axis=0, ddof=1)}
    columns |= {"lower": lower, "upper": upper, "p": np.minimum(2 * (beyond + 1) / (len(replicated) + 1), 1)}
    return {name: values.ravel() for name, values in columns.items()}


def _notes(spec: Spec, kinds: list[str], by: list[str]) -> list[str]:
    notes = []
    if spec.unit is not None:
        unit = spec.groupings[spec.unit].name
        notes += [f"{kind.capitalize()}: {_MEANINGS[kind].format(unit)}." for kind in kinds]
        if "followed" in kinds and may_have_left(spec):
            notes.append("Only the followed replicates are sure to be fair where some left after a rating.")
        if "new" in kinds:
            notes += filter(None, [time_caveat(spec)])
    if spec.time in by and by_visit(spec, spec.time) is not None:
        notes.append(f"A rating counts for the nearest planned {spec.time}.")
    return [*notes, "p is two-sided and for one row alone; bo.check judges all cells together."]


def predictive_check(
    source: Model | Result,
    *,
    by: Any = None,
    patients: str | Sequence[str] | None = None,
    cumulative: bool = False,
    replicates: int = 1000,
    prob: float = 0.95,
    seed: int = 0,
) -> Table:
    """The `observed` share of each category in each cell, beside its mean, sd and interval over replicated data sets.

    :param source: a `Fit` for a posterior check, a `WaldFit` for one at its estimates, or a `Model` for a prior check.
    :param by: columns of the model, or Series of the same data. Actual times count for the nearest planned visit, and
        another number with many values is split at its quartiles.
    :param patients: ``"same"``, ``"new"``, ``"followed"`` (given each patient's earlier ratings), or a list. The
        default is the same and the new patients, with ``"followed"`` in place of ``"new"`` if visits were missed.
    :param cumulative: give the share at or below each cut.

    >>> fit = bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain")).fit(seed=1, progress=False)
    >>> table = bo.predictive_check(fit, by="treatment")
    >>> len(table), bool(table["observed"].between(table["lower"], table["upper"]).all())
    (16, True)
    """
    spec, kinds = spec_of(source, "predictive_check"), _kinds(source, patients)
    count, quantiles, rng = whole_number(replicates, "replicates", 20), tails(prob), generator(seed)
    cells, levels = cells_of(spec, by), len(spec.levels)
    size = count * len(cells.labels) * levels
    limits.at_most(size, _MOST_COUNTS, "counts (replicates x cells x categories)", "Ask for fewer cells or replicates.")
    counts, place = observed_counts(spec, cells), cells.place[rows_of_ratings(spec)]
    column, names = ("cut", spec.layout.cuts) if cumulative else ("category", list(spec.levels))
    labels = cells.labels.rename(columns={name: f"{name}_" for name in _OWN_COLUMNS})
    rows = labels.loc[labels.index.repeat(len(names))]
    parts = []
    for kind in kinds:
        if isinstance(source, Model):
            chunks = prior_ratings(spec, draw_prior(spec, count, rng), rng)
        else:
            chunks = REPLICATORS[kind](source, count, rng)
        with serial_blas():  # the chunks are drawn as they are counted
            replicated = count_ratings(chunks, place, levels)
        own = {
            "patients": kind,
            column: pd.Categorical(names * len(labels), names, ordered=True),
            "n": counts.sum(axis=1).astype(int).repeat(len(names)),
        }
        shares = _against(_shares(counts, cumulative), _shares(replicated, cumulative), quantiles)
        parts.append(rows.assign(**own, **shares))

    origin = "the prior" if isinstance(source, Model) else "the posterior" if source.has_draws else "the estimates"
    what = f"{spec.outcome} {'at or below each cut' if cumulative else 'in each category'}"
    caption = f"Observed shares of {what}, and their {prob * 100:g}% intervals in {count:,} replicates from {origin}."
    notes = _notes(spec, kinds, list(cells.labels))
    notes += [f"Warning: {problem}" for problem in getattr(source, "problems", ())]
    table = Table(pd.concat(parts, ignore_index=True))
    return table.captioned([caption, setting(spec)], notes, by=list(labels.columns), scale="proportion")
