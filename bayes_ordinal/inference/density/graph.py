"""From the integrated PyMC model to one Numba function for its log-density and gradient."""

from typing import Any

import numba
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import ancestors, graph_replace
from pytensor.scalar import gammaln

from bayes_ordinal.compute.compile.product import use_loops
from bayes_ordinal.inference.density.problem import Problem, constrain, map_arrays, split
from bayes_ordinal.inference.pymc.builder import integrated_model

# A place in PyTensor's order of rewrites.
_BEFORE_INPLACE = 49.4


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

    # Gamma functions occur only in the priors' constants, and each would make every new process compile a look-up.
    constants = [v for v in ancestors([total]) if v.owner and getattr(v.owner.op, "scalar_op", None) == gammaln]
    total = graph_replace(total, {constant: pt.zeros_like(constant.owner.inputs[0]) for constant in constants})

    with model:
        total = pm.pytensorf.rewrite_pregrad(total)
        mode = pytensor.compile.get_mode("NUMBA").register((use_loops, _BEFORE_INPLACE))
        outputs = [total, pt.grad(total, position)]
        function = pytensor.function([position, *inputs], outputs, mode=mode, on_unused_input="ignore")
    # PyTensor's own last step would add a wrapper for Python, which takes a second to compile.
    return numba.njit(function.vm.jit_fn.py_func, no_cpython_wrapper=True, no_cfunc_wrapper=True)
