"""From a PyTensor graph to a Numba function that other compiled code calls."""

from typing import Any

import numba
import pytensor
import pytensor.tensor as pt
from pytensor.graph import ancestors, graph_replace
from pytensor.scalar import gammaln

from bayes_ordinal.compute.compile.product import use_loops

# A place in PyTensor's order of rewrites.
_BEFORE_INPLACE = 49.4


def substituted(graph: Any, values: dict[Any, Any]) -> Any:
    """The graph with some of its variables replaced."""
    return graph_replace(graph, {variable: variable.type.filter_variable(value) for variable, value in values.items()})


def without_log_gammas(graph: Any) -> Any:
    """With 0 for each log gamma function, which would make every new process compile a look-up."""
    found = [v for v in ancestors([graph]) if v.owner and getattr(v.owner.op, "scalar_op", None) == gammaln]
    return graph_replace(graph, {variable: pt.zeros_like(variable.owner.inputs[0]) for variable in found})


def numba_function(inputs: list, outputs: list) -> Any:
    mode = pytensor.compile.get_mode("NUMBA").register((use_loops, _BEFORE_INPLACE))
    function = pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore")
    # PyTensor's own last step would add a wrapper for Python, which takes a second to compile.
    return numba.njit(function.vm.jit_fn.py_func, no_cpython_wrapper=True, no_cfunc_wrapper=True)
