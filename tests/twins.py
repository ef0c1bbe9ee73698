"""Plain NumPy twins of the kernels."""

import numpy as np
from scipy import special, stats

ERRORS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l, "loglog": stats.gumbel_r}


def log_interval(link, lower, upper):
    """log(F(upper) - F(lower)), from whichever tail is the smaller."""
    error = ERRORS[link]
    with np.errstate(all="ignore"):
        right = np.asarray(lower) + upper > 0
        big = np.where(right, error.logsf(lower), error.logcdf(upper))
        small = np.where(right, error.logsf(upper), error.logcdf(lower))
        return np.where(np.isneginf(big), -np.inf, big + np.log(-np.expm1(small - big)))


def dense(link, lower, upper, loading, weights=None, points=45001, reach=45):
    """One group on a dense grid: its log-likelihood, the grid (effect x point), and each point's share."""
    axis, step = np.linspace(-reach, reach, points, retstep=True)
    grid = np.stack([g.ravel() for g in np.meshgrid(*[axis] * len(loading))])
    rows, counts = np.unique(np.column_stack([lower, upper, *loading]), axis=0, return_inverse=True)
    counts = np.bincount(counts, weights)
    shift = rows[:, 2:] @ grid
    height = counts @ log_interval(link, rows[:, :1] - shift, rows[:, 1:2] - shift) + stats.norm.logpdf(grid).sum(0)
    return special.logsumexp(height) + len(loading) * np.log(step), grid, special.softmax(height)
