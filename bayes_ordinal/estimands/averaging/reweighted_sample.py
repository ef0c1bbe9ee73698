"""Replace a large cell by a reweighted sample of its rows, under every draw of a posterior.

Draws lie close together, so the rows' curves span few dimensions. Weights that give a sample of rows the cell's exact
mean under some draws therefore give it under the others. That is tested on further draws, and never assumed.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg

from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.estimands.averaging.exact_draws import remote_and_random, squared_distances, tested_last

# The most that a tested draw's mean may be off: a quarter of the 2e-6 that is promised, as other draws go untested.
_ERROR = 5e-7
# The same in the mean's sds over the draws, so that a narrow interval keeps its width.
_ERROR_IN_SDS = 1e-3
# The same as a share of the mean, which matters for the odds of a rare event.
_RELATIVE_ERROR = 1e-4
# The draws to match and the rows of a cell, in each attempt. The rows double, so all failures cost less than the last
# attempt. Half as many draws again test it.
_ATTEMPTS = ((16, 48), (24, 96), (48, 192), (96, 384), (192, 768))
# As a share of the trace: just above rounding, which keeps the system solvable without loosening the match.
_RIDGE = 1e-15
# Values to match at once, which bounds the memory on a scale with very many levels.
_MOST_VALUES = 2**23
# With fewer draws than this for each one matched, over a quarter of all would be computed exactly anyway.
_DRAWS_PER_MATCHED = 6


class Sample(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray


def _spaced(chances: np.ndarray, weights: np.ndarray, count: int) -> Sample:
    """A systematic sample, weighted to undo its unequal chances."""
    edges = np.cumsum(chances) / chances.sum()
    rows, times = np.unique(np.searchsorted(edges, (np.arange(count) + 0.5) / count), return_counts=True)
    shares = times * weights[rows] / chances[rows]
    return Sample(rows, shares / shares.sum())


def _matched(weights: np.ndarray, values: np.ndarray, exact: np.ndarray, draws: int) -> np.ndarray | None:
    """The nearest weights that give the first draws their exact means, if the others then get theirs too.

    `values` is by draw, quantity and row, and `exact` by draw and quantity.
    """
    allowed = np.minimum(_ERROR, _ERROR_IN_SDS * exact.std(axis=0)) + 1e-11 * abs(exact).max(axis=0)
    gaps = (values - exact[..., None]) / (np.minimum(allowed, _RELATIVE_ERROR * abs(exact)) + 1e-300)[..., None]
    if not abs(gaps).max() < 1e100:
        return None
    known = gaps[:draws].reshape(-1, len(weights)) * weights
    # Of the factors f with sum(f * weights) = 1, the one that is least in |known f|^2 + ridge * |f|^2.
    gram = known.T @ known
    gram[np.diag_indices_from(gram)] += _RIDGE * np.trace(gram) + 1e-100
    found = weights * linalg.lu_solve(linalg.lu_factor(gram), weights)
    found /= found.sum()
    return found if abs(gaps @ found).max() <= 1 else None


def reweighted_sample(
    columns: np.ndarray,
    weights: np.ndarray,
    edges: np.ndarray,
    draws: np.ndarray,
    means: Callable[[np.ndarray], np.ndarray],
    values: Callable[[np.ndarray, np.ndarray], np.ndarray],
    most: float,
) -> Sample | None:
    """Rows and weights for all the cells, or None if it would take more than `most` rows.

    `columns` and `weights` go by row, `edges` are those of the cells, and `draws` is by draw and parameter.
    `means(draws)` is exact, by draw, quantity and cell. `values(draws, rows)` has rows in place of cells.
    """
    cells = [np.arange(*ends) for ends in pairwise(edges)]
    found: dict[int, Sample] = {}
    parts: list[np.ndarray] = []
    for matched, size in _ATTEMPTS:
        waiting = [place for place, rows in enumerate(cells) if place not in found and len(rows) > size]
        needed = sum(len(found[place].rows) if place in found else min(len(c), size) for place, c in enumerate(cells))
        if not waiting or needed > most or _DRAWS_PER_MATCHED * matched > len(draws):
            break
        if parts and parts[0].shape[1] * matched * size > _MOST_VALUES:
            break
        with serial_blas(), np.errstate(all="ignore"):
            if not parts:
                order, reach = remote_and_random(draws), squared_distances(columns)
            chosen = order[: matched * 3 // 2]
            done = sum(map(len, parts))
            parts.append(means(chosen[done:]))
            exact, turns = np.concatenate(parts), tested_last(len(chosen))
            for place in waiting:
                own = cells[place][np.argsort(reach[cells[place]])]
                rows, start = _spaced(weights[own] * (reach[own] + reach.mean() + 1e-9), weights[own], size)
                shares = _matched(start, values(chosen[turns], own[rows]), exact[turns, :, place], matched)
                if shares is not None:
                    found[place] = Sample(own[rows], shares)
    kept = [found.get(place, Sample(rows, weights[rows])) for place, rows in enumerate(cells)]
    sample = Sample(*map(np.concatenate, zip(*kept, strict=True)))
    return sample if len(sample.rows) <= most else None
