"""Compile a function once per machine, under a key of ours. Numba's private calls for that are all here.

Numba's own cache files are never used: it checks no checksum, and a damaged one can crash the process.
"""

import gc
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import llvmlite.binding
import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from bayes_ordinal.compute.cache import Entry
from bayes_ordinal.compute.sources import source_hash

# Read at import: after an upgrade under a running notebook, the old code must not be stored under the new key.
_CORE = source_hash("compute/compile/*.py", "compute/kernels/*.py")
_VERSIONS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
# Without Numba's runtime a kernel cannot allocate, and pays for no reference counts.
_KERNEL = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

# Numba builds an exception's run-time arguments only in a function that has an environment. An empty one will do.
_ENVIRONMENT = Environment({})

# By digest. Callers hold bare addresses of this code, so it lives as long as the process.
_loaded: dict[str, Any] = {}


def inlined(function: Callable) -> Callable:
    """A part of a kernel. It is always inlined, so what its caller ignores costs nothing."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_KERNEL)


def variant(key: str) -> Callable[[Callable], Callable]:
    """`inlined` for a closure. The linker merges cached functions of one name, so each variant needs its own."""

    def decorate(function: Callable) -> Callable:
        function.__qualname__ = f"{function.__name__}_{key}"
        return inlined(function)

    return decorate


def _unpickled(entry: Entry) -> Any:
    """What the entry holds, or None."""
    if (content := entry.read()) is None:
        return None
    try:
        return pickle.loads(content)
    except Exception:  # A sound entry may name a module that only the installation that wrote it has.
        return None


def _cached[Code](
    function: Callable, key: str, build: Callable[[], tuple[Code, Any]], restore: Callable[[Any, Any], Code]
) -> Code:
    """`build` gives the code and what to store of it, if anything. `restore` takes Numba's context and the latter."""
    with global_compiler_lock:
        context = cpu_target.target_context
        processor = context.codegen().magic_tuple()
        entry = Entry(repr((function.__module__, function.__name__, key, _CORE, _VERSIONS, processor)))
        if entry.digest in _loaded:
            return _loaded[entry.digest]
        function.__qualname__ = f"{function.__name__}_{entry.digest}"
        if (stored := _unpickled(entry)) is None:
            with entry.turn():
                if (stored := _unpickled(entry)) is None:
                    _loaded[entry.digest], storable = build()
                    if storable is not None:
                        entry.write(serialize.dumps(storable))
                    return _loaded[entry.digest]
        # Numba would first load all that it needs to compile, which takes longer than a small fit.
        rtsys.initialize(context)
        _loaded[entry.digest] = restore(context, stored)
        return _loaded[entry.digest]


def kernel(function: Callable, signature: Any, key: str) -> Any:
    """The function, compiled or read from the disk cache. It releases the GIL."""

    def build() -> tuple[Any, Any]:
        compiled = numba.njit(signature, nogil=True, **_KERNEL)(function)
        (result,) = compiled.overloads.values()
        return compiled, None if result.library.has_dynamic_globals else result._reduce()

    def restore(context: Any, stored: tuple) -> Any:
        compiled = numba.njit(function, nogil=True, **_KERNEL)
        compiled.add_overload(CompileResult._rebuild(context, *stored))
        compiled.disable_compile()
        return compiled

    return _cached(function, f"{key}{signature}", build, restore)


def address_of(compiled: Any, signature: Any) -> int:
    """Where a kernel's machine code starts, for `call_kernel`."""
    (result,) = compiled.overloads.values()
    assert result.signature == signature, "the caller would pass other types than the kernel takes"
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


class Callback(NamedTuple):
    """Machine code with two entrances."""

    address: int  # C's calling convention, under which an exception is printed and the call returns 0
    numba_address: int  # Numba's, which hands an exception to the caller
    library: Any


def _entrances(library: Any, symbols: tuple[str, str]) -> Callback:
    address, numba_address = map(library.get_pointer_to_function, symbols)
    return Callback(address, numba_address, library)


def _machine_code(library: Any, symbols: tuple[str, str]) -> tuple:
    """The library without Numba's full record of it, which would import every module that went into it."""
    name, kind, (code, _) = library.serialize_using_object_code()
    # Numba parses the bitcode only to list its symbols, which takes as long as a small fit.
    stub = "\n".join(f'define void @"{symbol}"() {{ ret void }}' for symbol in symbols)
    return name, kind, (code, llvmlite.binding.parse_assembly(stub).as_bitcode())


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
    """The function as a callback, read from the disk cache or else compiled, in which case `prepare` runs first."""

    def build() -> tuple[Callback, Any]:
        with _without_collection():
            prepare()
            compiled = numba.njit(signature, error_model="numpy", no_cpython_wrapper=True)(function)
        (result,) = compiled.overloads.values()
        library, symbols = result.library, (result.fndesc.llvm_cfunc_wrapper_name, result.fndesc.llvm_func_name)
        if library.has_dynamic_globals:
            return _entrances(library, symbols), None
        variables = library._final_module.global_variables
        names = [found.name for found in variables if found.name.startswith("_ZN08NumbaEnv")]
        storable = _machine_code(library, symbols), symbols, names
        return restore(cpu_target.target_context, storable), storable

    def restore(context: Any, stored: tuple) -> Callback:
        code, symbols, environments = stored
        # In Numba's own engine, calls would link to copies compiled earlier. Those may add in another order, so a
        # seed's draws would depend on what the process had compiled.
        engine = type(context.codegen())("bayes_ordinal")
        restored = _entrances(engine.unserialize_library(code), symbols)
        for name in environments:
            engine.set_env(name, _ENVIRONMENT)
        return restored

    return _cached(function, f"{key}{signature}", build, restore)


class _Overloads:
    """Stands in for Numba's index and data files of one function, with an entry for each overload."""

    def __init__(self, owner: str, cache_path: Any, filename_base: str, source_stamp: Any) -> None:
        self._function = (owner, filename_base, source_stamp, _VERSIONS)

    def _entry(self, overload: tuple) -> Entry:
        return Entry(repr((self._function, overload)))

    def load(self, overload: tuple) -> Any:
        # Two of Numba's types may print alike.
        found, code = _unpickled(self._entry(overload)) or (None, None)
        return code if found == overload else None

    def save(self, overload: tuple, code: Any) -> None:
        # A textbook model's data are constants in its code, so only the user may read it.
        self._entry(overload).write(serialize.dumps((overload, code)), permissions=0o600)

    def flush(self) -> None:
        """Entries leave only by age."""


@contextmanager
def replaced(module: Any, name: str, substitute: Any) -> Iterator[None]:
    """Swap a part of a library for a while. Meanwhile no other thread compiles."""
    with global_compiler_lock:
        original = getattr(module, name)
        setattr(module, name, substitute)
        try:
            yield
        finally:
            setattr(module, name, original)


@contextmanager
def in_our_cache(owner: str) -> Iterator[None]:
    """Functions declared within, with Numba's `cache=True`, keep their code in our entries. `owner` joins the key."""
    with replaced(caching, "IndexDataCacheFile", partial(_Overloads, owner)):
        yield
