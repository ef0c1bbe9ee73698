"""Category and cumulative probabilities."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from bayes_ordinal.errors import InputError
from bayes_ordinal.estimands.estimand import Estimand
from bayes_ordinal.estimands.population.cells import find_cells
from bayes_ordinal.estimands.targets import choose_target
from bayes_ordinal.model.families.family import categories
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.result import Result, tails
from bayes_ordinal.results.table import Table

type Cumulative = bool | Literal["above"]


class Event(NamedTuple):
    """Which probabilities are meant: in symbols, as a table's axis, and as one of `sides` (None for categories)."""

    words: str
    axis: dict[str, list]
    side: int | None

    def of(self, both: np.ndarray) -> np.ndarray:
        return categories(both) if self.side is None else both[self.side].clip(0, 1)


def choose_event(spec: Spec, cumulative: Any) -> Event:
    if not isinstance(cumulative, bool | np.bool_ | int | str) or cumulative not in (False, True, "above"):
        raise InputError(f"cumulative= is False, True for P(Y <= k), or 'above' for P(Y > k); got {cumulative!r}.")
    if not cumulative:
        return Event(f"P({spec.outcome} = category)", {"category": list(spec.levels)}, None)
    above = cumulative == "above"
    return Event(f"P({spec.outcome} {'>' if above else '<='} cut)", {"cut": spec.layout.cuts}, int(above))


def probabilities(
    result: Result,
    newdata: Any = None,
    *,
    target: str | None = None,
    u: float | Mapping[str, Any] = 0,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    cumulative: Cumulative = False,
    prob: float = 0.95,
) -> Table:
    """The probability of each category, with its interval, averaged over the reference population in each cell.

    :param newdata: the reference population. With no `by`, each of its rows is a cell; ``by=[]`` averages them all.
    :param target: ``"population"``, ``"conditional"`` or ``"group"``. It must be given.
    :param u: the conditional target's group intercept, or each effect, as in ``{"patient": [1.0, 0.2]}``.
    :param by: columns that split the population into subgroups.
    :param at: predictors to set for everyone. A list of values gives a cell for each.
    :param cumulative: True gives P(Y <= k) at each cut, and ``"above"`` gives P(Y > k).

    >>> result = bo.wald(bo.Model("pain ~ treatment + visit + (1 | patient)", bo.datasets.load("pain")))
    >>> table = bo.probabilities(result, by=["treatment", "visit"], target="population")
    >>> list(table.columns)
    ['treatment', 'visit', 'category', 'estimate', 'std_error', 'lower', 'upper']
    """
    chosen = choose_target(result, "probabilities", target, u)
    tails(prob)
    event, cells = choose_event(result.spec, cumulative), find_cells(result.spec, chosen, newdata, by, at)
    curve = result.spec.family.sides
    return Estimand(
        chosen, cells, lambda averager, rows: event.of(averager.mean(curve, rows)), event.axis, "logit",
        f"Probabilities {event.words}", {"scale": "probability", "cumulative": cumulative},
    ).table(result, prob)  # fmt: skip
