"""The log-density as a C callback that nutpie and Python both call, compiled once for each structure.

The callback finds its data through a table of addresses and shapes. It is cached on disk under a key of the
structure and our source, so a later process builds no graph and does not import PyMC.
"""

import ctypes
import sys
from importlib.metadata import version
from threading import RLock
from typing import Any

import numba
import numpy as np
from numba import carray, farray, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from bayes_ordinal.core.cache import source_hash
from bayes_ordinal.core.jit import as_pointer, callback
from bayes_ordinal.engines.problem import Problem, map_arrays

_DOUBLES = types.CPointer(types.float64)
# nutpie's signature: size, position, gradient, value, data. A positive return value is a divergence.
_SIGNATURE = types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr)
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
_SOURCES = source_hash(
    "spec/predictor.py",
    "spec/scaling.py",
    *(f"engines/{name}.py" for name in ("builder", "graph", "likelihood", "native", "problem", "product")),
)

_compiled: dict[str, Any] = {}
_compiling = RLock()


def _viewer(kinds: list[types.Array]) -> Any:
    """An intrinsic that reads a tuple of arrays from a table with an address and two lengths for each."""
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


def _compile(problem: Problem, arrays: list[np.ndarray], structure: str) -> Any:
    view = _viewer([types.Array(numba.from_dtype(a.dtype), a.ndim, "CF"[a.ndim - 1]) for a in arrays])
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
    return callback(density, _SIGNATURE, key, prepare)


class Native:
    """A Problem bound to its callback. It keeps alive the arrays that the table points to."""

    def __init__(self, problem: Problem) -> None:
        self.arrays: list[np.ndarray] = []

        def collect(array: np.ndarray) -> str:
            assert array.itemsize == 8
            self.arrays.append(np.asfortranarray(array))
            return f"{array.dtype.kind}{array.ndim}"

        structure = repr(map_arrays(collect, problem))
        with _compiling:
            if structure not in _compiled:
                _compiled[structure] = _compile(problem, self.arrays, structure)
        self.address = _compiled[structure].address
        self.table = np.array([(a.ctypes.data, a.shape[0], a.shape[-1]) for a in self.arrays], np.int64)
        self._call, self._table = _PROTOTYPE(self.address), self.table.ctypes.data

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-density and its gradient. The GIL is released meanwhile."""
        size = len(position)
        buffer = np.empty(2 * size + 1)
        buffer[:size], start = position, buffer.ctypes.data
        self._call(size, start, start + 8 * size, start + 16 * size, self._table)
        return buffer[-1], buffer[size:-1]


@intrinsic
def _call_density(
    typing_context: Any, address: Any, size: Any, position: Any, gradient: Any, value: Any, table: Any
) -> tuple:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_function_pointer_type(types.ExternalFunctionPointer(_SIGNATURE, None))
        return builder.call(builder.inttoptr(values[0], kind), values[1:])

    return types.int64(types.int64, *_SIGNATURE.args), generate


def _whitened(size: int, point: Any, gradient: Any, value: Any, data: Any) -> int:
    """The density at centre + root @ point. `data` holds the addresses of the density, its table, centre and root."""
    addresses = carray(data, 4, np.int64)
    centre, root = (
        carray(as_pointer(addresses[2]), size, np.float64),
        farray(as_pointer(addresses[3]), (size, size), np.float64),
    )
    position, slopes = centre.copy(), np.empty(size)
    for j in range(size):
        step = point[j]
        for i in range(size):
            position[i] += root[i, j] * step
    status = _call_density(addresses[0], size, position.ctypes, slopes.ctypes, value, as_pointer(addresses[1]))
    for j in range(size):
        total = 0.0
        for i in range(size):
            total += root[i, j] * slopes[i]
        gradient[j] = total
    return status


def _copy(size: int, expanded: int, point: Any, out: Any, data: Any) -> int:
    for place in range(size):
        out[place] = point[place]
    return 0


def for_nutpie(native: Native, centre: np.ndarray, root: np.ndarray) -> Any:
    """A nutpie model that samples x, where position = centre + root @ x: nutpie takes no first mass matrix."""
    from nutpie.compile_pymc import CompiledPyMCModel

    with _compiling:
        if "copy" not in _compiled:
            _compiled["whitened"] = callback(_whitened, _SIGNATURE, _SOURCES)
            _compiled["copy"] = callback(
                _copy, types.int64(types.uint64, types.uint64, _DOUBLES, _DOUBLES, types.voidptr), _SOURCES
            )
    size, centre, root = len(centre), np.ascontiguousarray(centre), np.asfortranarray(root)
    return CompiledPyMCModel(
        dims={}, compiled_logp_func=_compiled["whitened"], compiled_expand_func=_compiled["copy"],
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
        shared_data={"centre": centre, "root": root}, shared_var_keys={},
        user_data=np.array([native.address, native.table.ctypes.data, centre.ctypes.data, root.ctypes.data], np.int64),
        n_expanded=size, shape_info=(["x"], [slice(0, size)], [(size,)]), logp_func=native, expand_func=None,
        _n_dim=size, _shapes={"x": (size,)}, _coords={},
    )  # fmt: skip
