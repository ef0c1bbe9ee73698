"""Leave-one-out cross-validation by rating or by whole group, with ArviZ's PSIS and exact refits."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from arviz_stats import compare as compare_elpds
from arviz_stats.base import array_stats
from arviz_stats.utils import ELPDDataLOO

from bayes_ordinal.arguments import whole_number
from bayes_ordinal.checks.loo.folds import (
    Folds,
    column_folds,
    distinct_units,
    matching_rows,
    rating_folds,
    unit_ids,
    without,
)
from bayes_ordinal.checks.loo.interpolation import likelihood_of
from bayes_ordinal.checks.loo.likelihood import held_out
from bayes_ordinal.checks.loo.smoothing import log_sum_exp, smoothed
from bayes_ordinal.errors import FitWarning, InputError, listing
from bayes_ordinal.inference.nuts.fit import sample
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.guards import require_fit
from bayes_ordinal.results.table import Table
from bayes_ordinal.simulation.executors import process_map

# With fewer, the tail to which a Pareto distribution is fitted has under 20 draws.
_LEAST_DRAWS = 100
# Draws times units that are held at once: 16 MB.
_CHUNK = 2**21
# ArviZ smooths in Python, where threads cannot help. So many units repay starting processes.
_MANY_UNITS = 10_000


@dataclass(kw_only=True, repr=False)
class Loo(ELPDDataLOO):
    """ArviZ's result, which also says what was left out, and the labels of the units that were refitted."""

    by: str | None
    refitted: list

    def __str__(self) -> str:
        exact = f" Refitted exactly, and counted with k = 0: {len(self.refitted)}." if self.refitted else ""
        return f"{_question(self.by)}{exact}\n{super().__str__()}"


def _question(by: str | None) -> str:
    if by is None:
        return "Each rating is predicted from all the others, its own group's included."
    return f"The ratings of each {by} are predicted together, without any of them."


def _posterior(fit: Any) -> Fit:
    require_fit(fit, "Cross-validation", "For Wald results, use .aic or bo.likelihood_ratio.")
    if len(fit.parameters.thresholds) < _LEAST_DRAWS:
        raise InputError(f"Cross-validation needs at least {_LEAST_DRAWS} draws. Fit again with draws=1000.")
    return fit


def _smoothed(fit: Fit, folds: Folds, units: np.ndarray) -> np.ndarray:
    """`smoothed` for the units, a chunk at a time."""
    draws, likelihood = len(fit.parameters.thresholds), likelihood_of(fit, folds, units)
    r_eff, size = float(np.clip(np.nan_to_num(fit.ess_bulk).mean() / draws, 0.05, 1)), max(1, _CHUNK // draws)
    chunks = (likelihood(units[start : start + size]) for start in range(0, len(units), size))
    each = process_map if len(units) >= _MANY_UNITS else map
    return np.hstack(list(each(partial(smoothed, r_eff=r_eff), chunks)))


def _refitted(fit: Fit, folds: Folds, unit: int) -> tuple[float, int]:
    """The unit's elpd under a fit that never saw it, and that fit's divergences."""
    rest, (chains, draws, _) = without(fit.spec, folds, unit), fit.draws.shape
    seed = fit.sampling.seed + 1 + unit
    method = "auto" if fit.sampling.interpolated else "quadrature"
    again = sample(rest, draws=draws, chains=chains, seed=seed, progress=False, method=method, target_accept=None)
    loglik = held_out(again, fit.spec, folds, np.array([unit]))
    return float(log_sum_exp(loglik[:, 0]) - np.log(len(loglik))), again.divergences


def _cross_validate(fit: Fit, folds: Folds, by: str | None, refit: int, name: str, call: str) -> Loo:
    """`name` and `call` tell the user, in a warning, which fit is meant and how to ask again."""
    refit = whole_number(refit, "refit", 0)
    units, kinds = distinct_units(fit.plan, folds)
    draws = len(fit.parameters.thresholds)
    elpd, k, lppd = _smoothed(fit, folds, units)
    good_k = min(1 - 1 / np.log10(draws), 0.7)
    k[np.isnan(k)] = np.inf
    high, exact, divergences = np.flatnonzero(k > good_k), np.zeros(len(units), bool), 0
    if len(high) > refit:
        by_argument = "" if by is None else f"by={by!r}, "
        warnings.warn(
            f"The elpd of {name} is unreliable, and probably too high: Pareto k is above {good_k:.2f} in "
            f"{len(high):,} of the cases left out. To refit the model without each, call "
            f"{call}, {by_argument}refit={len(high)}).",
            FitWarning, stacklevel=3,
        )  # fmt: skip
    else:
        for place in high:
            elpd[place], diverged = _refitted(fit, folds, int(units[place]))
            k[place], exact[place], divergences = 0, True, divergences + diverged
    if divergences:
        warnings.warn(
            f"{divergences:,} draws diverged in the refits of {name}, so its elpd may be biased. "
            "Give tighter priors, or simplify the model.",
            FitWarning, stacklevel=3,
        )  # fmt: skip

    coords, each = {folds.name: folds.labels.repeat(folds.repeats).to_numpy()}, kinds.repeat(folds.repeats)
    elpd_i, pareto_k, p_i = (xr.DataArray(values[each], coords, folds.name) for values in (elpd, k, lppd - elpd))
    total, se, p_total, _ = array_stats.loo_summary(elpd_i.values, p_i.values)
    return Loo(
        elpd=float(total), se=float(se), p=float(p_total), n_samples=draws, n_data_points=len(each), scale="log",
        warning=bool((k > good_k).any()), good_k=good_k, elpd_i=elpd_i, pareto_k=pareto_k, p_loo_i=p_i, by=by,
        refitted=folds.labels[exact[kinds]].tolist(),
    )  # fmt: skip


def loo(fit: Fit, *, by: str | None = None, refit: int = 10) -> Loo:
    """How well the model predicts ratings that it has not seen: ArviZ's `ELPDData`, where a higher `elpd` is better.

    :param by: a column such as ``"patient"``, to leave out all its ratings together. By default, one rating goes.
    :param refit: the most refits to run where Pareto k is high. If more are needed, a `FitWarning` gives the call.

    >>> fit = bo.Model("pain ~ visit + (1 | patient)", bo.datasets.load("pain")).fit(seed=1, progress=False)
    >>> bo.loo(fit).n_data_points, bo.loo(fit, by="patient").n_data_points
    (180, 60)
    """
    spec = _posterior(fit).spec
    folds = rating_folds(spec) if by is None else column_folds(spec, by, unit_ids(spec, by))
    return _cross_validate(fit, folds, by, refit, "this fit", "bo.loo(fit")


def compare(fits: Mapping[str, Fit], *, by: str | None = None, refit: int = 10) -> Table:
    """ArviZ's comparison of fits of the same ratings, best first. The arguments are those of `loo`.

    Only one of the models needs to have the column that `by` names.

    >>> wine = bo.datasets.load("wine")
    >>> models = {"temp": "rating ~ temp + (1 | judge)", "none": "rating ~ (1 | judge)"}
    >>> fits = {name: bo.Model(formula, wine).fit(seed=1, progress=False) for name, formula in models.items()}
    >>> list(bo.compare(fits).index)
    ['temp', 'none']
    """
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise InputError("compare takes two or more fits by name, such as {'simple': fit, 'slopes': other_fit}.")
    specs = {name: _posterior(fit).spec for name, fit in fits.items()}
    # The fit that knows the most about the rows sets their order and their units.
    first = max(specs, key=lambda name: (str(by).split(":")[-1] in specs[name].data, specs[name].data.shape[1]))
    ids = None if by is None else unit_ids(specs[first], by)
    places = {name: matching_rows(spec, specs[first], (name, first)) for name, spec in specs.items()}
    folds = {
        name: rating_folds(spec)._replace(unit=places[name], repeats=specs[first].frequency.astype(int))
        if ids is None
        else column_folds(spec, str(by), ids[places[name]])
        for name, spec in specs.items()
    }
    if different := [name for name in fits if not np.array_equal(folds[name].repeats, folds[first].repeats)]:
        raise InputError(
            f"The fits {listing([first, *different])} count each {by!r} differently. Give all the same group_weights=."
        )
    results = {}
    for name, fit in fits.items():
        results[name] = _cross_validate(fit, folds[name], by, refit, listing([name]), "bo.compare(fits")
    # Stacking exponentiates each unit's elpd, which underflows for a large group. A common shift changes no result.
    best = np.max([result.elpd_i.values for result in results.values()], axis=0)
    for result in results.values():
        result.elpd_i -= best
    notes = ["A higher elpd is better. An elpd_diff smaller than 4, or than twice its dse, does not separate two fits."]
    notes += [f"Exact refits for {name}: {len(one.refitted)}." for name, one in results.items() if one.refitted]
    caption = [f"Leave-one-out cross-validation of {specs[first].outcome}. {_question(by)}"]
    return Table(compare_elpds(results, round_to="none")).captioned(caption, notes, by=by)
