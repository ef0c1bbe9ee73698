"""The validated question that every engine answers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.compute.arrays import make_read_only
from bayes_ordinal.data.study.study import Study
from bayes_ordinal.model.design import Design, Encoder, Grouping
from bayes_ordinal.model.families import Family
from bayes_ordinal.model.layout import RESERVED, Layout
from bayes_ordinal.model.links import Link
from bayes_ordinal.model.priors.prior import Assigned
from bayes_ordinal.model.priors.scaling import Block, Scaling
from bayes_ordinal.model.priors.standardise import standardise, steps_from_median


@dataclass(frozen=True, eq=False)
class Spec:
    """`source` has the model's columns for every row that the user gave. All arrays cover only the rows `used`.

    The arrays are read-only. Every variant comes from a `with_` or `without_` method, which keeps the fields in step.
    """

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

    def __post_init__(self) -> None:
        for record in (self, self.encoder, self.study):
            make_read_only(tuple(vars(record).values()))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays come back from a pickle or a deep copy writeable."""
        vars(self).update(state)
        self.__post_init__()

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

    def with_ratings(self, y: np.ndarray) -> "Spec":
        """The same design and priors with other codes for the rows used. Levels may be empty."""
        codes = self.source[self.outcome].array.codes.copy()
        codes[self.used] = y
        ratings = pd.Categorical.from_codes(codes, self.levels, ordered=True, validate=False)
        return replace(self, y=np.array(y, np.int64), source=self.source.assign(**{self.outcome: ratings}))

    def with_rows(self, keep: np.ndarray) -> "Spec":
        """Some of the rows used, or repeats, with the same columns, groups and priors. A group may be left empty."""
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

    def with_merged_levels(self, starts: np.ndarray) -> "Spec":
        """Each run of levels as its first, with the sum of their concentrations. It needs flexible thresholds."""
        thresholds, *others = self.scaling.blocks
        cuts = len(starts) - 1
        thresholds = thresholds._replace(
            df=thresholds.df[:cuts], location=thresholds.location[:cuts], scale=thresholds.scale[:cuts]
        )
        scaling = self.scaling._replace(
            blocks=(thresholds, *others),
            concentration=np.add.reduceat(self.scaling.concentration, starts),
            steps=steps_from_median(np.add.reduceat(self.counts, starts)),
        )
        levels = tuple(self.levels[start] for start in starts)
        codes = np.searchsorted(starts, self.source[self.outcome].array.codes, side="right") - 1
        source = self.source.assign(**{self.outcome: pd.Categorical.from_codes(codes, levels, ordered=True)})
        return replace(self, levels=levels, y=codes[self.used], scaling=scaling, source=source)

    def with_weights(self, weights: np.ndarray, copies: np.ndarray) -> "Spec":
        """Other counts for the rows used, with the same priors. A row with a weight of 0 is left out."""
        spec = replace(self, weights=np.array(weights, float), copies=np.array(copies, float))
        return spec if weights.all() else spec.with_rows(weights > 0)

    def with_unit_groups(self, codes: np.ndarray, labels: pd.Index) -> "Spec":
        """The rows used, in other groups of the `unit`."""
        assert self.unit is not None
        all_codes, groupings = list(self.codes), list(self.groupings)
        all_codes[self.unit] = np.array(codes)
        groupings[self.unit] = replace(groupings[self.unit], labels=labels)
        return replace(self, codes=tuple(all_codes), encoder=replace(self.encoder, groupings=tuple(groupings)))

    def without_group_terms(self) -> "Spec":
        """The marginal model of the same study. A row's weight takes in the copies of its group."""
        blocks = tuple(b for b in self.scaling.blocks if not b.name.startswith(("standard_sd", "standard_cor")))
        return replace(
            self,
            encoder=replace(self.encoder, groupings=()),
            design=self.design._replace(z=()),
            codes=(),
            weights=self.frequency,
            copies=np.ones(len(self.y)),
            priors=tuple(prior for prior in self.priors if prior.kind not in ("sd", "cor")),
            scaling=self.scaling._replace(blocks=blocks).with_term("groups", (), ()),
        )

    def with_standardised_priors(self, blocks: tuple[Block, ...]) -> "Spec":
        """Other priors for the engines. `priors` still records those that were stated."""
        return replace(self, scaling=self.scaling._replace(blocks=blocks))

    def with_encoding_of(self, other: "Spec") -> "Spec":
        """These rows and groups under the centring, knots and priors that `other` fitted to the same formula."""
        if other is self:
            return self
        encoder = replace(other.encoder, groupings=self.groupings)
        design = encoder.design(self.data)
        return replace(self, encoder=encoder, design=design, priors=other.priors, scaling=other.scaling)

    def without_lagged_ratings(self) -> "Spec":
        """With no predictor taken for an earlier rating."""
        return replace(self, study=replace(self.study, lagged=()))

    def with_notes(self, notes: Iterable) -> "Spec":
        return replace(self, notes=tuple(notes))


def unit_of(groupings: tuple[Grouping, ...]) -> int | None:
    """The grouping with the most levels."""
    return max(range(len(groupings)), key=lambda place: len(groupings[place].labels), default=None)
