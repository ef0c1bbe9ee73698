"""A matrix product as plain loops, which stands in for PyTensor's in the compiled log-density.

Ours are all tiny or thin. For those BLAS's gemm is slower than loops, starts threads within each chain, and makes
every new process compile a look-up of its address.
"""

from typing import Any

import numba
import numpy as np
from pytensor.graph import Apply, Op
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key
from pytensor.tensor.math import Dot

_ANY_MATRIX = numba.types.Array(numba.float64, 2, "A", readonly=True)
_OPTIONS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "fastmath": {"reassoc", "contract"}}


@numba.njit((_ANY_MATRIX, _ANY_MATRIX), **_OPTIONS)
def _multiply(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b, with the inner loop along whichever long axis is contiguous."""
    (rows, inner), columns = a.shape, b.shape[1]
    wide = columns > max(rows, inner)
    by_rows = not wide and a.strides[1] == 8
    left = np.ascontiguousarray(a if wide or by_rows else b.T)
    right = np.ascontiguousarray(b if wide else b.T if by_rows else a.T)
    out = np.zeros((len(left), len(right) if by_rows else right.shape[1]))
    for i in range(len(left)):
        if by_rows:
            for j in range(len(right)):
                total = 0.0
                for k in range(inner):
                    total += left[i, k] * right[j, k]
                out[i, j] = total
        else:
            for k in range(inner):
                factor = left[i, k]
                for j in range(right.shape[1]):
                    out[i, j] += factor * right[k, j]
    if wide or by_rows:
        return out
    return out.reshape(rows, 1) if columns == 1 else out.T.copy()


class Product(Op):
    __props__ = ()

    def perform(self, node: Apply, inputs: list, outputs: list) -> None:
        outputs[0][0] = inputs[0] @ inputs[1]


@register_funcify_and_cache_key(Product)
def _funcify(op: Product, node: Apply, **options: Any) -> tuple:
    return _multiply, None


@node_rewriter([Dot])
def _replace(graph: Any, node: Apply) -> list:
    return Apply(Product(), node.inputs, [node.outputs[0].type()]).outputs


use_loops = in2out(_replace)
