"""Hand nutpie a compiled log-density of ours, and read its raw trace. Both use its private parts."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types

from bayes_ordinal.compute.compile.calls import as_pointer, call_callback
from bayes_ordinal.compute.compile.jit import Callback, callback
from bayes_ordinal.compute.compile.native import DOUBLES, SIGNATURE, Native, guard

# The places in a sampler's state.
_GUARD, _HEADER, _FAILED = range(3)


@cache
def _copier() -> Callback:
    def copy(size: int, expanded: int, point: Any, out: Any, data: Any) -> int:
        for place in range(size):
            out[place] = point[place]
        return 0

    return callback(copy, types.int64(types.uint64, types.uint64, DOUBLES, DOUBLES, types.voidptr), "")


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

    return callback(until_failure, SIGNATURE, "")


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
def _model_class() -> type:
    from nutpie.compile_pymc import CompiledPyMCModel

    class Compiled(CompiledPyMCModel):
        def _make_sampler(self, *arguments: Any, **options: Any) -> _Sampler:
            return _Sampler(super()._make_sampler(*arguments, **options), self.logp_func, self.user_data)

    return Compiled


def nutpie_model(density: Native, size: int) -> Any:
    """What `nutpie.sample` takes, with one variable `x` of that size."""
    state = np.array([guard().numba_address, density.header.ctypes.data, 0], np.int64)
    return _model_class()(
        dims={}, compiled_logp_func=_until_failure(), compiled_expand_func=_copier(),
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
        shared_data={}, shared_var_keys={}, user_data=state,
        n_expanded=size, shape_info=(["x"], [slice(0, size)], [(size,)]), logp_func=density, expand_func=None,
        _n_dim=size, _shapes={"x": (size,)}, _coords={},
    )  # fmt: skip


class RawTrace(NamedTuple):
    """An Arrow batch for each chain, warm-up included."""

    draws: list
    statistics: list


def sample_raw(compiled: Any, show: Callable[[int], None] | None, **options: Any) -> RawTrace:
    """`nutpie.sample` with those options. `show` hears how many draws are done. Ctrl-C leaves nothing behind."""
    import nutpie

    if show is not None:
        options["progress_callback"] = lambda chains: show(sum(chain.finished_draws for chain in chains))
    sampler = nutpie.sample(compiled, blocking=False, return_raw_trace=True, progress_bar=False, **options)
    try:
        return RawTrace(*sampler.wait().get_arrow_trace())
    except BaseException:
        # Left to itself, nutpie would return a trace padded with NaN.
        sampler.cancel()
        raise
