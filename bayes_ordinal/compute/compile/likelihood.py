"""The integrated log-likelihood as a PyTensor Op, which calls the kernel by its address."""

from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key

from bayes_ordinal.compute.compile.calls import call_kernel
from bayes_ordinal.compute.kernels.integrand import new_scratch
from bayes_ordinal.compute.kernels.integrate import new_outputs


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _run(
    lower: np.ndarray,
    upper: np.ndarray,
    loading: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    copies: np.ndarray,
    rule: np.ndarray,
    guess: np.ndarray,
    kernel: np.ndarray,
) -> tuple:
    # Each call has its own scratch, as chains run side by side.
    scratch = new_scratch(starts)
    by_lane, derivatives = new_outputs(len(loading), len(copies), len(lower))
    bounds = np.ascontiguousarray(lower), np.ascontiguousarray(upper), np.ascontiguousarray(loading)
    call_kernel(kernel[0], (*bounds, weights, starts, copies, rule.T, guess.T, scratch, by_lane, derivatives))
    total = np.zeros(())
    for lane in range(len(copies)):
        total[()] += copies[lane] * by_lane[0, lane]
    return total, derivatives[0], derivatives[1], derivatives[2:]


class IntegratedLikelihood(Op):
    """The total log-likelihood, and its derivatives by the lower bounds, the upper bounds and the loading."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [pt.dscalar(), pt.dvector(), pt.dvector(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: list, outputs: list) -> None:
        raise NotImplementedError("This Op runs only on PyTensor's Numba backend.")

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[place < 3, False, False, False] for place in range(len(node.inputs))]

    def pullback(self, inputs: list, outputs: list, cotangents: list) -> list:
        return [cotangents[0] * derivative for derivative in outputs[1:]] + [disconnected_type() for _ in inputs[3:]]


@register_funcify_and_cache_key(IntegratedLikelihood)
def _funcify(op: IntegratedLikelihood, node: Apply, **options: Any) -> tuple:
    # No key: the whole function is cached under a key of ours.
    return _run, None
