"""The one interface through which later stages read a result of any engine.

An effect is a function of the parameters. Apply it to every one of a result's `parameters`, and hand the values to
`summarise`: for a posterior they are draws, and for Wald and GEE the steps of the delta method.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy import special

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.plan import Plan
from bayes_ordinal.results.table import Table

type Scale = Literal["identity", "log", "logit"]
type Effects = tuple[np.ndarray, ...]  # by grouping: set x group x effect, on the user's scale

# Each scale's function, and its inverse.
SCALES = {"identity": (np.asarray, np.asarray), "log": (np.log, np.exp), "logit": (special.logit, special.expit)}


class Summary(NamedTuple):
    """The columns that every table has."""

    estimate: np.ndarray
    std_error: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class Test(NamedTuple):
    """A table's last column, and what it means."""

    column: str
    values: np.ndarray
    meaning: str


def tails(prob: float) -> np.ndarray:
    """The quantiles at which an equal-tailed interval ends."""
    if not (isinstance(prob, Real) and 0 < prob < 1):
        raise InputError(f"prob= is the interval's probability, between 0 and 1, such as 0.95; got {prob!r}.")
    return np.array([1 - prob, 1 + prob]) / 2


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    """What an engine made of the Spec `stated`. `model` is the user's Model, which inner fits have no need of."""

    engine: ClassVar[str]  # a label to print. Decisions rest on what follows, and never on this
    title: ClassVar[str]
    has_draws: ClassVar[bool] = False  # whether `parameters` are draws from a posterior
    is_marginal: ClassVar[bool] = False  # whether it models population averages only, with no group effects
    takes_differences: ClassVar[bool] = False  # whether `summarise` divides small differences between the sets
    interval_name: ClassVar[str] = "confidence"
    stated: Spec
    plan: Plan
    model: Any = field(default=None, kw_only=True)

    @property
    def spec(self) -> Spec:
        """The stated one, less any empty levels that the engine could not fit."""
        return self.plan.spec

    def belonging_to(self, model: Any) -> Self:
        """With its Model, and with all that it has worked out so far."""
        result = copy(self)
        vars(result)["model"] = model
        return result

    @property
    @abstractmethod
    def parameters(self) -> Parameters:
        """The sets of parameters, along one leading axis."""

    @abstractmethod
    def with_effects(self) -> Iterator[tuple[Parameters, Effects]]:
        """Sets with each group's own effects, in chunks. Join a function's values on them along the first axis."""

    @abstractmethod
    def summarise(self, values: np.ndarray, scale: Scale = "identity", prob: float = 0.95) -> Summary:
        """Reduce the first axis, which runs over the sets. Give ratios the log scale, and probabilities the logit."""

    @property
    @abstractmethod
    def problems(self) -> list[str]:
        """Reasons not to trust the numbers, each with what to do."""

    @abstractmethod
    def summary(self, prob: float = 0.95) -> Table:
        """A row for each parameter."""

    # What it can do.

    @property
    def targets(self) -> list[str]:
        """Those for which an effect is usually given."""
        return ["population"] if self.is_marginal else ["conditional", "population"]

    @property
    def has_group_effects(self) -> bool:
        return bool(self.spec.groupings) and not self.is_marginal

    @property
    def uses_priors(self) -> bool:
        return self.has_draws

    @property
    def failure(self) -> str | None:
        """Why a simulated trial should count this fit as failed, if it should."""
        return None

    @property
    def can_simulate(self) -> bool:
        """Whether it has a value for every parameter of its model."""
        return True

    def can_fit(self, spec: Spec) -> bool:
        """Whether the same engine would take another model of this size."""
        return True

    # Its numbers.

    @property
    def plausible(self) -> Parameters:
        """The sets that could be the truth: every draw, or the estimate alone."""
        return self.parameters

    @property
    def centre(self) -> Parameters:
        """The estimate, or the mean of the draws, as one set."""
        layout = self.spec.layout
        return layout.unflatten(layout.flatten(self.plausible).mean(axis=0)[None])

    @property
    def unbounded(self) -> np.ndarray:
        """By name of the layout: whether it has no estimate, as nothing bounds it."""
        return np.zeros(len(self.spec.layout.names), bool)

    def stored_effects(self) -> list[np.ndarray | None]:
        """By grouping: set by group by effect, or None where they must be worked out."""
        return [None] * len(self.spec.groupings)

    def plausible_effects(self) -> list[np.ndarray | None]:
        """Like `stored_effects`, for the `plausible` sets."""
        return self.stored_effects()

    def at_sd_limits(self, prob: float) -> Parameters | None:
        """For a model with one sd: two sets at the ends of its interval, if that is better than `summarise`'s."""
        return None

    def test(self, values: np.ndarray, scale: Scale, null: float) -> Test:
        """Weigh a function of the parameters against a value of it."""
        above = np.where(np.isnan(values).any(axis=0), np.nan, (values > null).mean(axis=0))
        return Test("prob_above", above, f"prob_above is the posterior probability of more than {null:g}.")

    # Its words.

    def uncertainty(self, prob: float, *, ratios: bool = False, sds: bool = True) -> str:
        """What a table's estimates and intervals are."""
        means = "Posterior means (geometric for ratios)" if ratios else "Posterior means"
        return f"{means}{', sds' if sds else ''} and {prob * 100:g}% credible intervals"

    @property
    def cautions(self) -> list[str]:
        """What a reader of any table must know of the fit, beside its problems."""
        if left_out := [str(level) for level in self.stated.levels if level not in self.spec.levels]:
            return [f"No row has the level {', '.join(left_out)}, so only the observed levels are shown."]
        return []

    @property
    def few_groups_note(self) -> str | None:
        """How the intervals and p allow for few groups, or None where they need not."""
        return None

    @property
    def interval_notes(self) -> list[str]:
        """What its intervals rest on, where it stands beside other results."""
        return [] if self.few_groups_note is None else [self.few_groups_note]

    def qualifiers(self, *, among_its_kind: bool) -> list[str]:
        """What tells it from other results of its engine."""
        return []

    @property
    def fitted_by(self) -> str:
        """To follow "fitted by"."""
        return self.engine

    def estimation(self, prob: float) -> str:
        """Sentences for a paper's methods."""
        return f"It was fitted by {self.fitted_by}."

    def call(self, model: str) -> str:
        """The Python that fits another model, given as Python, in the same way."""
        return f"{model}.fit()"

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def coefficient_meaning(spec: Spec) -> str:
    """The target, scale and direction of a mixed model's coefficients."""
    scale = spec.link.shifts
    if spec.design.scale is not None:
        scale += " where the scale predictors are 0"
    if not spec.groupings:
        return f"Coefficients are {scale}, conditional on the other predictors; positive means higher {spec.outcome}."
    names = " and ".join(group.name for group in spec.groupings)
    return (
        f"Coefficients are {scale}, conditional on the {names} effect, not population-averaged; "
        f"positive means higher {spec.outcome}."
    )
