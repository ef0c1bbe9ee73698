"""From what a protocol states, the control arm's shares and an odds ratio, to a model's parameters."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from bayes_ordinal.data.levels import plain
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.estimands.averaging.curves import category_probabilities, finite
from bayes_ordinal.model.links import link_named

_LEAST_SHARE = 1e-9


def _inverse(link: str, sd: float) -> Callable[[float], float]:
    """From P(Y <= k), averaged over a normal group effect, to theta_k - eta."""
    reach = 40 + 8 * sd
    return lambda share: brentq(lambda x: category_probabilities([x], link=link, sd=sd)[0] - share, -reach, reach)


def _cumulative(shares: Any) -> dict[str, float]:
    """By cut, the share at or below it."""
    if not isinstance(shares, Mapping | pd.Series) or len(shares) < 2:
        raise InputError("Give shares by level, from lowest to highest, such as {'mild': 0.6, 'severe': 0.4}.")
    by_level = dict(shares)
    values = finite(list(by_level.values()), "Each of the shares")
    if values.ndim > 1 or (values < _LEAST_SHARE).any() or abs(values.sum() - 1) > 0.011:
        raise InputError(f"The shares must each be above 0 and add up to 1; got {values.tolist()}.")
    cuts = [f"{plain(low)}|{plain(high)}" for low, high in pairwise(by_level)]
    return dict(zip(cuts, values.cumsum() / values.sum(), strict=False))


def trial_parameters(
    shares: Mapping[Any, float],
    odds_ratio: float,
    *,
    target: str | None = None,
    sd: float | None = None,
    cut: str | None = None,
    link: str = "logit",
    term: str = "treatment[treatment]",
    group: str = "patient",
) -> dict[str, float]:
    """Thresholds, a coefficient and an sd for `simulate` and `power`. Add any other coefficients with ``|``.

    :param shares: the control arm's expected shares by level, from lowest to highest. They are population-averaged,
        as a table of counts would show them, and hold where every other predictor is at its reference or 0.
    :param odds_ratio: of a higher rating, treatment over control.
    :param target: whether that ratio is ``"conditional"``, at a group effect of 0, or ``"population"``-averaged.
    :param sd: the sd of the `group` intercepts. Leave it out for a formula without a group term.
    :param cut: where the ratio holds, such as ``"mild|moderate"``. Only a conditional logit ratio holds at all cuts.

    >>> found = bo.trial_parameters({"well": 0.5, "ill": 0.5}, 0.5, target="population", sd=2)
    >>> {name: round(value, 2) + 0 for name, value in found.items()}
    {'well|ill': 0.0, 'treatment[treatment]': -1.14, 'sd(Intercept | patient)': 2.0}
    """
    below = _cumulative(shares)
    if not (isinstance(odds_ratio, Real) and 1e-6 <= odds_ratio <= 1e6):
        raise InputError(f"The odds ratio is a number from 1e-6 to 1e6, where 1 is no effect; got {odds_ratio!r}.")
    if not (sd is None or (isinstance(sd, Real) and 0 <= sd <= 100)):
        raise InputError(f"sd= is a standard deviation on the link's scale, from 0 to 100; got {sd!r}.")
    if target is None and sd:
        raise InputError(
            "Say which odds ratio this is: target='conditional' compares patients with the same effect, as a mixed "
            "model does; target='population' compares the arms' shares, as GEE or a table of counts does."
        )
    if target not in (None, "conditional", "population"):
        raise unknown("target", target, ("conditional", "population"))
    thresholds = dict(zip(below, map(_inverse(link, sd or 0), below.values()), strict=True))
    spread = (sd or 0) if target == "population" else 0
    same_at_all_cuts = link_named(link).gives_odds_ratios and not spread
    if cut is None and len(below) > 1 and odds_ratio != 1 and not same_at_all_cuts:
        raise InputError(f"This odds ratio differs from cut to cut. Name its own with cut=, one of {list(below)}.")
    if cut is not None and cut not in list(below):
        raise unknown("cut", cut, below)
    threshold = thresholds[cut or next(iter(below))]
    control = category_probabilities([threshold], link=link, sd=spread)[0]
    if same_at_all_cuts or odds_ratio == 1:
        effect = float(np.log(odds_ratio))
    elif _LEAST_SHARE < control < 1 - _LEAST_SHARE:
        effect = threshold - _inverse(link, spread)(expit(logit(control) - np.log(odds_ratio)))
    else:
        raise InputError("At this cut nearly every rating falls on one side, so it has no odds. Name another cut=.")
    return thresholds | {term: effect} | ({} if sd is None else {f"sd(Intercept | {group})": float(sd)})
