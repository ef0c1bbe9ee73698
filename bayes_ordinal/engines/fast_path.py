"""NUTS with the patient effects integrated out, verified on its own draws."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from bayes_ordinal.engines.accuracy import MOST_ERROR, error_at, with_enough_nodes
from bayes_ordinal.engines.data_tree import data_tree, labelled_effects
from bayes_ordinal.engines.density import POSTERIOR, Density, integrated_effects
from bayes_ordinal.engines.funnel import FEW_GROUPS, find_funnel
from bayes_ordinal.engines.interpolation import interpolated
from bayes_ordinal.engines.mode import Frame, departure_from_normal, find_mode, inverse_root
from bayes_ordinal.engines.problem import parameters_at
from bayes_ordinal.engines.sampler import Run, Settings, Trace, run_nuts
from bayes_ordinal.engines.shaping import posterior_mode
from bayes_ordinal.engines.whitened import Whitened
from bayes_ordinal.results.fit import MOST_STORED, Fit, Sampling
from bayes_ordinal.results.group_effects import draw_group_effects
from bayes_ordinal.spec.spec import Spec

# Warm-up steps and target acceptance, tried in turn until the chains are sound.
_SCHEDULE = ((150, 0.8), (500, 0.95), (1000, 0.99))
# A posterior this near the normal bears long steps, which halve the gradients that an effective draw costs.
_NEAR_NORMAL, _LONG_STEPS = 0.25, (150, 0.62)
_GRADIENTS_PER_DRAW = 4
_VERIFIED_DRAWS = 50


def prepare(spec: Spec) -> tuple[Density, Frame]:
    """The density in its best coordinates and with enough nodes, and its mode."""
    rough, frame = posterior_mode(Density.of(spec, POSTERIOR))
    density = with_enough_nodes(rough.tuned_to(frame.centre), frame)
    if (funnel := find_funnel(spec, frame.centre)) is not None:
        density, start = density.with_inputs(funnel=funnel), frame.centre.copy()
        # The sd's coordinate is flat at 0, where the search could not leave it.
        start[funnel.place] = np.maximum(abs(start[funnel.place]), 0.05)
        frame = Frame(start, frame.root)
    # The mode has moved if there is a funnel, or if the first rule was far too coarse for these data.
    if funnel is not None or density.nodes > 2 * rough.nodes:
        frame = find_mode(density, frame, spec)
        density = with_enough_nodes(density.tuned_to(frame.centre), frame)
    return density, frame


def _schedule(density: Density, frame: Frame) -> tuple[tuple[int, float], ...]:
    spec = density.spec
    # The sd of few groups has a steep wall below it, which the probes miss and long steps run into.
    many_groups = all(spec.group_copies(place).sum() > FEW_GROUPS for place in range(len(spec.groupings)))
    if many_groups and departure_from_normal(density, frame, spec) < _NEAR_NORMAL:
        return _LONG_STEPS, *_SCHEDULE[1:]
    return _SCHEDULE


def _candidates(density: Density, frame: Frame, run: Run, method: str) -> Iterator[Whitened]:
    """What to sample, the quickest first."""
    gradients = _GRADIENTS_PER_DRAW * run.chains * (run.tune + run.draws)
    if method == "auto" and (found := interpolated(density, frame, gradients)):
        yield found
    for factor in (1, 2, 4):
        yield Whitened(density.with_nodes(factor * density.nodes), frame)


def _sample_verified(candidates: Iterator[Whitened], run: Run) -> tuple[Whitened, Trace, float] | None:
    """The first candidate that is accurate at its own draws, with its trace and its error."""
    started = time.perf_counter()
    for sampled in candidates:
        trace = run_nuts(sampled.for_nutpie(), run)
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


def sample_fast(model: Any, settings: Settings) -> Fit | None:
    """None if the quadrature cannot be made accurate."""
    spec = model.spec
    density, frame = prepare(spec)
    for run in settings.runs(_schedule(density, frame)):
        if (found := _sample_verified(_candidates(density, frame, run, settings.method), run)) is None:
            return None
        sampled, trace, error = found
        density, x = sampled.density, trace.variables["x"]
        parameters, effects = parameters_at(sampled.frame.at(x), density.problem)
        nodes = None if spec.integrated is None else density.nodes
        accuracy = (nodes, error, sampled.interpolated) if nodes or sampled.interpolated else ()
        sampling = Sampling("integrated", run.seed, run.tune, run.target_accept, *accuracy)
        fit = Fit(model, spec, data_tree(spec, spec.layout.values(parameters), effects, trace), sampling)
        # Smaller steps mend divergences and poor mixing, but not a run that is simply short.
        if not (fit.divergences or (len(x) >= 4000 and fit.sampling_problems)):
            break
        # A higher acceptance needs a truer gradient: about half as many nodes again, over one axis or two.
        growth = 1.25 if integrated_effects(spec) == 2 else 1.5
        frame, density = _rewhitened(sampled.frame, x), density.with_nodes(int(growth * density.nodes))
    _store_effects(fit)
    return fit
