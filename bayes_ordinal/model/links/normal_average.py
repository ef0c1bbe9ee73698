"""F averaged over a normal effect, by the trapezoid rule.

The rule converges geometrically, at a rate set by how far off the real axis F stays bounded. A link's `step` keeps
its error below 1e-7.
"""

import numpy as np
from scipy import special

from bayes_ordinal.model.links.link import Link

_NORMAL_STEP, _NORMAL_REACH = 0.75, 6.0
# Past this sd it takes fewer nodes to integrate over the latent error, with the normal CDF as the integrand.
_WIDE, _ERROR_REACH = 8.0, 30.0


def _grid(step: float, reach: float) -> np.ndarray:
    count = np.ceil(reach / step)
    return np.arange(-count, count + 1) * step


def _effect_rule(link: Link, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for a standard normal effect."""
    nodes = _grid(1 / np.hypot(1 / _NORMAL_STEP, sd.max() / link.step), _NORMAL_REACH)
    weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


def _over_effect(link: Link, cuts: np.ndarray, sd: np.ndarray) -> np.ndarray:
    terms = (weight * link.cdf(cuts + node * sd) for node, weight in zip(*_effect_rule(link, sd), strict=True))
    return sum(terms, np.zeros(cuts.shape))


def _over_error(link: Link, cuts: np.ndarray, sd: np.ndarray) -> np.ndarray:
    nodes = _grid(link.step, _ERROR_REACH)
    weights = link.pdf(nodes) / link.pdf(nodes).sum()
    terms = (weight * special.ndtr((cuts - node) / sd) for node, weight in zip(nodes, weights, strict=True))
    return sum(terms, np.zeros(cuts.shape))


def averaged_cdf(link: Link, cuts: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """E F(cut - u) for u ~ Normal(0, sd^2). `sd` broadcasts to the shape of `cuts`."""
    if not sd.any():
        return link.cdf(cuts)
    if link.exact_average is not None:
        return link.exact_average(cuts, sd)
    values = _over_effect(link, cuts, np.where(sd > _WIDE, 0, sd))
    wide = np.broadcast_to(sd > _WIDE, cuts.shape)
    if wide.any():
        values[wide] = _over_error(link, cuts[wide], np.broadcast_to(sd, cuts.shape)[wide])
    return values.clip(max=1)


def _any_sides(link: Link, cuts: np.ndarray, sd: np.ndarray) -> np.ndarray:
    if link.symmetric:
        small = averaged_cdf(link, -abs(cuts), sd)
        return np.where(np.stack([cuts < 0, cuts >= 0]), small, 1 - small)
    low, sd = cuts < 0, np.broadcast_to(sd, cuts.shape)
    small = np.empty(cuts.shape)
    small[low] = averaged_cdf(link, cuts[low], sd[low])
    small[~low] = averaged_cdf(link.mirror, -cuts[~low], sd[~low])
    return np.where(np.stack([low, ~low]), small, 1 - small)


def averaged_sides(link: Link, cuts: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """`averaged_cdf` and 1 less that, along a new first axis, each accurate where it is small."""
    if link.compiled_average is None or not sd.any():
        return _any_sides(link, cuts, sd)
    wide = sd > _WIDE
    narrow = np.where(wide, 0, sd)
    nodes, weights = _effect_rule(link, narrow)
    both = link.compiled_average(cuts, (nodes[1] - nodes[0]) * narrow, weights)
    if wide.any():
        wide, sd = (np.broadcast_to(part, cuts.shape) for part in (wide, sd))
        both[:, wide] = _any_sides(link, cuts[wide], sd[wide])
    return both
