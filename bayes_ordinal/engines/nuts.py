"""Sample a posterior: on the fast path if its quadrature holds, else on the textbook model."""

from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from bayes_ordinal.core.threads import serial_blas
from bayes_ordinal.engines.accuracy import MOST_ERROR, quadrature_error, with_enough_nodes
from bayes_ordinal.engines.data_tree import data_tree
from bayes_ordinal.engines.density import POSTERIOR, Density, sampled_effects
from bayes_ordinal.engines.funnel import FEW_GROUPS, find_funnel
from bayes_ordinal.engines.mode import Frame, departure_from_normal, find_mode, inverse_root
from bayes_ordinal.engines.native import for_nutpie
from bayes_ordinal.engines.problem import parameters_at
from bayes_ordinal.engines.sampler import Run, Trace, run_nuts
from bayes_ordinal.engines.shaping import posterior_mode
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.results.fit import MOST_STORED, Fit, Sampling
from bayes_ordinal.results.group_effects import draw_group_effects
from bayes_ordinal.spec import limits
from bayes_ordinal.spec.arguments import settled_seed, whole_number
from bayes_ordinal.spec.layout import variable_name
from bayes_ordinal.spec.spec import Spec

# Warm-up steps and target acceptance, tried in turn until the chains are sound.
_INTEGRATED = ((150, 0.8), (500, 0.95), (1000, 0.99))
# A posterior this near the normal bears long steps, which halve the gradients that an effective draw costs.
_NEAR_NORMAL, _LONG_STEPS = 0.25, 0.62
_EXPLICIT = ((600, 0.9),)
_VERIFIED_DRAWS = 50


def _sample_explicit(model: Any, run: Run) -> Fit:
    import nutpie

    from bayes_ordinal.engines.builder import textbook_model

    spec, count = model.spec, run.chains * run.draws
    names = [name for name, variable in spec.layout.variables.items() if variable.names]
    effect_names = [variable_name(group, "u_") for group in spec.groupings]
    trace = run_nuts(nutpie.compile_pymc_model(textbook_model(spec), var_names=names + effect_names), run)
    values = {
        name: trace.variables.get(name, np.empty(0)).reshape(count, *map(len, variable.coords.values()))
        for name, variable in spec.layout.variables.items()
    }
    # The copies of weighted groups come last, and each original stands for its own.
    effects = [
        trace.variables[name].reshape(count, -1, len(group.effects))[:, : len(group.labels)]
        for name, group in zip(effect_names, spec.groupings, strict=True)
    ]
    return Fit(
        model,
        spec,
        data_tree(spec, values, effects, trace),
        Sampling("explicit", run.seed, run.tune, run.target_accept),
    )


def _sample_verified(density: Density, frame: Frame, run: Run) -> tuple[Density, np.ndarray, Trace, float] | None:
    """The density sampled, the positions, the trace and the quadrature's error; None if that stays too large."""
    for _ in range(3):
        trace = run_nuts(for_nutpie(density.native, *frame), run)
        positions = frame.centre + trace.variables["x"].reshape(-1, len(frame.centre)) @ frame.root.T
        verified = positions[np.linspace(0, len(positions) - 1, _VERIFIED_DRAWS).astype(int)]
        error = 0.0 if density.spec.integrated is None else quadrature_error(density, verified)
        if error <= MOST_ERROR:
            return density, positions, trace, error
        density = density.with_nodes(2 * density.nodes)
    return None


def _rewhitened(frame: Frame, x: np.ndarray) -> Frame:
    """The frame of earlier draws, which suits a posterior far from normal better than the mode's does."""
    x = x.reshape(-1, x.shape[-1])
    if len(x) < 20 * x.shape[1]:
        return frame
    return Frame(
        frame.centre + frame.root @ np.median(x, axis=0),
        frame.root @ np.linalg.inv(inverse_root(np.atleast_2d(np.cov(x.T)), 1e-6)),
    )


def _prepare(spec: Spec) -> tuple[Density, Frame]:
    rough, frame = posterior_mode(Density.of(spec, POSTERIOR))
    density = with_enough_nodes(rough.tuned_to(frame.centre), frame)
    if (funnel := find_funnel(spec, frame.centre)) is not None:
        density = density.with_inputs(funnel=funnel)
        # The sd's coordinate is flat at 0, where the search could not leave it.
        frame.centre[funnel.place] = np.maximum(abs(frame.centre[funnel.place]), 0.05)
    # The mode has moved if there is a funnel, or if the first rule was far too coarse for these data.
    if funnel is not None or density.nodes > 2 * rough.nodes:
        frame = find_mode(density, frame, spec)
        density = with_enough_nodes(density.tuned_to(frame.centre), frame)
    return density, frame


def _sample_integrated(model: Any, runs: list[Run]) -> Fit | None:
    spec = model.spec
    density, frame = _prepare(spec)
    # The sd of few groups has a steep wall below it, which the probes miss and long steps run into.
    many_groups = all(spec.group_copies(place).sum() > FEW_GROUPS for place in range(len(spec.groupings)))
    if len(runs) > 1 and many_groups and departure_from_normal(density, frame, spec) < _NEAR_NORMAL:
        runs = [runs[0]._replace(target_accept=_LONG_STEPS), *runs[1:]]
    for run in runs:
        if (found := _sample_verified(density, frame, run)) is None:
            return None
        density, positions, trace, error = found
        parameters, effects = parameters_at(positions, density.problem)
        quadrature = () if spec.integrated is None else (density.nodes, error)
        sampling = Sampling("integrated", run.seed, run.tune, run.target_accept, *quadrature)
        fit = Fit(model, spec, data_tree(spec, spec.layout.values(parameters), effects, trace), sampling)
        # Smaller steps mend divergences and poor mixing, but not a run that is simply short.
        if not (fit.divergences or (run.chains * run.draws >= 4000 and fit.sampling_problems)):
            break
        # A higher acceptance needs a truer gradient.
        frame, density = _rewhitened(frame, trace.variables["x"]), density.with_nodes(density.nodes * 3 // 2)

    if spec.integrated is not None:
        group = spec.groupings[spec.integrated]
        if len(positions) * len(group.labels) * len(group.effects) <= MOST_STORED:
            u = draw_group_effects(spec, fit.parameters, effects, run.seed, np.arange(len(positions)))
            dims = ("chain", "draw", variable_name(group), variable_name(group, "effect_"))
            labelled = xr.DataArray(
                u.reshape(run.chains, run.draws, *u.shape[1:]), {dims[2]: group.labels.to_numpy()}, dims
            )
            fit.idata["posterior"][variable_name(group, "u_")] = labelled
    return fit


def sample(
    model: Any, *, draws: int, chains: int, seed: int | None, progress: bool, method: str, target_accept: float | None
) -> Fit:
    """The arguments are those of `Model.fit`, which also warns of the fit's problems."""
    spec = model.spec
    draws, chains = whole_number(draws, "draws", 10), whole_number(chains, "chains", 1)
    seed = settled_seed(seed)
    limits.at_most(chains, limits.CHAINS, "chains", "Four are usually enough.")
    limits.at_most(draws * chains, limits.DRAWS, "draws over all chains", "4,000 are usually enough.")
    if method not in ("auto", "explicit"):
        raise unknown("method", method, ("auto", "explicit"))
    if not (target_accept is None or (isinstance(target_accept, Real) and 0 < target_accept < 1)):
        raise InputError(f"target_accept= lies between 0 and 1, such as 0.95; got {target_accept!r}.")

    def runs(settings: tuple[tuple[int, float], ...]) -> list[Run]:
        chosen = settings if target_accept is None else [(max(settings[0][0], 500), target_accept)]
        return [Run(draws, chains, seed, progress, *setting) for setting in chosen]

    def refuse_size(effects: int) -> None:
        size = draws * chains * (len(spec.layout.names) + effects)
        limits.at_most(size, limits.SAMPLED_VALUES, "values to sample (draws times parameters)", "Ask for fewer draws.")

    if method == "auto" and sampled_effects(spec) <= limits.SAMPLED_EFFECTS:
        refuse_size(sampled_effects(spec))
        # Probes far from the mode may overflow; the result is judged by its diagnostics.
        with serial_blas(), np.errstate(all="ignore"):
            if fit := _sample_integrated(model, runs(_INTEGRATED)):
                return fit
    refuse_size(
        sum(int(spec.group_copies(place).sum()) * len(group.effects) for place, group in enumerate(spec.groupings))
    )
    return _sample_explicit(model, runs(_EXPLICIT)[0])
