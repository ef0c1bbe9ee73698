"""From the cuts of a row to its probabilities, given the group effects or averaged over them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.links import Link, link_named

# The trapezoid rule converges geometrically, at a rate set by how far off the real axis F stays bounded.
# These steps, in units of F's argument, keep its error below 1e-7.
_STEPS = {"logit": 0.9, "cloglog": 0.5, "loglog": 0.5}
_NORMAL_STEP, _NORMAL_REACH = 0.75, 6.0
# Past this sd it takes fewer nodes to integrate over the latent error, with the normal CDF as the integrand.
_WIDE, _ERROR_REACH = 8.0, 30.0


def _grid(step: float, reach: float) -> np.ndarray:
    count = np.ceil(reach / step)
    return np.arange(-count, count + 1) * step


def _effect_rule(link: Link, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for a standard normal effect."""
    nodes = _grid(1 / np.hypot(1 / _NORMAL_STEP, sd.max() / _STEPS[link.name]), _NORMAL_REACH)
    weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


def _over_effect(link: Link, cuts: np.ndarray, sd: np.ndarray) -> np.ndarray:
    terms = (weight * link.cdf(cuts + node * sd) for node, weight in zip(*_effect_rule(link, sd), strict=True))
    return sum(terms, np.zeros(cuts.shape))


def _over_error(link: Link, cuts: np.ndarray, sd: np.ndarray) -> np.ndarray:
    nodes = _grid(_STEPS[link.name], _ERROR_REACH)
    weights = link.pdf(nodes) / link.pdf(nodes).sum()
    terms = (weight * special.ndtr((cuts - node) / sd) for node, weight in zip(nodes, weights, strict=True))
    return sum(terms, np.zeros(cuts.shape))


def averaged_cdf(link: Link, cuts: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """E F(cut - u) for u ~ Normal(0, sd^2). `sd` broadcasts to the shape of `cuts`."""
    if not sd.any():
        return link.cdf(cuts)
    if link.name == "probit":
        return link.cdf(cuts / np.hypot(1, sd))
    values = _over_effect(link, cuts, np.where(sd > _WIDE, 0, sd))
    if (wide := np.broadcast_to(sd > _WIDE, cuts.shape)).any():
        values[wide] = _over_error(link, cuts[wide], np.broadcast_to(sd, cuts.shape)[wide])
    return values.clip(max=1)


def _any_sides(link: Link, cuts: np.ndarray, sd: np.ndarray) -> np.ndarray:
    if link.mirror == link.name:
        small = averaged_cdf(link, -abs(cuts), sd)
        return np.where(np.stack([cuts < 0, cuts >= 0]), small, 1 - small)
    low, sd = cuts < 0, np.broadcast_to(sd, cuts.shape)
    small = np.empty(cuts.shape)
    small[low] = averaged_cdf(link, cuts[low], sd[low])
    small[~low] = averaged_cdf(link_named(link.mirror), -cuts[~low], sd[~low])
    return np.where(np.stack([low, ~low]), small, 1 - small)


def sides(link: Link, cuts: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """P(Y <= k) and P(Y > k) along a new first axis, each accurate where it is small."""
    if link.name != "logit" or not sd.any():
        return _any_sides(link, cuts, sd)
    from bayes_ordinal.compute.kernels.logistic_normal import logistic_sides

    nodes, weights = _effect_rule(link, narrow := np.where(wide := sd > _WIDE, 0, sd))
    both = logistic_sides(cuts, (nodes[1] - nodes[0]) * narrow, weights)
    if wide.any():
        wide, sd = (np.broadcast_to(part, cuts.shape) for part in (wide, sd))
        both[:, wide] = _any_sides(link, cuts[wide], sd[wide])
    return both


def categories(both: np.ndarray) -> np.ndarray:
    """P(Y = k) along the last axis, from `sides`."""
    below, above = both
    middle = np.where(below[..., :-1] < 0.5, np.diff(below), -np.diff(above))
    return np.concatenate([below[..., :1], middle, above[..., -1:]], axis=-1).clip(0, 1)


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
    return chances / chances.sum() @ categories(sides(link_named(link), shifted, spread[..., None, None]))
