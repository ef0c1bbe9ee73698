"""The log-density as nutpie sees it: in a frame's coordinates, as nutpie takes no first mass matrix."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types

from bayes_ordinal.compute.cache import source_hash
from bayes_ordinal.compute.compile.calls import as_pointer, call_callback
from bayes_ordinal.compute.compile.jit import Callback, callback
from bayes_ordinal.compute.kernels.polynomial import Polynomial, Region, contains, value_at
from bayes_ordinal.inference.density.density import Density
from bayes_ordinal.inference.density.mode import Frame
from bayes_ordinal.inference.density.native import DOUBLES, SIGNATURE, Native, guard

_SOURCES = source_hash("compute/kernels/polynomial.py", "inference/density/native.py", "inference/nuts/whitened.py")
# The places in a sampler's state.
_GUARD, _HEADER, _FAILED = range(3)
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
        arguments = (size, position.ctypes, slopes.ctypes, value, as_pointer(addresses[1]))
        status = call_callback(addresses[0], arguments)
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


@cache
def _until_failure() -> Callback:
    """The guarded density, and after it has raised a standard normal, whose draws `_Sampler` lets nobody see.

    nutpie has no clean way to be stopped from within: on a negative status, its threads panic.
    """

    def until_failure(size: int, point: Any, gradient: Any, value: Any, data: Any) -> int:
        state = carray(data, 3, np.int64)
        if not state[_FAILED]:
            status = call_callback(state[_GUARD], (size, point, gradient, value, as_pointer(state[_HEADER])))
            if status >= 0:
                return status
            state[_FAILED] = 1
        value[0] = 0.0
        for place in range(size):
            value[0] -= point[place] ** 2 / 2
            gradient[place] = -point[place]
        return 0

    return callback(until_failure, SIGNATURE, _SOURCES)


class _Sampler:
    """nutpie's sampler, which raises what the density raised."""

    def __init__(self, sampler: Any, density: Native, state: np.ndarray) -> None:
        self._sampler, self._density, self._state = sampler, density, state

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sampler, name)

    def wait(self, timeout: float | None) -> None:
        self._sampler.wait(timeout)
        if self._state[_FAILED]:
            raise self._density.failures[-1]


@cache
def _nutpie_model() -> type:
    from nutpie.compile_pymc import CompiledPyMCModel

    class Compiled(CompiledPyMCModel):
        def _make_sampler(self, *arguments: Any, **options: Any) -> _Sampler:
            return _Sampler(super()._make_sampler(*arguments, **options), self.logp_func, self.user_data)

    return Compiled


class Whitened(Native):
    """The density at centre + root @ x. Within the region, the polynomial stands in for it."""

    def __init__(
        self, density: Density, frame: Frame, region: Region = _NOWHERE, polynomial: Polynomial = _NO_POLYNOMIAL
    ) -> None:
        self.density, self.frame, self.interpolated = density, frame, region is not _NOWHERE
        addresses = np.array([density.native.callback.numba_address, density.native.table.ctypes.data])
        super().__init__(_Inputs(addresses, frame, region, polynomial), _build)

    def for_nutpie(self) -> Any:
        size = len(self.frame.centre)
        state = np.array([guard().numba_address, self.header.ctypes.data, 0], np.int64)
        return _nutpie_model()(
            dims={}, compiled_logp_func=_until_failure(), compiled_expand_func=_copier(),
            initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
            shared_data={}, shared_var_keys={}, user_data=state,
            n_expanded=size, shape_info=(["x"], [slice(0, size)], [(size,)]), logp_func=self, expand_func=None,
            _n_dim=size, _shapes={"x": (size,)}, _coords={},
        )  # fmt: skip
