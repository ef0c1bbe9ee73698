"""The effects of the grouping that was integrated out, given the parameters and the ratings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayes_ordinal.compute.blocks import Blocks, arrange
from bayes_ordinal.compute.kernels.conditional import draw_effects
from bayes_ordinal.compute.kernels.integrate import Integrals, integrate
from bayes_ordinal.compute.kernels.intervals import RowLikelihood
from bayes_ordinal.compute.threads import thread_map
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.predictor import group_shift, loading
from bayes_ordinal.results.plan import Plan

type Known = Sequence[np.ndarray | None]  # by grouping: set x group x effect, and None for the integrated one

# Slots to a call of a kernel: enough to hide Python's cost, few enough to stay in the processor's cache.
# It also sets which draws share a random stream, which saved fits rely on.
_SLOTS = 2**16


def of_sets(known: Known, sets: slice | np.ndarray) -> list:
    return [None if u is None else u[sets] for u in known]


def leaving_out(known: Known, grouping: int | None) -> list:
    return [None if place == grouping else u for place, u in enumerate(known)]


class Slots:
    """A Spec's rows in the kernel's order, ready to be run on several sets of parameters at once."""

    def __init__(self, plan: Plan, blocks: Blocks) -> None:
        self.plan, self.blocks = plan, blocks
        spec, rows = plan.spec, blocks.rows
        self.design, self.y, self.codes = spec.design.take(rows), spec.y[rows], [code[rows] for code in spec.codes]
        self.design = self.design.with_columns(beta=np.asfortranarray(self.design.x))
        self.sets = max(1, _SLOTS // len(rows))

    def arguments(
        self, parameters: Parameters, known: Known, sets: slice
    ) -> tuple[RowLikelihood, np.ndarray, np.ndarray, np.ndarray, Blocks]:
        """The row likelihood, bounds, loading and blocks, with each set's blocks after those of the last."""
        plan, blocks, chosen = self.plan, self.blocks, parameters.take(sets)
        shift = group_shift(self.design, self.codes, of_sets(known, sets))
        lower, upper = plan.spec.family.bounds(chosen, self.design, self.y, shift)
        count, slots = lower.shape
        loads = np.empty((0, count * slots))
        if plan.integrated is not None:
            loads = loading(chosen, self.design, plan.integrated).swapaxes(0, 1).reshape(-1, count * slots)
        starts = np.append(np.add.outer(np.arange(count) * slots, blocks.starts[:-1]), count * slots)
        tiled = replace(
            blocks, weights=np.tile(blocks.weights, count), starts=starts, copies=np.tile(blocks.copies, count)
        )
        return plan.spec.family.row_likelihood, lower.ravel(), upper.ravel(), np.ascontiguousarray(loads), tiled


def draw_group_effects(plan: Plan, parameters: Parameters, known: Known, seed: int, draws: np.ndarray) -> np.ndarray:
    """u by draw, group and effect, for the places `draws` among the parameters.

    Each run of draws has its own stream from the seed, so a draw's effects are the same however they are asked for.
    """
    spec, place = plan.spec, plan.integrated
    assert place is not None
    groups, effects = len(spec.groupings[place].labels), len(spec.groupings[place].effects)
    slots = Slots(plan, arrange(spec.codes[place], spec.weights, np.ones(groups)))
    lanes, out = slots.blocks.lanes, np.empty((len(draws), groups, effects))
    runs, within = np.divmod(draws, slots.sets)
    order = np.argsort(runs, kind="stable")

    def fill(wanted: np.ndarray) -> None:
        run = runs[wanted[0]]
        sets, rng = slice(run * slots.sets, (run + 1) * slots.sets), np.random.default_rng([seed, run])
        roots = parameters.roots[place][sets]
        v = (
            draw_effects(*slots.arguments(parameters, known, sets), rng)
            .reshape(len(roots), -1, effects)
            .take(lanes, axis=1)
        )
        if (unseen := lanes < 0).any():
            v[:, unseen] = rng.standard_normal((len(roots), unseen.sum(), effects))
        out[wanted] = (v * roots if effects == 1 else v @ roots.mT)[within[wanted]]

    thread_map(fill, np.split(order, np.flatnonzero(np.diff(runs[order])) + 1))
    return out


def integrate_groups(
    plan: Plan, parameters: Parameters, known: Known, nodes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By set and group: the log-likelihood of one copy, the mode of its standardised effects v, and R there.

    RR' approximates the conditional covariance of v. With nothing integrated, each row is a group.
    """
    slots = Slots(plan, plan.blocks)
    lanes, effects = plan.blocks.lanes, plan.integrated_effects

    def run(start: int) -> list[np.ndarray]:
        found: Integrals = integrate(*slots.arguments(parameters, known, slice(start, start + slots.sets)), nodes)
        shape = (len(found.loglik) // len(plan.blocks.copies), len(plan.blocks.copies))
        return [part.reshape(*shape, *part.shape[1:])[:, lanes] for part in found[:3]]

    parts = thread_map(run, range(0, len(parameters.thresholds), slots.sets))
    loglik, mode, root = (np.concatenate(part) for part in zip(*parts, strict=True))
    loglik[:, lanes < 0], mode[:, lanes < 0], root[:, lanes < 0] = 0, 0, np.eye(effects)
    return loglik, mode, root
