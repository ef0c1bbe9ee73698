"""The log-density as nutpie sees it: in a frame's coordinates, as nutpie takes no first mass matrix."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types

from bayes_ordinal.core.cache import source_hash
from bayes_ordinal.core.jit import Callback, as_pointer, callback
from bayes_ordinal.core.polynomial import Polynomial, Region, contains, value_at
from bayes_ordinal.engines.density import Density
from bayes_ordinal.engines.mode import Frame
from bayes_ordinal.engines.native import DOUBLES, SIGNATURE, Native, call_native

_SOURCES = source_hash("engines/native.py", "engines/whitened.py")
_NONE = np.empty(0)
_NOWHERE = Region(_NONE, _NONE, np.zeros(1))
_NO_POLYNOMIAL = Polynomial(_NONE.astype(int), _NONE.astype(int), np.empty((0, 0)), _NONE, _NONE)


class _Inputs(NamedTuple):
    addresses: np.ndarray  # of the density's callback and of its table
    frame: Frame
    region: Region
    polynomial: Polynomial


def _build(example: _Inputs, view: Any, structure: str) -> Callback:
    def whitened(size: int, point: Any, gradient: Any, value: Any, table: Any) -> int:
        arrays, x = view(table), carray(point, size)
        region = Region(*arrays[3:6])
        if contains(region, x):
            value[0] = value_at(Polynomial(*arrays[6:]), len(region.low), x, carray(gradient, size))
            return 0
        addresses, centre, root = arrays[:3]
        position, slopes = centre.copy(), np.empty(size)
        for j in range(size):
            step = x[j]
            for i in range(size):
                position[i] += root[i, j] * step
        status = call_native(addresses[0], size, position.ctypes, slopes.ctypes, value, as_pointer(addresses[1]))
        for j in range(size):
            total = 0.0
            for i in range(size):
                total += root[i, j] * slopes[i]
            gradient[j] = total
        return status

    return callback(whitened, SIGNATURE, f"{structure}{_SOURCES}")


@cache
def _copier() -> Callback:
    def copy(size: int, expanded: int, point: Any, out: Any, data: Any) -> int:
        for place in range(size):
            out[place] = point[place]
        return 0

    return callback(copy, types.int64(types.uint64, types.uint64, DOUBLES, DOUBLES, types.voidptr), _SOURCES)


class Whitened(Native):
    """The density at centre + root @ x. Within the region, the polynomial stands in for it."""

    def __init__(
        self, density: Density, frame: Frame, region: Region = _NOWHERE, polynomial: Polynomial = _NO_POLYNOMIAL
    ) -> None:
        self.density, self.frame, self.interpolated = density, frame, region is not _NOWHERE
        addresses = np.array([density.native.callback.address, density.native.table.ctypes.data])
        super().__init__(_Inputs(addresses, frame, region, polynomial), _build)

    def for_nutpie(self) -> Any:
        from nutpie.compile_pymc import CompiledPyMCModel

        size = len(self.frame.centre)
        return CompiledPyMCModel(
            dims={}, compiled_logp_func=self.callback, compiled_expand_func=_copier(),
            initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
            shared_data={}, shared_var_keys={}, user_data=self.table,
            n_expanded=size, shape_info=(["x"], [slice(0, size)], [(size,)]), logp_func=self, expand_func=None,
            _n_dim=size, _shapes={"x": (size,)}, _coords={},
        )  # fmt: skip
