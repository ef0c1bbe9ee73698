"""How compiled code reaches data and other compiled code by address. These intrinsics use Numba's private parts."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array


def _call(context: Any, builder: Any, address: Any, result: Any, arguments: Any, values: Any) -> tuple:
    """Emit a call in Numba's convention. Gives its status and its value."""
    # An array's `.ctypes` goes as a pointer to its values, and keeps it alive until the call has returned.
    kinds = [types.CPointer(kind.dtype) if isinstance(kind, types.ArrayCTypes) else kind for kind in arguments]
    values = cgutils.unpack_tuple(builder, values)
    values = [context.cast(builder, *cast) for cast in zip(values, arguments, kinds, strict=True)]
    pointer = builder.inttoptr(address, context.call_conv.get_function_type(result, kinds).as_pointer())
    return context.call_conv.call_function(builder, pointer, result, kinds, values)


def _caller(result: Any) -> Any:
    """An intrinsic that calls a function with such a result by its address, and raises what that raises."""

    @intrinsic
    def call(typing_context: Any, address: Any, arguments: Any) -> tuple:
        assert all(argument.layout == "C" for argument in arguments if isinstance(argument, types.Array))

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            status, value = _call(context, builder, values[0], result, arguments, values[1])
            with builder.if_then(status.is_error, likely=False):
                context.call_conv.return_status_propagate(builder, status)
            return value

        return result(types.int64, arguments), generate

    return call


# A call by address spares each caller from compiling the function again.
call_kernel, call_callback = _caller(types.none), _caller(types.int64)


@intrinsic
def call_quietly(typing_context: Any, address: Any, arguments: Any) -> tuple:
    """`call_callback`, but an exception is dropped, and gives -1. It never takes the GIL."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        status, value = _call(context, builder, values[0], types.int64, arguments, values[1])
        return builder.select(status.is_error, value.type(-1), value)

    return types.int64(types.int64, arguments), generate


def _set_exception(context: Any, builder: Any, status: Any) -> None:
    """In a function of its own: where Numba cannot build the exception it returns early, and would keep the GIL."""
    kind = ir.FunctionType(ir.VoidType(), [part.type for part in status])
    function = ir.Function(builder.module, kind, builder.module.get_unique_name("set_exception"))
    function.linkage = "internal"
    inner = ir.IRBuilder(function.append_basic_block())
    context.call_conv.raise_error(inner, context.get_python_api(inner), type(status)(*function.args))
    inner.ret_void()
    builder.call(function, list(status))


@intrinsic
def call_catching(typing_context: Any, address: Any, arguments: Any, failures: Any) -> tuple:
    """`call_callback`, but an exception is appended to the Python list whose `id` is `failures`, and gives -1."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        status, value = _call(context, builder, values[0], types.int64, arguments, values[1])
        with builder.if_then(status.is_error, likely=False):
            python = context.get_python_api(builder)
            gil = python.gil_ensure()
            _set_exception(context, builder, status)
            take = python._get_function(ir.FunctionType(python.pyobj, []), name="PyErr_GetRaisedException")
            exception = builder.call(take, [])
            python.list_append(builder.inttoptr(values[2], python.pyobj), exception)
            python.decref(exception)
            python.gil_release(gil)
        return builder.select(status.is_error, value.type(-1), value)

    return types.int64(types.int64, arguments, types.int64), generate


@intrinsic
def as_pointer(typing_context: Any, address: Any) -> tuple:
    """An integer address as a void pointer."""
    return types.voidptr(address), lambda context, builder, _, values: builder.inttoptr(values[0], cgutils.voidptr_t)


def viewer(examples: list[np.ndarray]) -> Any:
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
