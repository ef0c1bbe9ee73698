"""A fit's DataTree with the groups that ArviZ's own checks read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayes_ordinal import limits
from bayes_ordinal.checks.loo.folds import column_folds, unit_ids
from bayes_ordinal.checks.loo.likelihood import held_out
from bayes_ordinal.checks.predictive.replicates import generator, prior_ratings, ratings_given, with_own_effects
from bayes_ordinal.errors import unknown
from bayes_ordinal.model.layout import variable_name
from bayes_ordinal.model.priors.scaling import cor_block, sd_block
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.guards import require_fit
from bayes_ordinal.results.ratings import row_loglik
from bayes_ordinal.simulation.calibration.prior import draw_prior, log_prior
from bayes_ordinal.simulation.unweighted import unweighted

GROUPS = ("posterior_predictive", "log_likelihood", "log_prior", "prior", "prior_predictive")
_MOST_VALUES = 100_000_000
_CHUNK = 2**20


def _log_priors(fit: Fit) -> dict[str, np.ndarray]:
    """By posterior variable, so that ArviZ's `prior_var_names` takes the names that the user knows."""
    names = {"centred_thresholds": "thresholds"}
    for place, group in enumerate(fit.spec.groupings):
        names |= {sd_block(place, effect): variable_name(group, "sd_") for effect in range(len(group.effects))}
        names[cor_block(place)] = variable_name(group, "cor_")
    found: dict[str, np.ndarray] = {}
    for block, values in log_prior(fit.spec, fit.parameters).items():
        name = names.get(block, block.removeprefix("standard_"))
        found[name] = found.get(name, 0) + values.sum(axis=-1)
    return found


def to_arviz(fit: Fit, groups: str | Sequence[str] = GROUPS, *, by: str | None = None, seed: int = 0) -> xr.DataTree:
    """A copy of `fit.idata` with more groups filled, for ArviZ's predictive plots, `loo` and `psense`.

    Ratings are codes 0..K-1, and a weighted row appears once for each rating that it stands for.

    :param groups: any of ``posterior_predictive``, ``log_likelihood``, ``log_prior``, ``prior`` and
        ``prior_predictive``. The first two are conditional on each patient's own effect.
    :param by: give the log-likelihood by this column, as `bo.loo` does, with its effects integrated out.

    >>> fit = bo.Model("pain ~ visit + (1 | patient)", bo.datasets.load("pain")).fit(seed=1, progress=False)
    >>> bo.to_arviz(fit, "log_likelihood")["log_likelihood"]["pain"].shape
    (4, 1000, 180)
    """
    require_fit(fit, "to_arviz")
    wanted = list(groups) if isinstance(groups, list | tuple | set) else [groups]
    for group in wanted:
        if group not in GROUPS:
            raise unknown("group", group, GROUPS)
    folds = None if by is None else column_folds(fit.spec, by, unit_ids(fit.spec, by))
    spec, rng, (chains, draws, _) = unweighted(fit.spec), generator(seed), fit.draws.shape
    count, outcome, tree = chains * draws, spec.outcome_variable, fit.idata.copy()
    if {"posterior_predictive", "prior_predictive", "log_likelihood"} & set(wanted):
        mend = "Fit with fewer draws, or use bo.loo and bo.predictive_check, which store no such array."
        limits.at_most(count * len(spec.y), _MOST_VALUES, "values in a group (draws times ratings)", mend)
    rows = {"row": np.arange(len(spec.y))}
    tree["observed_data"] = xr.Dataset({outcome: ("row", spec.y.copy())}, rows)

    def fill(group: str, variables: dict[str, tuple[np.ndarray, dict[str, Any]]]) -> None:
        samples = {"chain": np.arange(chains), "draw": np.arange(draws)}
        arrays = {
            name: xr.DataArray(values.reshape(chains, draws, *values.shape[1:]), samples | dims, [*samples, *dims])
            for name, (values, dims) in variables.items()
        }
        tree[group] = xr.Dataset(arrays)

    if "posterior_predictive" in wanted or ("log_likelihood" in wanted and folds is None):
        # ArviZ reweights a draw's ratings by its likelihood, so both must rest on the same effects.
        effects = fit.effects(np.arange(count)) if fit.spec.copies.max() == 1 else with_own_effects(fit, count, rng)[1]
        runs = np.array_split(np.arange(count), min(count, 1 + count * len(spec.y) * len(spec.levels) // _CHUNK))
        sets = [(fit.parameters.take(run), [u[run[0] : run[-1] + 1] for u in effects]) for run in runs]
    if "posterior_predictive" in wanted:
        drawn = (ratings_given(spec, one, u, rng) for one, u in sets)
        fill("posterior_predictive", {outcome: (np.concatenate([y.astype(np.int8) for y in drawn]), rows)})
    if "log_likelihood" in wanted and folds is None:
        loglik = np.concatenate([row_loglik(spec.family, one, spec.design, spec.codes, u, spec.y) for one, u in sets])
        fill("log_likelihood", {outcome: (loglik, rows)})
    elif "log_likelihood" in wanted and folds is not None:
        loglik = held_out(fit, fit.spec, folds, np.arange(len(folds.labels))).repeat(folds.repeats, axis=1)
        labels = {folds.name.replace("/", "_"): folds.labels.repeat(folds.repeats).to_numpy()}
        fill("log_likelihood", {outcome: (loglik, labels)})
    if "log_prior" in wanted:
        fill("log_prior", {name: (values, {}) for name, values in _log_priors(fit).items()})
    prior = draw_prior(spec, count, rng)
    if "prior" in wanted:
        variables = spec.layout.variables
        fill("prior", {name: (values, variables[name].coords) for name, values in spec.layout.values(prior).items()})
    if "prior_predictive" in wanted:
        ratings = np.concatenate([y.astype(np.int8) for y in prior_ratings(spec, prior, rng)])
        fill("prior_predictive", {outcome: (ratings, rows)})
    return tree
