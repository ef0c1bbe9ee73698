"""Ratings simulated from the posterior."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_ordinal import limits
from bayes_ordinal.arguments import settled_seed
from bayes_ordinal.compute.threads import thread_map
from bayes_ordinal.data.table import select
from bayes_ordinal.errors import InputError
from bayes_ordinal.estimands.population.history import refuse_history
from bayes_ordinal.estimands.population.reference import columns_of
from bayes_ordinal.estimands.targets import choose_target, fitted_codes, id_columns, refuse_crossing, target_words
from bayes_ordinal.model.design import Grouping, group_ids
from bayes_ordinal.model.predictor import group_shift
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.ratings import draw_ratings

_CHUNK = 2**19
_MOST_RATINGS = 2_000_000_000


def _new_codes(group: Grouping, frame: pd.DataFrame) -> np.ndarray:
    """Rows with one id share a code. A row without an id is a group of its own."""
    known = set(group.columns) <= set(frame)
    codes = group_ids(frame, group.columns).codes.astype(int) if known else np.full(len(frame), -1)
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def predict(
    fit: Fit,
    newdata: Any = None,
    *,
    target: str | None = None,
    u: float | Mapping[str, Any] = 0,
    seed: int | None = None,
) -> xr.DataArray:
    """A simulated rating for each posterior draw and row, as codes 0..K-1 by `chain`, `draw` and `row`.

    :param newdata: the rows to predict. By default they are the rows fitted, once each whatever their weights.
    :param target: with ``"population"`` each id gets a fresh effect, shared by its rows, and a row without an id gets
        its own. With ``"group"`` each id has its fitted effect, and with ``"conditional"`` the effect `u`.

    >>> fit = bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain")).fit(seed=1, progress=False)
    >>> ratings = bo.predict(fit, target="population", seed=1)
    >>> ratings.shape, ratings.attrs["levels"]
    ((4, 1000, 180), ['none', 'mild', 'moderate', 'severe'])
    """
    chosen = choose_target(fit, "predict", target, u)
    if not fit.has_draws:
        raise InputError(
            f"predict needs posterior draws, which a {fit.engine} result lacks. Use model.fit(), or bo.probabilities."
        )
    spec, (chains, draws, _) = fit.spec, fit.draws.shape
    refuse_history(spec, chosen, spec.study.lagged)
    ids = chosen.id_columns(spec) or [name for name in id_columns(spec) if name in columns_of(newdata)]
    frame = spec.data if newdata is None else select(newdata, spec.encoder.predictors + ids, "newdata")
    limits.at_most(chains * draws * len(frame), _MOST_RATINGS, "ratings to simulate", "Pass fewer rows as newdata.")
    design = spec.encoder.design(frame)
    refuse_crossing(fit, design)
    codes = fitted_codes(spec, frame) if chosen.name == "group" else [_new_codes(g, frame) for g in spec.groupings]
    ratings, entropy = np.zeros((chains * draws, len(frame)), np.int8), settled_seed(seed)
    size = max(1, _CHUNK // (len(frame) * len(spec.levels)))
    if chosen.name == "group":
        # Effects that are not stored are drawn for all groups at once.
        size = min(size, max(1, 8 * _CHUNK // len(spec.y)))

    def fill(start: int) -> None:
        sets = np.arange(start, min(start + size, len(ratings)))
        parameters = fit.parameters.take(sets)
        # The key sets this stream apart from those that a fit with the same seed used.
        rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(start, 1)))
        if chosen.name == "conditional":
            shift = chosen.shift(design)
        elif chosen.name == "group":
            shift = group_shift(design, codes, fit.effects(sets))
        else:
            pairs = zip(codes, parameters.roots, strict=True)
            fresh = [rng.standard_normal((len(sets), code.max() + 1, root.shape[-1])) @ root.mT for code, root in pairs]
            shift = group_shift(design, codes, fresh)
        ratings[start : start + size] = draw_ratings(spec.family, parameters, design, shift, rng)

    thread_map(fill, range(0, len(ratings), size))
    coords = {"chain": range(chains), "draw": range(draws), "row": frame.index.to_flat_index().to_numpy()}
    facts = {"target": chosen.name, "description": target_words(fit, chosen), "levels": list(spec.levels)}
    return xr.DataArray(ratings.reshape(chains, draws, -1), coords, tuple(coords), spec.outcome, facts)
