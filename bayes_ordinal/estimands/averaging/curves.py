"""Category probabilities from plain numbers, given the group effects or averaged over them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.families import Cumulative
from bayes_ordinal.model.families.family import categories
from bayes_ordinal.model.links import link_named


def finite(value: Any, what: str) -> np.ndarray:
    """A user's number or numbers as an array."""
    try:
        numbers = np.asarray(value, float)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if not np.isfinite(numbers).all():
        raise InputError(f"{what} takes finite numbers, not {value!r}.")
    return numbers


def category_probabilities(
    thresholds: Any, eta: Any = 0, *, link: str = "logit", sd: Any = 0, mixture: Mapping[float, float] | None = None
) -> np.ndarray:
    """The K probabilities of P(Y <= k | u) = F(theta_k - eta - u), from plain numbers.

    By default they are conditional, at u = 0: for another u, add it to `eta`. With `sd` or `mixture` they are
    population-averaged. An array of `eta` or `sd` gives K probabilities for each value, along a last axis.

    :param sd: average over u ~ Normal(0, sd^2).
    :param mixture: average over a discrete u, given as ``{value: probability}``.

    >>> bo.category_probabilities([-1, 1], 0.8).round(4).tolist()
    [0.1419, 0.408, 0.4502]
    >>> bo.category_probabilities([1], link="probit", sd=2).round(3).tolist()
    [0.673, 0.327]
    """
    cuts, spread = np.atleast_1d(finite(thresholds, "thresholds")), finite(sd, "sd=")
    if cuts.ndim > 1 or not cuts.size or (np.diff(cuts) <= 0).any():
        raise InputError(f"Give the thresholds as one increasing list, such as [-1, 1]; got {thresholds!r}.")
    if (spread < 0).any():
        raise InputError(f"sd= is a standard deviation, so it cannot be negative; got {sd!r}.")
    if mixture is not None and spread.any():
        raise InputError("Give sd= for a normal group effect or mixture= for a discrete one, not both.")
    mixture = {0: 1} if mixture is None else mixture
    chances = finite(list(mixture.values()) if isinstance(mixture, Mapping) else [], "mixture=")
    if chances.ndim > 1 or (chances < 0).any() or abs(chances.sum() - 1) > 1e-6:
        raise InputError(
            f"mixture= maps values of u to probabilities that sum to 1, such as {{-1: 0.5, 1: 0.5}}; got {mixture!r}."
        )
    location = finite(eta, "eta")
    try:
        location, spread = np.broadcast_arrays(location, spread)
    except ValueError:
        raise InputError("Give one sd=, or one for each eta.") from None
    shifted = cuts - (location[..., None] + finite(list(mixture), "mixture="))[..., None]
    return chances / chances.sum() @ categories(Cumulative(link_named(link)).sides(shifted, spread[..., None, None]))
