"""Compile a function once per machine, under a key of ours. Numba's semi-public calls for that are all here."""

import gc
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import llvmlite.binding
import numba
from filelock import FileLock
from numba.core import caching, cgutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from bayes_ordinal.core.cache import cache_folder, source_hash

# Read at import: after an upgrade under a running notebook, the old code must not be stored under the new key.
_CORE = source_hash("core/*.py")
# Without Numba's runtime a kernel cannot allocate, and pays for no reference counts.
_KERNEL = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


class _Locator(caching._CacheLocator):
    def get_cache_path(self) -> str:
        return str(cache_folder())

    def get_source_stamp(self) -> int:
        return 0

    def get_disambiguator(self) -> str:
        return "0"

    @classmethod
    def from_function(cls, function: Callable, file: str) -> "_Locator":
        return cls()


class _Store(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _Cache(caching.Cache):
    _impl_class = _Store

    def _index_key(self, signature: Any, codegen: Any) -> tuple:
        # The function's name holds our key. The processor remains: code is compiled for its instruction set.
        return codegen.magic_tuple()

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load all that it needs to compile, which takes longer than a small fit.
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class Callback(NamedTuple):
    """Machine code with C's calling convention."""

    library: Any
    symbol: str

    @property
    def address(self) -> int:
        return self.library.get_pointer_to_function(self.symbol)


class _CallbackStore(_Store):
    """Keeps the machine code alone. Numba's full record would import every module that went into it."""

    def reduce(self, compiled: Callback) -> tuple:
        name, kind, (code, _) = compiled.library.serialize_using_object_code()
        # Numba parses the bitcode only to list its symbols, which takes as long as a small fit.
        stub = llvmlite.binding.parse_assembly(f'define void @"{compiled.symbol}"() {{ ret void }}')
        return (name, kind, (code, stub.as_bitcode())), compiled.symbol

    def rebuild(self, context: Any, payload: tuple) -> Callback:
        return Callback(context.codegen().unserialize_library(payload[0]), payload[1])

    def check_cachable(self, compiled: Callback) -> bool:
        return not compiled.library.has_dynamic_globals


class _CallbackCache(_Cache):
    _impl_class = _CallbackStore

    def _save_overload(self, signature: Any, compiled: Callback) -> None:
        if self._impl.check_cachable(compiled):
            self._cache_file.save(self._index_key(signature, compiled.library.codegen), self._impl.reduce(compiled))


def _claim(function: Callable, key: str) -> FileLock:
    """Name the function after its key. Returns a lock, as Numba updates its cache index without one."""
    digest = hashlib.sha256(f"{key}{_CORE}{numba.__version__}".encode()).hexdigest()[:24]
    function.__qualname__ = f"{function.__name__}_{digest}"
    return FileLock(cache_folder() / f"{function.__qualname__}.lock")


def inlined(function: Callable) -> Callable:
    """A part of a kernel. It is always inlined, so what its caller ignores costs nothing."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_KERNEL)


def variant(key: str) -> Callable[[Callable], Callable]:
    """`inlined` for a closure. The linker merges cached functions of one name, so each variant needs its own."""

    def decorate(function: Callable) -> Callable:
        function.__qualname__ = f"{function.__name__}_{key}"
        return inlined(function)

    return decorate


def kernel(function: Callable, signature: Any, key: str) -> Any:
    """The function, compiled or read from the disk cache. It releases the GIL."""
    with _claim(function, key):
        compiled = numba.njit(function, nogil=True, **_KERNEL)
        compiled._cache = _Cache(function)
        compiled.compile(signature)
    compiled.disable_compile()
    return compiled


@contextmanager
def _without_collection() -> Iterator[None]:
    """Compiling makes millions of objects, and the garbage collector would walk them again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def callback(function: Callable, signature: Any, key: str, prepare: Callable[[], None] = lambda: None) -> Callback:
    """The function as a C callback, read from the disk cache or else compiled, in which case `prepare` runs first."""
    with _claim(function, key), global_compiler_lock:
        cache = _CallbackCache(function)
        if (compiled := cache.load_overload(signature, cpu_target.target_context)) is None:
            # Different callbacks share the parts in PyTensor's cache, whose index has no lock either.
            with FileLock(cache_folder() / "callbacks.lock"), _without_collection():
                prepare()
                made = numba.cfunc(signature, error_model="numpy")(function)
            compiled = Callback(made._library, made.native_name)
            cache.save_overload(signature, compiled)
    return compiled


def address_of(compiled: Any, signature: Any) -> int:
    """Where a kernel's machine code starts, for `call_kernel`."""
    (result,) = compiled.overloads.values()
    assert result.signature == signature, "the caller would pass other types than the kernel takes"
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@intrinsic
def call_kernel(typing_context: Any, address: Any, arguments: Any) -> tuple:
    """Call a kernel of contiguous arrays by its address, which spares each caller from compiling it again."""
    assert all(argument.layout == "C" for argument in arguments)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds = tuple(arguments)
        pointer = builder.inttoptr(values[0], context.call_conv.get_function_type(types.none, kinds).as_pointer())
        context.call_conv.call_function(builder, pointer, types.none, kinds, cgutils.unpack_tuple(builder, values[1]))
        return context.get_dummy_value()

    return types.none(types.int64, arguments), generate


@intrinsic
def as_pointer(typing_context: Any, address: Any) -> tuple:
    """An integer address as a void pointer, for `numba.carray`."""
    return types.voidptr(address), lambda context, builder, _, values: builder.inttoptr(values[0], cgutils.voidptr_t)
