"""Draws of each group's effects, given its rows and the parameters.

A large saved fit holds only the seed of its effects, so the same uniform numbers must always give the same draws.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import boolean, float64, int64

from bayes_ordinal.compute.blocks import WIDTH, Blocks
from bayes_ordinal.compute.compile.jit import kernel, variant
from bayes_ordinal.compute.compile.lanes import Lanes, any_lane, deal_pairs, spread, store, where
from bayes_ordinal.compute.kernels.integrand import integrand, new_scratch
from bayes_ordinal.compute.kernels.intervals import RowLikelihood
from bayes_ordinal.compute.kernels.special import exp, log

_VECTOR, _MATRIX = float64[::1], float64[:, ::1]
_SIGNATURE = boolean(_VECTOR, _VECTOR, _MATRIX, _VECTOR, int64[::1], _VECTOR, _VECTOR, _MATRIX)
# Two effects are drawn in turn along axes that are nearly independent, so the start is forgotten within a few turns.
_TURNS = 8
# Only rounding, at parameters of astronomical size, rejects this often. The draw then stays at the mode.
_MOST_PROPOSALS = 200
# A draw takes 2.6 uniform numbers on average.
_UNIFORMS_PER_DRAW = 3


@cache
def _draw_kernel(likelihood: RowLikelihood, effects: int) -> Any:
    open_block, evaluate, peak = integrand(likelihood, effects)
    key = f"{likelihood.key}{effects}"

    @variant(key)
    def along(block: tuple, line: tuple, t: Lanes) -> tuple[Lanes, Lanes, Lanes]:
        """f as mantissa and exponent, and the slope of log f, at the point t of a line."""
        v0, v1, d0, d1 = line
        product, exponent, g0, g1 = evaluate(block, v0 + t * d0, v1 + t * d1, False)[:4]
        return product, exponent, g0 * d0 + g1 * d1

    @variant(key)
    def tangent(block: tuple, line: tuple, side: float) -> tuple[Lanes, Lanes]:
        """Intercept and slope of a tangent to log f, from where it clearly falls on one side, but not steeply.

        Beyond a plateau's cliff, a tangent would pass so far above the plateau that nearly every draw is rejected.
        """
        t = spread(side)
        near = far = product = exponent = slope = spread(0.0)
        for _ in range(60):
            product, exponent, slope = along(block, line, t)
            flat, steep = slope * t > -0.3, slope * t < -3.0
            if not (any_lane(flat) or any_lane(steep)):
                break
            near, far = where(flat, t, near), where(steep, t, far)
            moved = where(far * far > 0.0, 0.5 * (near + far), 2.0 * t)
            t = where(flat, moved, where(steep, moved, t))
        return log(product) + exponent - slope * t, slope

    def draw(
        lower: np.ndarray,
        upper: np.ndarray,
        loading: np.ndarray,
        weights: np.ndarray,
        starts: np.ndarray,
        uniforms: np.ndarray,
        scratch: np.ndarray,
        out: np.ndarray,
    ) -> bool:
        """Fill `out` with v drawn from f, and say whether the uniform numbers were enough.

        log f is concave, so two tangents lie above it. Drawing from under them, and rejecting what lies above f,
        is exact along a line.
        """
        used = 0
        for index in range(len(starts) - 1):
            block = open_block(lower, upper, loading, weights, starts[index], starts[index + 1], scratch)
            zero = spread(0.0)
            v0, v1, _, r00, r10, r11 = peak(block, zero, zero, 0.3)
            t0, t1 = zero, zero
            for turn in range(_TURNS if effects > 1 else 1):
                line = (v0, v1 + t1 * r11, r00, r10) if turn % 2 == 0 else (v0 + t0 * r00, v1 + t0 * r10, zero, r11)
                left, rise = tangent(block, line, -1.0)
                right, fall = tangent(block, line, 1.0)
                apex = (right - left) / (rise - fall)
                left_share = fall / (fall - rise)
                t, waiting = zero, spread(1.0)
                for _ in range(_MOST_PROPOSALS):
                    if used + 2 * WIDTH > len(uniforms):
                        return False
                    place, level, used = deal_pairs(uniforms, used, waiting > 0.0)
                    on_left = place < left_share
                    drop = log(
                        where(on_left, left_share - place, 1.0 - place) / where(on_left, left_share, 1.0 - left_share)
                    )
                    t = where(waiting > 0.0, apex + drop / where(on_left, rise, fall), t)
                    product, exponent, _ = along(block, line, t)
                    chance = product * exp(exponent - (left + rise * apex + drop))
                    waiting = where(chance < level, waiting, 0.0)
                    if not any_lane(waiting > 0.0):
                        break
                t = where(waiting > 0.0, 0.0, t)
                t0, t1 = (t, t1) if turn % 2 == 0 else (t0, t)
            store(out, index * WIDTH, v0 + t0 * r00)
            if effects > 1:
                store(out, out.shape[1] + index * WIDTH, v1 + t0 * r10 + t1 * r11)
        return True

    return kernel(draw, _SIGNATURE, key)


def draw_effects(
    likelihood: RowLikelihood,
    lower: np.ndarray,
    upper: np.ndarray,
    loading: np.ndarray,
    blocks: Blocks,
    rng: np.random.Generator,
) -> np.ndarray:
    """One standardised draw v by lane and effect, from bounds by slot and a loading by effect and slot."""
    effects = len(loading)
    out = np.empty((effects, len(blocks.copies)))
    scratch = new_scratch(blocks.starts)
    batch = _UNIFORMS_PER_DRAW * (_TURNS if effects > 1 else 1) * out.shape[1] + 64
    uniforms = rng.random(batch)
    draw = _draw_kernel(likelihood, effects)
    # A supply that runs out is extended, not replaced: starting afresh would favour draws that are accepted early.
    while not draw(lower, upper, loading, blocks.weights, blocks.starts, uniforms, scratch, out):
        uniforms = np.concatenate([uniforms, rng.random(len(uniforms))])
    return out.T
