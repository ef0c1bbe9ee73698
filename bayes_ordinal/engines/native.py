"""The log-density as a C callback that nutpie and Python both call, compiled once for each structure.

The callback finds its data through a table of addresses and shapes. It is cached on disk under a key of the
structure and our source, so a later process builds no graph and does not import PyMC.
"""

import ctypes
import sys
from collections.abc import Callable
from importlib.metadata import version
from threading import RLock
from typing import Any

import numba
import numpy as np
from numba import carray, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from bayes_ordinal.core.cache import source_hash
from bayes_ordinal.core.jit import Callback, callback
from bayes_ordinal.engines.problem import Problem, map_arrays

DOUBLES = types.CPointer(types.float64)
# nutpie's signature: size, position, gradient, value, data. A positive return value is a divergence.
SIGNATURE = types.int64(types.uint64, DOUBLES, DOUBLES, DOUBLES, types.voidptr)
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
_SOURCES = source_hash(
    "spec/predictor.py",
    "spec/scaling.py",
    *(f"engines/{name}.py" for name in ("builder", "graph", "likelihood", "native", "problem", "product")),
)

_compiled: dict[str, Callback] = {}
_compiling = RLock()


def _viewer(examples: list[np.ndarray]) -> Any:
    """An intrinsic that reads a tuple of such arrays from a table with an address and two lengths for each."""
    kinds = [types.Array(numba.from_dtype(a.dtype), a.ndim, "CF"[a.ndim - 1]) for a in examples]
    result = types.Tuple(kinds)

    @intrinsic
    def view(typing_context: Any, table: Any) -> tuple:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            word = context.get_value_type(types.int64)
            entries, arrays = builder.bitcast(values[0], word.as_pointer()), []
            for place, kind in enumerate(kinds):
                address, *shape = (
                    builder.load(builder.gep(entries, [word(3 * place + k)])) for k in range(1 + kind.ndim)
                )
                array = context.make_array(kind)(context, builder)
                strides = [word(8), builder.mul(word(8), shape[0])][: kind.ndim]
                populate_array(array, builder.inttoptr(address, array.data.type), shape, strides, word(8), None)
                arrays.append(array._getvalue())
            return context.make_tuple(builder, result, arrays)

        return result(types.voidptr), generate

    return view


def compile_density(problem: Problem, view: Any, structure: str) -> Callback:
    function: Any = None

    def prepare() -> None:
        nonlocal function
        print("Compiling this kind of model. That happens once on a machine, and takes some seconds.", file=sys.stderr)
        from bayes_ordinal.engines.graph import density_function

        function = density_function(problem)

    def density(size: int, position: Any, gradient: Any, value: Any, table: Any) -> int:
        logp, slopes = function(carray(position, size), *view(table))
        value[0] = check = logp[()]
        for place in range(size):
            gradient[place] = slopes[place]
            check += slopes[place]
        return 0 if np.isfinite(check) else 3

    key = f"{structure}{_SOURCES}{version('pymc')}{version('pytensor')}"
    return callback(density, SIGNATURE, key, prepare)


class Native:
    """A record of arrays, bound to a callback that reads them. It keeps alive the arrays that the table points to.

    `build` makes the callback, once for each structure, from the record, its `_viewer` and the structure's name.
    """

    def __init__(self, record: Any, build: Callable[[Any, Any, str], Callback]) -> None:
        self.arrays: list[np.ndarray] = []

        def collect(array: np.ndarray) -> str:
            assert array.itemsize == 8
            self.arrays.append(np.asfortranarray(array))
            return f"{array.dtype.kind}{array.ndim}"

        structure = repr(map_arrays(collect, record))
        with _compiling:
            if structure not in _compiled:
                _compiled[structure] = build(record, _viewer(self.arrays), structure)
        self.callback = _compiled[structure]
        self.table = np.array([(a.ctypes.data, a.shape[0], a.shape[-1]) for a in self.arrays], np.int64)
        self._call, self._table = _PROTOTYPE(self.callback.address), self.table.ctypes.data

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-density and its gradient. The GIL is released meanwhile."""
        size = len(position)
        buffer = np.empty(2 * size + 1)
        buffer[:size], start = position, buffer.ctypes.data
        self._call(size, start, start + 8 * size, start + 16 * size, self._table)
        return buffer[-1], buffer[size:-1]


@intrinsic
def call_native(
    typing_context: Any, address: Any, size: Any, position: Any, gradient: Any, value: Any, table: Any
) -> tuple:
    """Call one such callback from another."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_function_pointer_type(types.ExternalFunctionPointer(SIGNATURE, None))
        return builder.call(builder.inttoptr(values[0], kind), values[1:])

    return types.int64(types.int64, *SIGNATURE.args), generate
