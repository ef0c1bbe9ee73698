"""The validated question that every engine answers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.compute.blocks import Blocks, collapse, fingerprint
from bayes_ordinal.data.study.study import Study
from bayes_ordinal.model.design import Design, Encoder, Grouping
from bayes_ordinal.model.families import Family
from bayes_ordinal.model.layout import RESERVED, Layout
from bayes_ordinal.model.links import Link
from bayes_ordinal.model.priors.prior import Assigned
from bayes_ordinal.model.priors.scaling import Scaling
from bayes_ordinal.model.priors.standardise import standardise


@dataclass(frozen=True, eq=False)
class Spec:
    """`source` has the model's columns for every row that the user gave. All arrays cover only the rows `used`."""

    formula: str
    options: Mapping[str, Any]  # Model's other arguments, as plain values that survive JSON
    source: pd.DataFrame
    used: np.ndarray
    left_out: Mapping[str, int]  # rows by reason
    notes: tuple[str, ...]
    outcome: str
    levels: tuple
    family: Family
    study: Study
    y: np.ndarray  # codes 0..K-1
    weights: np.ndarray  # how often a row repeats within its group
    copies: np.ndarray  # by row: how often its whole group repeats
    encoder: Encoder
    design: Design
    codes: tuple[np.ndarray, ...]  # by grouping
    priors: tuple[Assigned, ...]
    scaling: Scaling

    @cached_property
    def data(self) -> pd.DataFrame:
        """The rows used, with the user's index."""
        return self.source.iloc[self.used]

    @property
    def link(self) -> Link:
        return self.family.link

    @property
    def time(self) -> str | None:
        return self.study.time

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.levels, self.encoder)

    @property
    def outcome_variable(self) -> str:
        """The outcome's name in PyMC and ArviZ, where no variable can hold a slash or share a name with another."""
        name = self.outcome.replace("/", "_").replace("::", "_").strip(":")
        return f"observed_{name}" if name in RESERVED or name in self.layout.variables else name

    @property
    def groupings(self) -> tuple[Grouping, ...]:
        return self.encoder.groupings

    @cached_property
    def unit(self) -> int | None:
        """The place of the grouping with the most levels, which group weights repeat."""
        return unit_of(self.groupings)

    @cached_property
    def integrated(self) -> int | None:
        """The place of the grouping whose effects the fast path integrates out."""
        return self.unit if self.unit is not None and len(self.groupings[self.unit].effects) <= 2 else None

    @property
    def explicit(self) -> list[int]:
        """The places of the groupings whose effects the fast path samples."""
        return [place for place in range(len(self.groupings)) if place != self.integrated]

    @property
    def frequency(self) -> np.ndarray:
        """How many ratings each row stands for."""
        return self.weights * self.copies

    @property
    def counts(self) -> np.ndarray:
        """Ratings by level."""
        return np.bincount(self.y, self.frequency, len(self.levels))

    @property
    def one_rating_each(self) -> bool:
        """Whether there are patients, and none is rated twice."""
        return self.unit is not None and bool(np.bincount(self.codes[self.unit], self.weights).max() == 1)

    @property
    def references(self) -> dict[str, Any]:
        return {name: levels[0] for name, levels in self.encoder.factors.items()}

    def group_copies(self, grouping: int) -> np.ndarray:
        """By group: how many it stands for. Group weights repeat the unit only."""
        copies = np.ones(len(self.groupings[grouping].labels))
        if grouping == self.unit:
            copies[self.codes[grouping]] = self.copies
        return copies

    @cached_property
    def blocks(self) -> Blocks:
        """The rows as the kernel reads them, with equal groups collapsed. With nothing integrated, a row is a group."""
        hashes = fingerprint([self.y, *self.design.all_columns(), *(self.codes[place] for place in self.explicit)])
        if self.integrated is None:
            return collapse(np.arange(len(self.y)), np.ones(len(self.y)), self.frequency, hashes)
        return collapse(self.codes[self.integrated], self.weights, self.group_copies(self.integrated), hashes)

    def with_ratings(self, y: np.ndarray) -> "Spec":
        """The same design and priors with other codes for the rows used. Levels may be empty."""
        codes = self.source[self.outcome].array.codes.copy()
        codes[self.used] = y
        ratings = pd.Categorical.from_codes(codes, self.levels, ordered=True, validate=False)
        return replace(self, y=np.asarray(y, np.int64), source=self.source.assign(**{self.outcome: ratings}))

    def with_rows(self, keep: np.ndarray) -> "Spec":
        """Some of the rows used, with the same columns, groups and priors. A group may be left with no row."""
        arrays = {name: getattr(self, name)[keep] for name in ("used", "y", "weights", "copies")}
        return replace(self, design=self.design.take(keep), codes=tuple(code[keep] for code in self.codes), **arrays)

    def with_observed_levels(self) -> "Spec":
        """Without the levels that no row has, which only a prior or a threshold structure can place."""
        seen = self.counts > 0
        if seen.all() or self.scaling.structure is not None:
            return self
        levels = tuple(level for level, kept in zip(self.levels, seen, strict=True) if kept)
        scaling = standardise(
            self.encoder, self.design, self.counts[seen], self.frequency, "flexible", list(self.priors)
        )
        source = self.source.assign(**{self.outcome: self.source[self.outcome].cat.set_categories(levels)})
        return replace(self, levels=levels, y=(np.cumsum(seen) - 1)[self.y], scaling=scaling, source=source)


def unit_of(groupings: tuple[Grouping, ...]) -> int | None:
    """The grouping with the most levels."""
    return max(range(len(groupings)), key=lambda place: len(groupings[place].labels), default=None)
