"""The integrated log-likelihood of each group, and its derivatives, by adaptive quadrature."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import float64, int64, void
from numba.extending import register_jitable

from bayes_ordinal.compute.blocks import WIDTH, Blocks
from bayes_ordinal.compute.compile.jit import kernel
from bayes_ordinal.compute.compile.lanes import load, spread, store
from bayes_ordinal.compute.kernels.integrand import D_LOWER, D_UPPER, SCRATCH, integrand, new_scratch
from bayes_ordinal.compute.kernels.intervals import RowLikelihood
from bayes_ordinal.compute.kernels.special import exp, log
from bayes_ordinal.compute.quadrature import rule

_VECTOR, _MATRIX = float64[::1], float64[:, ::1]
SIGNATURE = void(_VECTOR, _VECTOR, _MATRIX, _VECTOR, int64[::1], _VECTOR, _MATRIX, _MATRIX, _VECTOR, _MATRIX, _MATRIX)


@cache
def integration_kernel(likelihood: RowLikelihood, effects: int) -> Any:
    open_block, evaluate, peak = integrand(likelihood, effects)

    def integrate(
        lower: np.ndarray,
        upper: np.ndarray,
        loading: np.ndarray,
        weights: np.ndarray,
        starts: np.ndarray,
        copies: np.ndarray,
        nodes: np.ndarray,
        guess: np.ndarray,
        scratch: np.ndarray,
        by_lane: np.ndarray,
        derivatives: np.ndarray,
    ) -> None:
        """log L = log(det R * sum over nodes of exp(w) f(mode + R x)), with f, mode and R from `integrand`.

        The search for each mode starts at `guess`, by effect and lane.
        Fills by_lane with log L, the mode and R (six rows), and `derivatives` with those of sum(copies * log L)
        by lower, upper and each row of `loading`. They are the rows' own, averaged over the nodes by their shares.
        """
        slots, lanes, zero, one = len(lower), len(copies), spread(0.0), spread(1.0)
        # The better the rule, the less its result depends on the centre; the search keeps that below the rule's error.
        tolerance = max(0.1 ** (len(nodes) ** (1 / max(effects, 1)) / 3.5), 1e-12)
        for index in range(len(starts) - 1):
            first, last = starts[index], starts[index + 1]
            block = open_block(lower, upper, loading, weights, first, last, scratch)
            m0, m1, top, r00, r10, r11 = zero, zero, zero, one, zero, one
            if effects > 0:
                m0 = load(guess, index * WIDTH)
                m1 = load(guess, lanes + index * WIDTH) if effects > 1 else zero
                m0, m1, top, r00, r10, r11 = peak(block, m0, m1, tolerance)
            for part in range(2 + effects):
                for slot in range(first, last, WIDTH):
                    store(derivatives, part * slots + slot, zero)

            total = zero
            for node in range(len(nodes)):
                v0 = m0 + r00 * nodes[node, 0]
                v1 = m1 + r10 * nodes[node, 0] + r11 * nodes[node, 1] if effects > 1 else zero
                product, exponent = evaluate(block, v0, v1, True)[:2]
                if effects == 0:
                    top = exponent
                share = product * exp(exponent - top + nodes[node, 2])
                total += share
                for slot in range(first, last, WIDTH):
                    d_lower = share * load(scratch, SCRATCH * (slot - first) + D_LOWER)
                    d_upper = share * load(scratch, SCRATCH * (slot - first) + D_UPPER)
                    changes = (d_lower, d_upper, -v0 * (d_lower + d_upper), -v1 * (d_lower + d_upper))
                    for part in range(2 + effects):
                        store(derivatives, part * slots + slot, load(derivatives, part * slots + slot) + changes[part])

            factor = load(copies, index * WIDTH) / total
            for part in range(2 + effects):
                for slot in range(first, last, WIDTH):
                    place = part * slots + slot
                    store(derivatives, place, load(derivatives, place) * factor * load(weights, slot))
            results = (top + log(total * r00 * r11), m0, m1, r00, r10, r11)
            for part in range(6):
                store(by_lane, part * lanes + index * WIDTH, results[part])

    return kernel(integrate, SIGNATURE, f"{likelihood.key}{effects}")


@register_jitable
def new_outputs(effects: int, lanes: int, slots: int) -> tuple[np.ndarray, np.ndarray]:
    """The kernel's `by_lane` and `derivatives`."""
    return np.empty((6, lanes)), np.empty((2 + effects, slots))


class Integrals(NamedTuple):
    loglik: np.ndarray  # by lane, for one copy of its group
    mode: np.ndarray  # lane x effect
    root: np.ndarray  # lane x effect x effect: times its transpose, the inverse curvature at the mode
    derivatives: np.ndarray  # by lower, upper and each loading x slot


def integrate(
    likelihood: RowLikelihood, lower: np.ndarray, upper: np.ndarray, loading: np.ndarray, blocks: Blocks, nodes: int
) -> Integrals:
    """Run the kernel on bounds by slot and a loading by effect and slot."""
    effects = len(loading)
    by_lane, derivatives = new_outputs(effects, len(blocks.copies), len(lower))
    integration_kernel(likelihood, effects)(
        lower, upper, loading, blocks.weights, blocks.starts, blocks.copies, rule(effects, nodes),
        np.zeros((effects, len(blocks.copies))), new_scratch(blocks.starts), by_lane, derivatives,
    )  # fmt: skip
    root = np.tril(by_lane[[[3, 3], [4, 5]]].transpose(2, 0, 1))
    return Integrals(by_lane[0], by_lane[1 : 1 + effects].T, root[:, :effects, :effects], derivatives)
