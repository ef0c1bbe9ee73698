"""Levels that no row has, under the induced Dirichlet prior.

The likelihood reads no threshold inside a run of them. So the run is sampled as one level, whose concentration is the
sum of theirs, and is divided afterwards as the prior says.
"""

from itertools import pairwise

import numpy as np

from bayes_ordinal.inference.density.warps import GapWarp
from bayes_ordinal.model.priors.induced_dirichlet import apart, draw_between
from bayes_ordinal.model.spec import Spec

# From this Gamma shape up, the log of a gap is easy to sample as it is.
_EASY_SHAPE = 0.5


def rough_thresholds(spec: Spec) -> np.ndarray:
    """From the levels' shares, with up to half a rating added to each."""
    counts = spec.counts + (np.minimum(spec.scaling.concentration, 0.5) if spec.scaling.structure is None else 0.5)
    return spec.link.quantile(np.cumsum(counts)[:-1] / counts.sum()) * (1.2 if spec.groupings else 1)


def _levels_by_gap(spec: Spec) -> np.ndarray:
    """Inner level by gap between anchors: whether the gap widens the level."""
    structure, steps = spec.scaling.structure, spec.scaling.steps
    return np.diff(steps if structure is None else structure @ steps, axis=0) > 0


def ratings_by_gap(spec: Spec) -> np.ndarray:
    return spec.counts[1:-1] @ _levels_by_gap(spec)


def gap_warp(spec: Spec) -> GapWarp | None:
    """None if no gap needs one."""
    shape = spec.scaling.concentration[1:-1]
    # Per-cut effects widen a gap, so there even its ratings do not keep it from 0.
    if spec.scaling.nominal is None:
        shape = shape + ratings_by_gap(spec)
    if (shape >= _EASY_SHAPE).all():
        return None
    thresholds = rough_thresholds(spec)
    density = spec.link.pdf((thresholds[1:] + thresholds[:-1]) / 2) @ _levels_by_gap(spec)
    return GapWarp(np.minimum(shape, 1), -np.log(np.maximum(spec.counts.sum() * density, 1)))


def _run_starts(spec: Spec) -> np.ndarray:
    """The first level of each run of empty levels, and every other level. Only the plainest thresholds merge."""
    scaling, empty = spec.scaling, spec.counts == 0
    if scaling.concentration.min() == 1 or scaling.structure is not None or scaling.nominal is not None:
        return np.arange(len(empty))
    return np.flatnonzero(np.append(True, ~(empty[1:] & empty[:-1])))


def merge_empty_runs(spec: Spec) -> Spec:
    starts = _run_starts(spec)
    return spec if len(starts) == len(spec.levels) else spec.with_merged_levels(starts)


def all_thresholds(spec: Spec, rng: np.random.Generator, merged: np.ndarray) -> np.ndarray:
    """Draw by cut, from the centred thresholds of `merge_empty_runs(spec)`."""
    block, concentration = spec.scaling.blocks[0], spec.scaling.concentration
    if concentration.min() == 1:
        return merged
    edges = np.append(_run_starts(spec), len(spec.levels))
    if len(edges) > len(spec.levels):
        return apart(merged)
    standard = np.tile(np.append(-np.inf, np.full(len(concentration), np.inf)), (len(merged), 1))
    standard[:, edges[1:-1]] = (merged - block.location[0]) / block.scale[0]
    for start, end in pairwise(edges):
        if end > start + 1:
            standard[:, start + 1 : end] = draw_between(
                standard[:, start], standard[:, end], concentration[start:end], rng
            )
    return apart(block.location + block.scale * standard[:, 1:-1])
