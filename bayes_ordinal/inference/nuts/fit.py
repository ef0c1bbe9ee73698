"""Sample a posterior: on the fast path if its quadrature holds, else on the textbook model."""

import time
from numbers import Real

import numpy as np

from bayes_ordinal import limits
from bayes_ordinal.arguments import settled_seed, whole_number
from bayes_ordinal.compute.compile.pytensor_settings import our_pytensor
from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.inference.nuts import fast_path
from bayes_ordinal.inference.nuts.data_tree import data_tree
from bayes_ordinal.inference.nuts.empty_levels import merge_empty_runs
from bayes_ordinal.inference.nuts.sampler import Settings, run_nuts
from bayes_ordinal.model.layout import variable_name
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.fit import Fit, Sampling
from bayes_ordinal.results.plan import Plan, choose_plan

_METHODS = ("auto", "quadrature", "explicit")
# Warm-up steps and target acceptance.
_EXPLICIT = (600, 0.9)


def _refuse_size(spec: Spec, settings: Settings, effects: int) -> None:
    size = settings.draws * settings.chains * (len(spec.layout.names) + effects)
    limits.at_most(size, limits.SAMPLED_VALUES, "values to sample (draws times parameters)", "Ask for fewer draws.")


def _sample_explicit(plan: Plan, settings: Settings) -> Fit:
    """The textbook model, in which every group effect is sampled."""
    spec, (run,), count = plan.spec, settings.runs([_EXPLICIT]), settings.chains * settings.draws
    sizes = [int(spec.group_copies(place).sum()) * len(group.effects) for place, group in enumerate(spec.groupings)]
    _refuse_size(spec, settings, sum(sizes))
    import nutpie

    names = [name for name, variable in spec.layout.variables.items() if variable.names]
    effect_names = [variable_name(group, "u_") for group in spec.groupings]
    with our_pytensor():
        from bayes_ordinal.inference.pymc.builder import textbook_model

        compiled = nutpie.compile_pymc_model(textbook_model(spec), var_names=names + effect_names)
    trace = run_nuts(compiled, run)
    values = {
        name: trace.variables.get(name, np.empty(0)).reshape(count, *map(len, variable.coords.values()))
        for name, variable in spec.layout.variables.items()
    }
    # The copies of weighted groups come last, and each original stands for its own.
    effects = [
        trace.variables[name].reshape(count, -1, len(group.effects))[:, : len(group.labels)]
        for name, group in zip(effect_names, spec.groupings, strict=True)
    ]
    sampling = Sampling("explicit", run.seed, run.tune, run.target_accept)
    return Fit(spec, plan, data_tree(spec, values, effects, trace), sampling)


def _settings(
    draws: int, chains: int, seed: int | None, progress: bool, method: str, target_accept: float | None
) -> Settings:
    draws, chains = whole_number(draws, "draws", 10), whole_number(chains, "chains", 1)
    seed = settled_seed(seed)
    limits.at_most(chains, limits.CHAINS, "chains", "Four are usually enough.")
    limits.at_most(draws * chains, limits.DRAWS, "draws over all chains", "4,000 are usually enough.")
    if method not in _METHODS:
        raise unknown("method", method, _METHODS)
    if not (target_accept is None or (isinstance(target_accept, Real) and 0 < target_accept < 1)):
        raise InputError(f"target_accept= lies between 0 and 1, such as 0.95; got {target_accept!r}.")
    return Settings(draws, chains, seed, progress, method, target_accept)


def sample(
    spec: Spec, *, draws: int, chains: int, seed: int | None, progress: bool, method: str, target_accept: float | None
) -> Fit:
    """The arguments are those of `Model.fit`, which also warns of the fit's problems."""
    settings = _settings(draws, chains, seed, progress, method, target_accept)

    # 1. Plan.
    plan = choose_plan(spec)
    if method == "explicit" or plan.explicit_effects > limits.SAMPLED_EFFECTS:
        return _sample_explicit(plan, settings)
    _refuse_size(spec, settings, plan.explicit_effects)

    # Probes far from the mode may overflow; the result is judged by its diagnostics.
    with serial_blas(), np.errstate(all="ignore"):
        # 2. Find the mode.
        mode = fast_path.find_rough_mode(plan.on(merge_empty_runs(spec)))

        # 3. Choose coordinates.
        density, frame = fast_path.choose_coordinates(mode)
        fast_path.refuse_impossible_priors(density, frame)

        # 4. Sample, and again with smaller steps until the chains are sound.
        fit, set_aside = None, 0
        for run in settings.runs(fast_path.schedule(density, frame)):
            started, error = time.perf_counter(), None
            for sampled in fast_path.candidates(density, frame, run, method):
                trace = fast_path.run_chains(sampled, run, started)
                # 5. Verify the approximation on the draws, or else go on to a finer one.
                if (error := fast_path.verified_error(sampled, trace)) is not None:
                    break
            if error is None:
                break
            latest = fast_path.as_fit(plan, sampled, trace, run, error)
            # A run that misses a mode looks cleaner than one that found it.
            if fit is None or fast_path.covers(latest, fit):
                fit, set_aside = latest, 0
                if not fast_path.needs_smaller_steps(fit):
                    break
                if density.problem.spikes is None:
                    frame = fast_path.rewhitened(sampled.frame, trace.variables["x"])
            else:
                set_aside += 1
            density = fast_path.for_smaller_steps(sampled.density)

        # 6. Draw the effects.
        if fit is not None:
            fast_path.store_effects(fit)
            return fast_path.with_reruns_set_aside(fit, set_aside)

    # No quadrature was accurate enough.
    return _sample_explicit(plan, settings)
