"""From the integrated PyMC model to one Numba function for its log-density and gradient."""

from typing import Any

import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace

from bayes_ordinal.engines.builder import integrated_model
from bayes_ordinal.engines.problem import Problem, constrain, map_arrays, split


def density_function(example: Problem) -> Any:
    """A function of the position and then of each array of a Problem with the example's structure."""
    position, inputs = pt.dvector("position"), []

    def symbol(array: Any) -> Any:
        inputs.append(pt.tensor(dtype=array.dtype, shape=(None,) * array.ndim))
        return inputs[-1]

    problem = map_arrays(symbol, example)
    model = integrated_model(problem)
    free, effects, effects_jacobian = split(position, problem, pt)
    values, jacobian = constrain(free, problem.scaling, pt)
    priors = [model[name] for name in values]
    values |= {f"v_{place}": v for place, v in enumerate(effects) if v is not None}

    # The sampled effects' own density belongs to the likelihood, which Wald needs apart from the prior.
    likelihood = model.logp([rv for rv in model.free_RVs if rv not in priors] + model.potentials) + effects_jacobian
    total = likelihood + problem.emphasis[0] * model.logp(priors) + problem.emphasis[1] * jacobian
    slots = {model.rvs_to_values[model[name]]: value for name, value in values.items()}
    total = graph_replace(total, {slot: slot.type.filter_variable(value) for slot, value in slots.items()})

    # We cache the whole, so PyTensor's cache of the parts would only add wrappers to compile.
    with model, pytensor.config.change_flags(numba__cache=False):
        total = pm.pytensorf.rewrite_pregrad(total)
        function = pm.compile(
            [position, *inputs], [total, pt.grad(total, position)], mode="NUMBA", on_unused_input="ignore"
        )
    return function.vm.jit_fn
