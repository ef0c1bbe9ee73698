"""The independent groups of a GEE, in batches of equal size."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.data.partitions import codes_of, varies_within
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.model.spec import Spec

# Values in a batch's largest array: small enough to stay in the cache.
_BATCH = 2**17
_MOST_VALUES = 100_000_000
# Ratings times levels in one group, whose working covariance is a square of this side.
_MOST_ASSOCIATED = 500


class Clusters(NamedTuple):
    """Without a group term there is no name, and each rating stands alone."""

    name: str | None
    codes: np.ndarray  # by row
    weights: np.ndarray  # by row: how often it repeats within its cluster
    copies: np.ndarray  # by cluster: how many it stands for

    @property
    def total(self) -> int:
        return int(self.copies.sum())


class Batch(NamedTuple):
    rows: np.ndarray  # cluster x place within it
    weights: np.ndarray  # the same
    copies: np.ndarray  # by cluster


def clusters_of(spec: Spec) -> Clusters:
    """The grouping within which all the others are nested, or else the subjects."""
    if not spec.groupings and (subjects := spec.study.subjects) is not None:
        codes = np.unique(subjects.codes[spec.used], return_inverse=True)[1]
        return Clusters(subjects.name, codes, spec.weights, np.ones(codes.max() + 1))
    if not spec.groupings:
        return Clusters(None, np.arange(len(spec.y)), np.ones(len(spec.y)), spec.frequency)
    place = min(range(len(spec.groupings)), key=lambda p: (len(spec.groupings[p].labels), p != spec.unit))
    name, outer = spec.groupings[place].name, spec.codes[place]
    if crossed := [g.name for g, code in zip(spec.groupings, spec.codes, strict=True) if varies_within(outer, code)]:
        raise InputError(
            f"GEE needs independent groups, but {name!r} is crossed with {listing(crossed)}. Keep one group term and "
            "make the other a predictor, or use model.fit() or bo.wald(model). If the groups are nested and their ids "
            f"repeat, write (1 | {name}/{crossed[0]})."
        )
    present, codes = np.unique(outer, return_inverse=True)
    weights = spec.weights if place == spec.unit else spec.frequency
    return Clusters(name, codes, weights, spec.group_copies(place)[present])


def _batches(clusters: Clusters, rows: np.ndarray, weights: np.ndarray, cost: np.ndarray) -> list[Batch]:
    """`rows` and `weights` go together. `cost` is each cluster's count of values."""
    order = np.argsort(clusters.codes[rows], kind="stable")
    sizes = np.bincount(clusters.codes[rows])
    starts, found = np.cumsum(sizes) - sizes, []
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        for chosen in np.array_split(alike, min(len(alike), 1 + int(cost[alike].sum()) // _BATCH)):
            places = order[starts[chosen, None] + np.arange(size)]
            found.append(Batch(rows[places], weights[places], clusters.copies[chosen]))
    return found


def weighted_batches(spec: Spec, clusters: Clusters) -> list[Batch]:
    """For working independence, where a repeated row is only a weight."""
    names = len(spec.layout.names)
    cost = np.bincount(clusters.codes) * len(spec.levels) * names
    what = f"rows times levels times parameters in one {clusters.name!r}"
    limits.at_most(int(cost.max()), _MOST_VALUES, what, "Merge levels, or count equal rows with weights=.")
    return _batches(clusters, np.arange(len(spec.y)), clusters.weights, cost + names**2)


def repeated_batches(spec: Spec, clusters: Clusters) -> list[Batch]:
    """For a working association, which holds between the repeats of a row as well."""
    sides = np.bincount(clusters.codes, clusters.weights) * len(spec.levels)
    mend = 'Use association="independence", which is as valid and has no such limit.'
    limits.at_most(int(sides.max()), _MOST_ASSOCIATED, f"ratings times levels in one {clusters.name!r}", mend)
    limits.at_most(int(sides @ sides), _MOST_VALUES, "values in the working covariances", mend)
    rows = np.repeat(np.arange(len(spec.y)), clusters.weights.astype(int))
    return _batches(clusters, rows, np.ones(len(rows)), (sides + len(spec.layout.names)) ** 2)


def incomplete(spec: Spec) -> bool:
    """Whether some subject lacks a rating that was planned, or that others have."""
    subjects, schedule = spec.study.subjects, spec.study.schedule
    if subjects is None or subjects.are_clusters:
        return False
    # A row with a weight of 0 has no subject, and is no loss.
    if np.count_nonzero(subjects.codes >= 0) > len(spec.used):
        return True
    codes = codes_of(subjects.codes[spec.used])
    if schedule is None or not schedule.is_planned:
        return bool(np.ptp(np.bincount(codes, spec.weights)))
    visits = schedule.nearest()[spec.used]
    planned = len(schedule.visits)
    attended = pd.unique((codes * planned + visits)[visits >= 0])
    return len(attended) < (int(codes.max()) + 1) * planned
