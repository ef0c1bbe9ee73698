"""Sample a posterior: on the fast path if its quadrature holds, else on the textbook model."""

from numbers import Real
from typing import Any

import numpy as np

from bayes_ordinal import limits
from bayes_ordinal.arguments import settled_seed, whole_number
from bayes_ordinal.compute.compile.pytensor_settings import our_pytensor
from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.errors import InputError, unknown
from bayes_ordinal.inference.density.density import sampled_effects
from bayes_ordinal.inference.nuts.data_tree import data_tree
from bayes_ordinal.inference.nuts.fast_path import sample_fast
from bayes_ordinal.inference.nuts.sampler import Run, Settings, run_nuts
from bayes_ordinal.model.layout import variable_name
from bayes_ordinal.results.fit import Fit, Sampling

_METHODS = ("auto", "quadrature", "explicit")
# Warm-up steps and target acceptance.
_EXPLICIT = (600, 0.9)


def _sample_explicit(model: Any, run: Run) -> Fit:
    import nutpie

    spec, count = model.spec, run.chains * run.draws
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
    return Fit(
        model,
        spec,
        data_tree(spec, values, effects, trace),
        Sampling("explicit", run.seed, run.tune, run.target_accept),
    )


def sample(
    model: Any, *, draws: int, chains: int, seed: int | None, progress: bool, method: str, target_accept: float | None
) -> Fit:
    """The arguments are those of `Model.fit`, which also warns of the fit's problems."""
    spec = model.spec
    draws, chains = whole_number(draws, "draws", 10), whole_number(chains, "chains", 1)
    seed = settled_seed(seed)
    limits.at_most(chains, limits.CHAINS, "chains", "Four are usually enough.")
    limits.at_most(draws * chains, limits.DRAWS, "draws over all chains", "4,000 are usually enough.")
    if method not in _METHODS:
        raise unknown("method", method, _METHODS)
    if not (target_accept is None or (isinstance(target_accept, Real) and 0 < target_accept < 1)):
        raise InputError(f"target_accept= lies between 0 and 1, such as 0.95; got {target_accept!r}.")
    settings = Settings(draws, chains, seed, progress, method, target_accept)

    def refuse_size(effects: int) -> None:
        size = draws * chains * (len(spec.layout.names) + effects)
        limits.at_most(size, limits.SAMPLED_VALUES, "values to sample (draws times parameters)", "Ask for fewer draws.")

    if method != "explicit" and sampled_effects(spec) <= limits.SAMPLED_EFFECTS:
        refuse_size(sampled_effects(spec))
        # Probes far from the mode may overflow; the result is judged by its diagnostics.
        with serial_blas(), np.errstate(all="ignore"):
            if fit := sample_fast(model, settings):
                return fit
    refuse_size(
        sum(int(spec.group_copies(place).sum()) * len(group.effects) for place, group in enumerate(spec.groupings))
    )
    return _sample_explicit(model, settings.runs([_EXPLICIT])[0])
