"""The population-averaged model that GEE fits."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.statement import group_count, setting
from bayes_ordinal.results.delta import DeltaResult
from bayes_ordinal.results.reference import FEW_GROUPS, NORMAL, Reference
from bayes_ordinal.results.result import Effects
from bayes_ordinal.results.table import Table

DROPOUT = (
    "Follow-up is incomplete. GEE assumes that dropout is unrelated to earlier ratings (missing completely at random, "
    "given the predictors). The mixed model allows it to depend on them: compare with model.fit()."
)


@dataclass(frozen=True, eq=False, repr=False)
class GeeFit(DeltaResult):
    """What `bo.gee` returns. `cov` is the robust covariance, and `df` that of the t reference, if one is used.

    It has the model's parameters with every group sd at 0, so its probabilities are population-averaged as they are.

    >>> model = bo.Model("rating ~ temp + contact + (1 | judge)", bo.datasets.load("wine"))
    >>> result = bo.gee(model)
    >>> result.cluster, result.groups, result.df, result.cov.shape
    ('judge', 9, 8, (6, 6))
    """

    engine: ClassVar[str] = "GEE"
    title: ClassVar[str] = "estimating equations (GEE)"
    is_marginal: ClassVar[bool] = True
    df: float | None  # of the t reference; None for the normal
    association: str
    local_odds_ratio: float  # the working one, between two ratings of a group; 1 under independence
    cluster: str | None  # the grouping whose groups are taken as independent
    groups: int
    incomplete: bool  # whether some patients lack ratings

    @property
    def reported(self) -> np.ndarray:
        return ~np.isin(self.spec.layout.kinds, ("sd", "cor"))

    def reference(self, slopes: np.ndarray) -> Reference:
        return NORMAL if self.df is None else Reference(self.df, 1.0)

    @property
    def few_groups_note(self) -> str | None:
        if self.df is None:
            return None
        return (
            "Small-sample correction: Mancl-DeRouen. Intervals and p refer z to the t distribution with "
            f"{self.df:,} degrees of freedom."
        )

    def with_effects(self) -> Iterator[tuple[Parameters, Effects]]:
        raise InputError(
            "GEE models population averages only and estimates no group effects. "
            'Use target="population", or model.fit() or bo.wald(model).'
        )

    def method(self) -> list[str]:
        """The working association, the kind of standard error, and what is assumed of dropout."""
        if self.cluster is None:
            lines = [
                f"The formula has no group term, so the robust errors take all {self.groups:,} ratings as independent."
            ]
        else:
            working = "independence"
            if self.association == "uniform":
                working = f"uniform local odds ratios, estimated at {self.local_odds_ratio:.3f}"
            clusters = group_count(self.groups, self.cluster)
            lines = [f"Working association: {working}. Robust (sandwich) errors over {clusters}."]
        if self.few_groups_note is not None:
            lines.append(self.few_groups_note)
        return [*lines, DROPOUT] if self.incomplete else lines

    @property
    def interval_notes(self) -> list[str]:
        return self.method()

    @property
    def cautions(self) -> list[str]:
        return [*super().cautions, DROPOUT] if self.incomplete else super().cautions

    def qualifiers(self, *, among_its_kind: bool) -> list[str]:
        return [self.association] if among_its_kind else []

    def estimation(self, prob: float) -> str:
        method = " ".join(self.method())
        return f"It was fitted by generalised estimating equations, with {prob * 100:g}% confidence intervals. {method}"

    def call(self, model: str, association: str | None = None) -> str:
        """With this result's correction, where that is not the automatic one."""
        association = association or self.association
        options = [] if association == "independence" else [f"association={association!r}"]
        if (corrected := self.df is not None) != (self.groups < FEW_GROUPS):
            options.append(f"correction={'mancl-derouen' if corrected else 'none'!r}")
        return f"bo.gee({', '.join([model, *options])})"

    def summary(self, prob: float = 0.95) -> Table:
        """Estimates, robust standard errors, intervals, z and p."""
        spec, table = self.spec, self.wald_columns(prob)
        scale = spec.link.shifts
        caption = [
            f"GEE estimates and {prob * 100:g}% robust intervals for {spec.formula}",
            setting(spec),
            f"Coefficients are population-averaged {scale}; positive means higher {spec.outcome}.",
        ]
        notes = self.method() + self.closing_notes()
        return Table(table).captioned(caption, notes, target="population", link=spec.link.name)
