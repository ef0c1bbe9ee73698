"""The steps of NUTS with the patient effects integrated out. `fit.sample` takes them in order."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.inference.density.accuracy import MOST_ERROR, error_at, with_enough_nodes
from bayes_ordinal.inference.density.density import FEW_GROUPS, POSTERIOR, Density
from bayes_ordinal.inference.density.effect_coordinates import posterior_mode
from bayes_ordinal.inference.density.mode import (
    Frame,
    departure_from_normal,
    evaluate,
    find_mode,
    inverse_root,
    probe_points,
)
from bayes_ordinal.inference.density.problem import parameters_at
from bayes_ordinal.inference.nuts.data_tree import data_tree, labelled_effects
from bayes_ordinal.inference.nuts.empty_levels import all_thresholds, gap_warp
from bayes_ordinal.inference.nuts.funnel import find_funnel
from bayes_ordinal.inference.nuts.interpolation import interpolated
from bayes_ordinal.inference.nuts.sampler import Run, Trace, run_nuts
from bayes_ordinal.inference.nuts.spikes import (
    detached_from_effects,
    oversampling,
    spike_places,
    with_spikes,
    with_wide_priors,
    without_bridge,
)
from bayes_ordinal.inference.nuts.whitened import Whitened
from bayes_ordinal.results.fit import MOST_STORED, SET_ASIDE, Fit, Sampling
from bayes_ordinal.results.group_effects import draw_group_effects
from bayes_ordinal.results.plan import Plan

# Below this, a log-density keeps under four decimals.
_LOWEST_LOG_DENSITY = -1e11
# Warm-up steps and target acceptance, tried in turn until the chains are sound.
_SCHEDULE = ((150, 0.8), (500, 0.95), (1000, 0.99))
# A posterior this near the normal bears long steps, which halve the gradients that an effective draw costs.
_NEAR_NORMAL, _LONG_STEPS = 0.25, (150, 0.62)
_GRADIENTS_PER_DRAW = 4
# Sets the random numbers for the empty levels' thresholds apart from the others of that seed.
_THRESHOLDS_STREAM = 2**31
_VERIFIED_DRAWS = 50
# The least warm-up for chains that must cross between modes.
_SPIKES_TUNE = 500
# With fewer draws than the default's, poor diagnostics may only mean a short run.
_FULL_RUN = 4000
# Of one run's draws, the share, or else the count, that a stay in a tail can put outside the range of another's.
_MOST_UNCOVERED, _CHANCE_UNCOVERED = 0.02, 20


class RoughMode(NamedTuple):
    plan: Plan
    density: Density  # under wide priors, if there are spikes
    frame: Frame
    spikes: np.ndarray  # the places of the parameters whose prior is narrower than their likelihood


def _mode_of(plan: Plan) -> tuple[Density, Frame]:
    return posterior_mode(Density.of(plan, POSTERIOR).with_inputs(gap_warp=gap_warp(plan.spec)))


def _refined(rough: Density, frame: Frame, held: np.ndarray) -> tuple[Density, Frame]:
    """With enough nodes and no funnel. The places in `held` keep their plain coordinates."""
    plan, density = rough.plan, with_enough_nodes(rough.tuned_to(frame.centre), frame)
    if (found := find_funnel(plan, frame, held)) is not None:
        density, frame = density.with_inputs(funnel=found[0]), found[1]
    # The mode has moved if there is a funnel, or if the first rule was far too coarse for these data.
    if found is not None or density.nodes > 2 * rough.nodes:
        frame = find_mode(density, frame, plan)
        density = with_enough_nodes(density.tuned_to(frame.centre), frame)
    return density, frame


def find_rough_mode(plan: Plan) -> RoughMode:
    """Under wide priors if one of the user's could give two modes, and otherwise under the model's own."""
    if (wide := with_wide_priors(plan)) is not None:
        density, frame = _mode_of(wide)
        if len(spikes := spike_places(plan.spec, density, frame)):
            return RoughMode(plan, density, frame, spikes)
    return RoughMode(plan, *_mode_of(plan), np.empty(0, int))


def choose_coordinates(mode: RoughMode) -> tuple[Density, Frame]:
    """The density in its best coordinates and with enough nodes, and its mode or, if it has several, its middle."""
    if not len(mode.spikes):
        return _refined(mode.density, mode.frame, mode.spikes)
    density, frame = detached_from_effects(mode.density, mode.frame, mode.spikes)
    density, frame = _refined(density, frame, mode.spikes)
    density, frame = with_spikes(mode.plan, density, frame, mode.spikes)
    return with_enough_nodes(density, frame), frame


def refuse_impossible_priors(density: Density, frame: Frame) -> None:
    """A prior can put a parameter so far out that thresholds round together, or rounding drowns the likelihood."""
    given = [f"{item.name} ~ {item.prior}" for item in density.spec.priors if item.by_user]
    if given and not (evaluate(density, frame.at(probe_points(frame)), density.plan)[0] > _LOWEST_LOG_DENSITY).any():
        raise InputError(
            f"The ratings have no probability under the priors {listing(given, 4)}. Check their locations and scales."
        )


def schedule(density: Density, frame: Frame) -> tuple[tuple[int, float], ...]:
    plan, spec = density.plan, density.spec
    # The sd of few groups has a steep wall below it, which the probes miss and long steps run into.
    many_groups = all(spec.group_copies(place).sum() > FEW_GROUPS for place in range(len(spec.groupings)))
    if many_groups and density.problem.spikes is None and departure_from_normal(density, frame, plan) < _NEAR_NORMAL:
        return _LONG_STEPS, *_SCHEDULE[1:]
    return _SCHEDULE


def candidates(density: Density, frame: Frame, run: Run, method: str) -> Iterator[Whitened]:
    """What to sample, the quickest first."""
    gradients = _GRADIENTS_PER_DRAW * run.chains * (run.tune + run.draws)
    if method == "auto" and density.problem.spikes is None and (found := interpolated(density, frame, gradients)):
        yield found
    for factor in (1, 2, 4):
        yield Whitened(density.with_nodes(factor * density.nodes), frame)


def run_chains(sampled: Whitened, run: Run, started: float) -> Trace:
    """The draws `x` of all chains in turn. The time counts from `started`, as fitting a polynomial is part of it."""
    if (spikes := sampled.density.problem.spikes) is None:
        trace = run_nuts(sampled.for_nutpie(), run)
    else:
        longer = run._replace(draws=run.draws * oversampling(spikes), tune=max(run.tune, _SPIKES_TUNE))
        trace = without_bridge(run_nuts(sampled.for_nutpie(), longer), spikes, sampled.frame, run)
    x = trace.variables["x"].reshape(run.chains * run.draws, -1)
    return Trace({"x": x}, trace.statistics, time.perf_counter() - started)


def verified_error(sampled: Whitened, trace: Trace) -> float | None:
    """The error of what was sampled, at some of its own draws. None if that is too large."""
    x = trace.variables["x"]
    error = error_at(sampled, x[np.linspace(0, len(x) - 1, _VERIFIED_DRAWS).astype(int)])
    return error if error <= MOST_ERROR else None


def as_fit(plan: Plan, sampled: Whitened, trace: Trace, run: Run, error: float) -> Fit:
    """The draws on the user's scale, with the thresholds of all levels."""
    spec, density = plan.spec, sampled.density
    complete = partial(all_thresholds, spec, np.random.default_rng([run.seed, _THRESHOLDS_STREAM]))
    parameters, effects = parameters_at(sampled.frame.at(trace.variables["x"]), density.problem, complete)
    sampling = Sampling("integrated", run.seed, run.tune, run.target_accept)
    if plan.integrated is not None:
        sampling = replace(sampling, nodes=density.nodes)
    if plan.integrated is not None or sampled.interpolated:
        sampling = replace(sampling, quadrature_error=error, interpolated=sampled.interpolated)
    return Fit(spec, plan, data_tree(spec, spec.layout.values(parameters), effects, trace), sampling)


def needs_smaller_steps(fit: Fit) -> bool:
    """They mend divergences and poor mixing, but not a run that is simply short."""
    return bool(fit.divergences or (fit.draws[..., 0].size >= _FULL_RUN and fit.sampling_problems))


def for_smaller_steps(density: Density) -> Density:
    """A higher acceptance needs a truer gradient: about half as many nodes again, over one axis or two."""
    growth = 1.25 if density.plan.integrated_effects == 2 else 1.5
    return density.with_nodes(int(growth * density.nodes))


def rewhitened(frame: Frame, x: np.ndarray) -> Frame:
    """The frame of earlier draws, which suits a posterior far from normal better than the mode's does."""
    if len(x) < 20 * x.shape[1]:
        return frame
    spread = np.linalg.inv(inverse_root(np.atleast_2d(np.cov(x.T)), 1e-6))
    return Frame(frame.at(np.median(x, axis=0)), frame.root @ spread)


def store_effects(fit: Fit) -> None:
    """Draw the effects that were integrated out into the posterior, unless they are too many."""
    plan, count = fit.plan, len(fit.parameters.thresholds)
    if plan.integrated is None:
        return
    group = plan.spec.groupings[plan.integrated]
    if count * len(group.labels) * len(group.effects) <= MOST_STORED:
        u = draw_group_effects(plan, fit.parameters, fit.stored_effects(), fit.sampling.seed, np.arange(count))
        fit.idata["posterior"].update(labelled_effects(group, u, len(fit.draws)))


def covers(later: Fit, earlier: Fit) -> bool:
    """Whether, for every parameter, all but a few of the earlier draws lie within the range of the later ones."""
    low, high = later.draws.min(axis=(0, 1)), later.draws.max(axis=(0, 1))
    outside = ((earlier.draws < low) | (earlier.draws > high)).sum(axis=(0, 1))
    return bool(outside.max() <= max(_MOST_UNCOVERED * earlier.draws[..., 0].size, _CHANCE_UNCOVERED))


def with_reruns_set_aside(fit: Fit, count: int) -> Fit:
    if not count:
        return fit
    fit.idata["sample_stats"].attrs[SET_ASIDE] = count
    return replace(fit)  # without the problems that it has cached
