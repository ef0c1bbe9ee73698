"""ArviZ's Pareto-smoothed importance sampling, unit by unit. Other processes import this, so it imports little."""

import numpy as np
from arviz_stats.base import array_stats

# Units at a time: few enough to stay in the processor's cache.
_UNITS = 16


def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Along the last axis. SciPy's, which `array_stats.loo` calls unit by unit, takes longer than the smoothing."""
    top = values.max(axis=-1)
    return top + np.log(np.exp(values - top[..., None]).sum(axis=-1))


def smoothed(loglik: np.ndarray, r_eff: float) -> np.ndarray:
    """From unit by draw, three rows: the elpd under smoothed weights, their Pareto k, and the log mean likelihood."""
    draws, parts = loglik.shape[1], []
    # ArviZ cannot fit a tail of ties, which a rating with probability 1 to the last digit would give.
    apart = np.linspace(0, 1e-9, draws)
    with np.errstate(all="ignore"):
        for start in range(0, len(loglik), _UNITS):
            some = loglik[start : start + _UNITS] + apart
            log_weights, k = array_stats.psislw(some, r_eff=r_eff)
            parts.append([log_sum_exp(some + log_weights), k, log_sum_exp(some) - np.log(draws)])
    return np.hstack(parts)
