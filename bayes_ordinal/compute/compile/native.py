"""The log-density as a C callback that nutpie and Python both call, compiled once for each structure.

The callback finds its data through a table of addresses and shapes. It is cached on disk under a key of the
structure and our source, so a later process builds no graph and does not import PyMC.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
from numba import carray, types

from bayes_ordinal.compute.arrays import map_arrays
from bayes_ordinal.compute.compile.calls import as_pointer, call_catching, viewer
from bayes_ordinal.compute.compile.jit import Callback, callback
from bayes_ordinal.compute.compile.pytensor_settings import our_pytensor

DOUBLES = types.CPointer(types.float64)
# nutpie's signature: size, position, gradient, value, data. A positive return value is a divergence.
SIGNATURE = types.int64(types.uint64, DOUBLES, DOUBLES, DOUBLES, types.voidptr)
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)

_compiled: dict[str, Callback] = {}


@cache
def guard() -> Callback:
    """Runs the callback that a `Native`'s header names. If that raises, it keeps the exception and gives -1."""

    def guarded(size: int, position: Any, gradient: Any, value: Any, header: Any) -> int:
        address, table, failures = carray(header, 3, np.int64)
        return call_catching(address, (size, position, gradient, value, as_pointer(table)), failures)

    return callback(guarded, SIGNATURE, "")


def density_callback(make_function: Callable[[], Any], view: Any, key: str) -> Callback:
    """Around a Numba function of the position and a record's arrays. That is made only if the disk cache lacks it."""
    function: Any = None

    def prepare() -> None:
        nonlocal function
        print("Compiling this kind of model. That happens once on a machine, and takes some seconds.", file=sys.stderr)
        with our_pytensor():
            function = make_function()

    def density(size: int, position: Any, gradient: Any, value: Any, table: Any) -> int:
        logp, slopes = function(carray(position, size), *view(table))
        value[0] = check = logp[()]
        for place in range(size):
            gradient[place] = slopes[place]
            check += slopes[place]
        return 0 if np.isfinite(check) else 3

    return callback(density, SIGNATURE, f"{key}{version('pymc')}{version('pytensor')}", prepare)


class Native:
    """A record of arrays, bound to a callback that reads them. It keeps alive the arrays that the table points to.

    `build` makes the callback, once for each structure, from the record, its `viewer` and the structure's name.
    """

    def __init__(self, record: Any, build: Callable[[Any, Any, str], Callback]) -> None:
        self.arrays: list[np.ndarray] = []

        def collect(array: np.ndarray) -> str:
            assert array.itemsize == 8
            self.arrays.append(np.asfortranarray(array))
            return f"{array.dtype.kind}{array.ndim}"

        structure = repr(map_arrays(collect, record))
        if structure not in _compiled:
            _compiled[structure] = build(record, viewer(self.arrays), structure)
        self.callback = _compiled[structure]
        self.table = np.array([(a.ctypes.data, a.shape[0], a.shape[-1]) for a in self.arrays], np.int64)
        self.failures: list[BaseException] = []
        self.header = np.array([self.callback.numba_address, self.table.ctypes.data, id(self.failures)], np.int64)
        self._call, self._header = _PROTOTYPE(guard().address), self.header.ctypes.data

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-density and its gradient. The GIL is released meanwhile."""
        size = len(position)
        buffer = np.empty(2 * size + 1)
        buffer[:size], start = position, buffer.ctypes.data
        if self._call(size, start, start + 8 * size, start + 16 * size, self._header) < 0:
            raise self.failures[-1]
        return buffer[-1], buffer[size:-1]
