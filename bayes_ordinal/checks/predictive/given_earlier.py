"""The chance of each rating given that patient's earlier observed ones.

Leaving a study may depend on earlier ratings. That changes which ratings are seen, but not these chances.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_ordinal.checks.visits import order_needed
from bayes_ordinal.errors import InputError
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.predictor import cuts, group_shift, loading
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.group_effects import Known, integrate_groups
from bayes_ordinal.results.plan import Plan

# Nodes along each axis, by the number of effects. More effects share a set of quasi-random points.
_NODES = {1: 25, 2: 13}
_POINTS = 512
_MODE_NODES = 7
# Values in the largest array of a step.
_CHUNK = 2**19
TINY = 1e-200


class Step(NamedTuple):
    """One more rating from each of a batch of patients. Later steps hold fewer of them, always the first ones."""

    first: bool
    rows: np.ndarray
    v: np.ndarray  # patient x node x effect: the standardised effects
    belief: np.ndarray  # patient x node: their distribution given the earlier ratings
    cuts: np.ndarray  # patient x cut x node: F's argument
    by_node: np.ndarray  # patient x category x node: the chances at each node
    chances: np.ndarray  # patient x category


def _times(spec: Spec) -> np.ndarray:
    """By row, in the order in which the ratings were given; all the same without a time."""
    if spec.unit is not None and (mend := order_needed(spec)) is not None:
        raise InputError(mend)
    schedule = spec.study.schedule
    return np.zeros(len(spec.y)) if spec.time is None or schedule is None else schedule.times[spec.used]


def earlier_ratings(spec: Spec) -> str:
    """What each chance is given, in words. Without a time, a group's ratings are taken in a random order."""
    assert spec.unit is not None
    return f"{'other' if spec.time is None else 'the earlier'} ratings of its {spec.groupings[spec.unit].name}"


def node_count(spec: Spec) -> int:
    effects = 0 if spec.unit is None else len(spec.groupings[spec.unit].effects)
    if effects in _NODES:
        return _NODES[effects] ** effects
    return _POINTS if effects else 1


def _stretched(mode: np.ndarray, root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and log prior weights by patient. A sinh grid is fine where the belief ends, and wide where it starts."""
    axes, widths, _ = np.linalg.svd(root)
    t = np.stack(np.meshgrid(*[np.linspace(-1, 1, _NODES[mode.shape[1]])] * mode.shape[1]), -1)
    reach = np.arcsinh((5 + np.linalg.norm(mode, axis=1, keepdims=True)) / (2 * widths))
    angle = reach[:, None] * t.reshape(-1, mode.shape[1])
    v = mode[:, None] + (2 * widths[:, None] * np.sinh(angle)) @ axes.mT
    return v, (np.log(np.cosh(angle)) - v * v / 2).sum(axis=-1)


def _shared(patients: int, effects: int) -> tuple[np.ndarray, np.ndarray]:
    v = np.empty((1, 0))
    if effects:
        from scipy.stats import qmc

        v = special.ndtri(qmc.Sobol(effects, rng=0).random(_POINTS))
    return np.broadcast_to(v, (patients, *v.shape)), np.zeros((patients, len(v)))


def steps(plan: Plan, parameters: Parameters, known: Known, rows: np.ndarray, width: int = 1) -> Iterator[Step]:
    """Go through `rows`, which may repeat, in order of time, for one set of parameters with a leading axis of 1.

    `known` has the effects of the groupings other than the patients. `width` is how many values a node will carry.
    """
    spec = plan.spec
    unit, size = spec.unit, len(spec.levels)
    patient = np.arange(len(rows)) if unit is None else spec.codes[unit][rows]
    sizes = np.bincount(patient)
    # Ties are shuffled, because a file may be sorted by its ratings.
    order = np.lexsort([np.random.default_rng(0).random(len(rows)), _times(spec)[rows], patient])
    starts, longest_first = np.cumsum(sizes) - sizes, np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    fixed = cuts(parameters, spec.design, group_shift(spec.design, spec.codes, known))[0]
    loads = np.empty((len(spec.y), 0)) if unit is None else loading(parameters, spec.design, unit)[0].T
    if plan.integrated is not None:
        _, (mode,), (root,) = integrate_groups(plan, parameters, known, _MODE_NODES)

    batch = max(1, _CHUNK // (max(node_count(spec), size) * max(size, width)))
    for start in range(0, len(longest_first), batch):
        who = longest_first[start : start + batch]
        v, log_prior = (
            _shared(len(who), loads.shape[1]) if plan.integrated is None else _stretched(mode[who], root[who])
        )
        belief = special.softmax(log_prior, axis=1)
        for turn in range(sizes[who[0]]):
            who = who[sizes[who] > turn]
            now, v, belief = rows[order[starts[who] + turn]], v[: len(who)], belief[: len(who)]
            arguments = fixed[now, :, None] - (v @ loads[now, :, None]).mT
            by_node = spec.family.quick_probabilities(arguments.mT).mT.clip(TINY)
            chances = (by_node @ belief[..., None])[..., 0]
            yield Step(turn == 0, now, v, belief, arguments, by_node, chances / chances.sum(axis=1, keepdims=True))
            belief = belief * by_node[np.arange(len(now)), spec.y[now]]
            belief /= belief.sum(axis=1, keepdims=True)


def chances_given_earlier(plan: Plan, parameters: Parameters, known: Known) -> np.ndarray:
    """Row by category, for a Spec without weights."""
    spec = plan.spec
    chances = np.empty((len(spec.y), len(spec.levels)))
    for step in steps(plan, parameters, known, np.arange(len(spec.y))):
        chances[step.rows] = step.chances
    return chances
