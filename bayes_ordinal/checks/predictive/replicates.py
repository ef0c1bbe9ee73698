"""Ratings that a fitted model could have given, as codes by replicate and row, in chunks to join on the first axis.

The rows are those of `unweighted(result.spec)`: the rows used, each repeated as often as its weights say. A Fit uses
evenly spaced draws, and a Wald result its estimates. Groupings other than the patients keep their fitted effects.
"""

from collections.abc import Iterator

import numpy as np

from bayes_ordinal.arguments import whole_number
from bayes_ordinal.checks.predictive.given_earlier import chances_given_earlier, node_count
from bayes_ordinal.errors import InputError
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.predictor import group_shift
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.group_effects import Known, draw_group_effects, leaving_out, of_sets
from bayes_ordinal.results.ratings import draw_codes, draw_ratings
from bayes_ordinal.results.result import Effects, Result
from bayes_ordinal.simulation.simulate import Simulator
from bayes_ordinal.simulation.unweighted import unweighted

_CHUNK = 2**21
# Each set of parameters costs `given_earlier` a pass over rows, nodes and categories; sets are reused beyond this.
_PASSES, _FEWEST_SETS, _MOST_SETS = 2**26, 20, 200


def generator(seed: int) -> np.random.Generator:
    """A stream apart from the one that simulated data or a fit with the same seed used."""
    return np.random.default_rng(np.random.SeedSequence(whole_number(seed, "seed", 0), spawn_key=(2,)))


def rows_of_ratings(spec: Spec) -> np.ndarray:
    """For each rating of a replicate, its place among the rows used."""
    return np.searchsorted(spec.used, unweighted(spec).used)


def thinned(result: Result, count: int) -> tuple[Parameters, Known]:
    """`count` sets of parameters, with the effects of each grouping that is not integrated out."""
    spec, plan = result.spec, result.plan
    if result.is_marginal:
        raise InputError("Only a whole model can replicate ratings, and GEE has none. Use model.fit() or bo.wald.")
    sets = np.linspace(0, len(result.plausible.thresholds) - 1, count).round().astype(int)
    effects = result.plausible_effects() if plan.explicit else [None] * len(spec.groupings)
    known = [u[sets] if u is not None and place in plan.explicit else None for place, u in enumerate(effects)]
    return result.plausible.take(sets), known


def _chunks(spec: Spec, result: Result, count: int) -> Iterator[tuple[Parameters, list]]:
    (parameters, known), size = thinned(result, count), max(1, _CHUNK // (len(spec.y) * len(spec.levels)))
    for start in range(0, count, size):
        yield parameters.take(slice(start, start + size)), of_sets(known, slice(start, start + size))


def _own_effects(result: Result, spec: Spec, parameters: Parameters, known: Known, rng: np.random.Generator) -> Effects:
    """`known`, completed for each patient of the unweighted `spec`."""
    effects: list = list(known)
    plan = result.plan.on(spec)
    if plan.integrated is not None:
        sets, seed = np.arange(len(parameters.thresholds)), int(rng.integers(2**63))
        effects[plan.integrated] = draw_group_effects(plan, parameters, known, seed, sets)
    elif spec.unit is not None:
        effects[spec.unit] = effects[spec.unit].repeat(result.spec.group_copies(spec.unit).astype(int), axis=1)
    return tuple(effects)


def with_own_effects(result: Result, count: int, rng: np.random.Generator) -> tuple[Parameters, Effects]:
    """`count` sets of parameters, with a draw of the effects of each group of `unweighted(result.spec)`."""
    parameters, known = thinned(result, count)
    return parameters, _own_effects(result, unweighted(result.spec), parameters, known, rng)


def ratings_given(spec: Spec, parameters: Parameters, effects: Known, rng: np.random.Generator) -> np.ndarray:
    """A replicate for each set of parameters and effects."""
    shift = group_shift(spec.design, spec.codes, effects)
    return draw_ratings(spec.family, parameters, spec.design, shift, rng).astype(int)


def same_patients(result: Result, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Each patient keeps an effect drawn given all of their own ratings."""
    spec = unweighted(result.spec)
    for parameters, known in _chunks(spec, result, count):
        effects = _own_effects(result, spec, parameters, known, rng)
        yield ratings_given(spec, parameters, effects, rng)


def new_patients(result: Result, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Each patient is replaced by a new one with the same predictors and visits."""
    spec = unweighted(result.spec)
    for parameters, effects in _chunks(spec, result, count):
        if spec.unit is not None:
            root = parameters.roots[spec.unit]
            v = rng.standard_normal((len(root), len(spec.groupings[spec.unit].labels), root.shape[-1]))
            effects[spec.unit] = v @ root.mT
        yield ratings_given(spec, parameters, effects, rng)


def given_earlier(result: Result, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Each rating is drawn given that patient's earlier observed ones, which stays fair under dropout."""
    spec = unweighted(result.spec)
    values = len(spec.y) * len(spec.levels)
    sets = min(count, np.clip(_PASSES // (values * node_count(spec)), _FEWEST_SETS, _MOST_SETS))
    parameters, known = thinned(result, sets if result.has_draws else 1)
    known, plan = leaving_out(known, spec.unit), result.plan.on(spec)
    for place, share in enumerate(np.array_split(np.arange(count), len(parameters.thresholds))):
        one = slice(place, place + 1)
        chances = chances_given_earlier(plan, parameters.take(one), of_sets(known, one))
        for chunk in np.array_split(share, min(len(share), 1 + len(share) * values // _CHUNK)):
            yield draw_codes(chances, len(chunk), rng).astype(int)


def prior_ratings(spec: Spec, parameters: Parameters, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """A replicate for each set of parameters, with new effects for every grouping."""
    long = unweighted(spec)
    for place in range(len(parameters.thresholds)):
        yield Simulator(spec.family, parameters.take([place]), long.design, long.codes).draw(rng).y[None]
