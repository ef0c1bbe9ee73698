"""Choose the quadrature's node count before sampling, and verify it on the draws."""

import numpy as np

from bayes_ordinal.inference.density.density import Density
from bayes_ordinal.inference.density.mode import Frame, evaluate, probe_points
from bayes_ordinal.inference.nuts.whitened import Whitened

# An error with an sd of e over the posterior moves no posterior mean by more than about e posterior sds.
AIMED_ERROR = 0.02
MOST_ERROR = 0.05
# The kernel's gradient holds the nodes still, so it has an error of its own. That biases nothing, but it costs NUTS
# acceptance which no smaller step wins back. In posterior sds.
_GRADIENT_ERROR = 0.15


def error_at(sampled: Whitened, x: np.ndarray) -> float:
    """The sd over the points of the gap between what is sampled and quadrature with twice the nodes."""
    density = sampled.density
    finer = Whitened(density.with_nodes(2 * density.nodes), sampled.frame)
    return float(np.std(np.subtract(*(evaluate(each, x, density.plan)[0] for each in (sampled, finer)))))


def with_enough_nodes(density: Density, mode: Frame) -> Density:
    """The fewest nodes that meet the aim at points spread a little wider than the normal approximation."""
    if density.plan.integrated is None:
        return density
    probes, ladder = mode.at(1.3 * probe_points(mode)), density.ladder
    found = [evaluate(density.with_nodes(nodes), probes, density.plan) for nodes in ladder[:2]]
    for nodes, finer in zip(ladder, ladder[2:], strict=False):
        found.append(evaluate(density.with_nodes(finer), probes, density.plan))
        values, gradients = found[-3]
        # Errors change sign along the ladder, so agreement with one finer rule could be luck.
        error = max(np.std(values - better) for better, _ in found[-2:])
        drift = np.linalg.norm((gradients - found[-1][1]) @ mode.root, axis=1).mean()
        if error <= AIMED_ERROR and drift <= _GRADIENT_ERROR:
            return density.with_nodes(nodes)
    return density.with_nodes(ladder[-1])


def with_exact_nodes(density: Density, position: np.ndarray, root: np.ndarray) -> Density:
    """At least the present nodes, and enough that more change neither the log-likelihood nor the mode visibly."""
    if density.plan.integrated is None:
        return density
    # The total's error grows with the number of groups, while its effect on the estimates does not.
    most = 2e-4 * max(1, density.plan.blocks.copies.sum() / 2000)
    value, gradient = density(position)
    for nodes in (nodes for nodes in density.ladder if nodes > density.nodes):
        finer = density.with_nodes(nodes)
        better, slopes = finer(position)
        if abs(better - value) < most and abs((slopes - gradient)[: len(root)] @ root).max() < 1e-3:
            break
        density, value, gradient = finer, better, slopes
    return density
