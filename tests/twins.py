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


def dense(link, lower, upper, loading, weights=None, points=8001):
    """One group on a dense grid around its peak: its log-likelihood, the grid (effect x point), and their shares."""
    rows, which = np.unique(np.column_stack([lower, upper, *loading]), axis=0, return_inverse=True)
    counts = np.bincount(which, weights)

    def height(grid):
        shift = rows[:, 2:] @ grid
        terms = log_interval(link, rows[:, :1] - shift, rows[:, 1:2] - shift).clip(-1e300)
        return counts @ terms + stats.norm.logpdf(grid).sum(0)

    def square(axis):
        return np.stack([side.ravel() for side in np.meshgrid(*[axis] * len(loading))])

    coarse = square(np.arange(-100.0, 100))
    axis, step = np.linspace(-9, 9, points, retstep=True)
    grid = coarse[:, [height(coarse).argmax()]] + square(axis)
    heights = height(grid)
    return special.logsumexp(heights) + len(loading) * np.log(step), grid, special.softmax(heights)
