"""NUTS with the patient effects integrated out, verified on its own draws."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.inference.density.accuracy import MOST_ERROR, error_at, with_enough_nodes
from bayes_ordinal.inference.density.density import FEW_GROUPS, POSTERIOR, Density, integrated_effects
from bayes_ordinal.inference.density.mode import (
    Frame,
    departure_from_normal,
    evaluate,
    find_mode,
    inverse_root,
    probe_points,
)
from bayes_ordinal.inference.density.problem import parameters_at
from bayes_ordinal.inference.density.shaping import posterior_mode
from bayes_ordinal.inference.nuts.data_tree import data_tree, labelled_effects
from bayes_ordinal.inference.nuts.empty_levels import all_thresholds, gap_warp, merge_empty_runs
from bayes_ordinal.inference.nuts.funnel import find_funnel
from bayes_ordinal.inference.nuts.interpolation import interpolated
from bayes_ordinal.inference.nuts.sampler import Run, Settings, Trace, run_nuts
from bayes_ordinal.inference.nuts.spikes import (
    holding,
    oversampling,
    spike_places,
    with_spikes,
    with_wide_priors,
    without_bridge,
)
from bayes_ordinal.inference.nuts.whitened import Whitened
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.fit import MOST_STORED, SET_ASIDE, Fit, Sampling
from bayes_ordinal.results.group_effects import draw_group_effects

# Warm-up steps and target acceptance, tried in turn until the chains are sound.
_SCHEDULE = ((150, 0.8), (500, 0.95), (1000, 0.99))
# A posterior this near the normal bears long steps, which halve the gradients that an effective draw costs.
_NEAR_NORMAL, _LONG_STEPS = 0.25, (150, 0.62)
_GRADIENTS_PER_DRAW = 4
# Sets the random numbers for the empty levels' thresholds apart from the others of that seed.
_THRESHOLDS_STREAM = 2**31
_VERIFIED_DRAWS = 50
# Of one run's draws, the share, or else the count, that a stay in a tail can put outside the range of another's.
_MOST_UNCOVERED, _CHANCE_UNCOVERED = 0.02, 20


def _rough_mode(spec: Spec) -> tuple[Density, Frame]:
    return posterior_mode(Density.of(spec, POSTERIOR).with_inputs(gap_warp=gap_warp(spec)))


def _refined(rough: Density, frame: Frame, held: np.ndarray) -> tuple[Density, Frame]:
    """With enough nodes and no funnel. The places in `held` keep their plain coordinates."""
    spec, density = rough.spec, with_enough_nodes(rough.tuned_to(frame.centre), frame)
    if (found := find_funnel(spec, frame, held)) is not None:
        density, frame = density.with_inputs(funnel=found[0]), found[1]
    # The mode has moved if there is a funnel, or if the first rule was far too coarse for these data.
    if found is not None or density.nodes > 2 * rough.nodes:
        frame = find_mode(density, frame, spec)
        density = with_enough_nodes(density.tuned_to(frame.centre), frame)
    return density, frame


def prepare(spec: Spec) -> tuple[Density, Frame]:
    """The density in its best coordinates and with enough nodes, and its mode or, if it has several, its middle."""
    if (wide := with_wide_priors(spec)) is not None:
        rough, frame = _rough_mode(wide)
        if len(places := spike_places(spec, rough, frame)):
            density, frame = with_spikes(spec, *_refined(*holding(rough, frame, places), places), places)
            return with_enough_nodes(density, frame), frame
    return _refined(*_rough_mode(spec), np.empty(0, int))


def _refuse_impossible_priors(density: Density, frame: Frame) -> None:
    """A prior can put a parameter so far out that thresholds round together, and no chain could start."""
    given = [f"{item.name} ~ {item.prior}" for item in density.spec.priors if item.by_user]
    if given and not np.isfinite(evaluate(density, frame.at(probe_points(frame)), density.spec)[0]).any():
        raise InputError(
            f"The ratings have no probability under the priors {listing(given, 4)}. Check their locations and scales."
        )


def _schedule(density: Density, frame: Frame) -> tuple[tuple[int, float], ...]:
    spec = density.spec
    # The sd of few groups has a steep wall below it, which the probes miss and long steps run into.
    many_groups = all(spec.group_copies(place).sum() > FEW_GROUPS for place in range(len(spec.groupings)))
    if many_groups and density.problem.spikes is None and departure_from_normal(density, frame, spec) < _NEAR_NORMAL:
        return _LONG_STEPS, *_SCHEDULE[1:]
    return _SCHEDULE


def _candidates(density: Density, frame: Frame, run: Run, method: str) -> Iterator[Whitened]:
    """What to sample, the quickest first."""
    gradients = _GRADIENTS_PER_DRAW * run.chains * (run.tune + run.draws)
    if method == "auto" and density.problem.spikes is None and (found := interpolated(density, frame, gradients)):
        yield found
    for factor in (1, 2, 4):
        yield Whitened(density.with_nodes(factor * density.nodes), frame)


def _sample_verified(candidates: Iterator[Whitened], run: Run) -> tuple[Whitened, Trace, float] | None:
    """The first candidate that is accurate at its own draws, with its trace and its error."""
    started = time.perf_counter()
    for sampled in candidates:
        if (spikes := sampled.density.problem.spikes) is None:
            trace = run_nuts(sampled.for_nutpie(), run)
        else:
            longer = run._replace(draws=run.draws * oversampling(spikes), tune=max(run.tune, _SCHEDULE[1][0]))
            trace = without_bridge(run_nuts(sampled.for_nutpie(), longer), spikes, sampled.frame, run)
        x = trace.variables["x"].reshape(run.chains * run.draws, -1)
        # Fitting a polynomial is part of what sampling costs.
        trace = Trace({"x": x}, trace.statistics, time.perf_counter() - started)
        if (error := error_at(sampled, x[np.linspace(0, len(x) - 1, _VERIFIED_DRAWS).astype(int)])) <= MOST_ERROR:
            return sampled, trace, error
    return None


def _rewhitened(frame: Frame, x: np.ndarray) -> Frame:
    """The frame of earlier draws, which suits a posterior far from normal better than the mode's does."""
    if len(x) < 20 * x.shape[1]:
        return frame
    spread = np.linalg.inv(inverse_root(np.atleast_2d(np.cov(x.T)), 1e-6))
    return Frame(frame.at(np.median(x, axis=0)), frame.root @ spread)


def _store_effects(fit: Fit) -> None:
    spec, count = fit.spec, len(fit.parameters.thresholds)
    if spec.integrated is None:
        return
    group = spec.groupings[spec.integrated]
    if count * len(group.labels) * len(group.effects) <= MOST_STORED:
        u = draw_group_effects(spec, fit.parameters, fit.stored_effects(), fit.sampling.seed, np.arange(count))
        fit.idata["posterior"].update(labelled_effects(group, u, len(fit.draws)))


def covers(later: Fit, earlier: Fit) -> bool:
    """Whether, for every parameter, all but a few of the earlier draws lie within the range of the later ones."""
    low, high = later.draws.min(axis=(0, 1)), later.draws.max(axis=(0, 1))
    outside = ((earlier.draws < low) | (earlier.draws > high)).sum(axis=(0, 1))
    return bool(outside.max() <= max(_MOST_UNCOVERED * earlier.draws[..., 0].size, _CHANCE_UNCOVERED))


def sample_fast(model: Any, settings: Settings) -> Fit | None:
    """None if the first run's quadrature cannot be made accurate."""
    spec, fit, set_aside = model.spec, None, 0
    density, frame = prepare(merge_empty_runs(spec))
    _refuse_impossible_priors(density, frame)
    for run in settings.runs(_schedule(density, frame)):
        if (found := _sample_verified(_candidates(density, frame, run, settings.method), run)) is None:
            break
        sampled, trace, error = found
        density, x = sampled.density, trace.variables["x"]
        complete = partial(all_thresholds, spec, np.random.default_rng([run.seed, _THRESHOLDS_STREAM]))
        parameters, effects = parameters_at(sampled.frame.at(x), density.problem, complete)
        nodes = None if spec.integrated is None else density.nodes
        accuracy = (nodes, error, sampled.interpolated) if nodes or sampled.interpolated else ()
        sampling = Sampling("integrated", run.seed, run.tune, run.target_accept, *accuracy)
        latest = Fit(model, spec, data_tree(spec, spec.layout.values(parameters), effects, trace), sampling)
        # A run that misses a mode looks cleaner than one that found it.
        if fit is None or covers(latest, fit):
            fit, set_aside = latest, 0
            # Smaller steps mend divergences and poor mixing, but not a run that is simply short.
            if not (fit.divergences or (len(x) >= 4000 and fit.sampling_problems)):
                break
            if density.problem.spikes is None:
                frame = _rewhitened(sampled.frame, x)
        else:
            set_aside += 1
        # A higher acceptance needs a truer gradient: about half as many nodes again, over one axis or two.
        growth = 1.25 if integrated_effects(spec) == 2 else 1.5
        density = density.with_nodes(int(growth * density.nodes))
    if fit is None:
        return None
    if set_aside:
        fit.idata["sample_stats"].attrs[SET_ASIDE] = set_aside
        fit = replace(fit)  # without the problems that it has cached
    _store_effects(fit)
    return fit
