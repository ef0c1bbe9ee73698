"""Held-out log-likelihoods under every draw, from those under a few.

With many units the draws lie close together, and all the units' log-likelihoods are combinations of about a hundred
functions of the draw. A sample of units gives those functions, some draws give each unit's combination, and further
draws test it. A unit that fails the test is computed under every draw.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import xarray as xr

from bayes_ordinal.checks.loo.folds import Folds
from bayes_ordinal.checks.loo.likelihood import held_out
from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.estimands.averaging.exact_draws import remote_and_random, tested_last
from bayes_ordinal.results.fit import Fit

# The most that a tested draw's log-likelihood may be off: far below the Monte Carlo error of a unit's elpd.
_ERROR = 1e-4
# The rms that the sample may leave unexplained. Remote draws are off by far more than the rms, and must still pass.
_UNEXPLAINED = 1.5e-6
# Units that are computed in full to find the functions, of which there can be no more than units.
_SAMPLE = 400
# With fewer, the sample alone is over a quarter of the work.
_FEWEST_UNITS = 4 * _SAMPLE
# Units outside the sample need some functions to spare, and so few cost next to nothing.
_FEWEST_FUNCTIONS = 32
# A sample that needs nearly as many functions as it has units does not speak for the other units.
_MOST_FUNCTIONS = 300
# Each function takes three draws, two to fit and one to test, and those must be at most half of all.
_DRAWS_PER_FUNCTION = 6


def _thinned(fit: Fit, draws: np.ndarray) -> Fit:
    chain, draw = (xr.Variable("kept", part) for part in np.divmod(draws, fit.draws.shape[1]))
    kept = fit.idata["posterior"].to_dataset().isel(chain=chain, draw=draw)
    kept = kept.drop_vars(["chain", "draw"], errors="ignore").rename(kept="draw").expand_dims("chain")
    return replace(fit, idata=xr.DataTree.from_dict({"posterior": kept}))


def _basis(sample: np.ndarray) -> np.ndarray | None:
    """By draw: a constant, and the principal components that explain a sample of units. None if they are too many."""
    if not np.isfinite(sample).all():
        return None
    centred = sample - sample.mean(axis=1, keepdims=True)
    squares, axes = np.linalg.eigh(centred @ centred.T)
    count = max(_FEWEST_FUNCTIONS, int((squares.cumsum() > _UNEXPLAINED**2 * sample.size).sum()))
    if count > min(_MOST_FUNCTIONS, sample.shape[1] / _DRAWS_PER_FUNCTION):
        return None
    return np.linalg.qr(np.column_stack([np.ones(sample.shape[1]), centred.T @ axes[:, -count:]]))[0]


def likelihood_of(fit: Fit, folds: Folds, units: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from some of the `units`, in rising order, to `held_out` by unit and draw."""

    def exact(some: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(held_out(fit, fit.spec, folds, some).T)

    if len(units) < _FEWEST_UNITS or fit.plan.integrated is None:
        return exact
    with serial_blas():
        basis = _basis(exact(np.sort(np.random.default_rng(0).choice(units, _SAMPLE, replace=False))))
        if basis is None:
            return exact
        matched = 2 * basis.shape[1]
        draws = remote_and_random(fit.spec.layout.flatten(fit.parameters))[tested_last(matched * 3 // 2)]
        few, solver = _thinned(fit, draws), np.linalg.pinv(basis[draws[:matched]])

    def interpolated(some: np.ndarray) -> np.ndarray:
        known = held_out(few, fit.spec, folds, some).T
        with serial_blas():
            values = known[:, :matched] @ solver.T @ basis.T
        if (off := ~(abs(values[:, draws] - known).max(axis=1) <= _ERROR)).any():
            values[off] = exact(some[off])
        return values

    return interpolated
