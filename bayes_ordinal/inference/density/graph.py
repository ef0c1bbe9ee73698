"""From the integrated PyMC model to one Numba function for its log-density and gradient."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt

from bayes_ordinal.compute.arrays import map_arrays
from bayes_ordinal.compute.compile.graph import numba_function, substituted, without_log_gammas
from bayes_ordinal.inference.density.problem import Problem, constrain, split
from bayes_ordinal.inference.pymc.builder import integrated_model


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
    total = likelihood + problem.powers[0] * model.logp(priors) + problem.powers[1] * jacobian
    total = substituted(total, {model.rvs_to_values[model[name]]: value for name, value in values.items()})
    # Gamma functions occur only in the priors' constants.
    total = without_log_gammas(total)
    with model:
        total = pm.pytensorf.rewrite_pregrad(total)
        return numba_function([position, *inputs], [total, pt.grad(total, position)])
