"""Hand nutpie a compiled log-density of ours, and read its raw trace. Both use its private parts."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types

from bayes_ordinal.compute.compile.calls import as_pointer, call_quietly
from bayes_ordinal.compute.compile.jit import Callback, callback
from bayes_ordinal.compute.compile.native import DOUBLES, SIGNATURE, Native

# The places in a sampler's state. The point at which the density failed comes last.
_DENSITY, _TABLE, _FAILED, _POINT = range(4)


@cache
def _copier() -> Callback:
    def copy(size: int, expanded: int, point: Any, out: Any, data: Any) -> int:
        for place in range(size):
            out[place] = point[place]
        return 0

    return callback(copy, types.int64(types.uint64, types.uint64, DOUBLES, DOUBLES, types.voidptr), "")


@cache
def _until_failure() -> Callback:
    """The density, and after it has raised a standard normal, whose draws `sample_raw` lets nobody see.

    nutpie has no clean way to be stopped from within: on a negative status, its threads panic.
    """

    def until_failure(size: int, point: Any, gradient: Any, value: Any, data: Any) -> int:
        state = carray(data, _POINT, np.int64)
        if not state[_FAILED]:
            status = call_quietly(state[_DENSITY], (size, point, gradient, value, as_pointer(state[_TABLE])))
            if status >= 0:
                return status
            if not state[_FAILED]:
                state[_FAILED] = 1
                kept = carray(data, _POINT + np.int64(size), np.float64)
                for place in range(np.int64(size)):
                    kept[_POINT + place] = point[place]
        value[0] = 0.0
        for place in range(size):
            value[0] -= point[place] ** 2 / 2
            gradient[place] = -point[place]
        return 0

    return callback(until_failure, SIGNATURE, "")


def nutpie_model(density: Native, size: int) -> Any:
    """What `nutpie.sample` takes, with one variable `x` of that size."""
    from nutpie.compile_pymc import CompiledPyMCModel

    state = np.zeros(_POINT + size, np.int64)
    state[[_DENSITY, _TABLE]] = density.callback.numba_address, density.table.ctypes.data
    return CompiledPyMCModel(
        dims={}, compiled_logp_func=_until_failure(), compiled_expand_func=_copier(),
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
        shared_data={}, shared_var_keys={}, user_data=state,
        n_expanded=size, shape_info=(["x"], [slice(0, size)], [(size,)]), logp_func=density, expand_func=None,
        _n_dim=size, _shapes={"x": (size,)}, _coords={},
    )  # fmt: skip


def _raise_any_failure(compiled: Any) -> None:
    """By calling the density again where it failed. Making the exception in nutpie's threads could deadlock them."""
    if isinstance(compiled.logp_func, Native) and compiled.user_data[_FAILED]:
        compiled.logp_func(compiled.user_data[_POINT:].view(float))
        raise RuntimeError("The log-density failed while sampling, but not when tried again. Memory may have run out.")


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
        trace = RawTrace(*sampler.wait().get_arrow_trace())
    except BaseException:
        # Left to itself, nutpie would return a trace padded with NaN.
        sampler.cancel()
        raise
    _raise_any_failure(compiled)
    return trace
