"""Share the processor between chains and chunks."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock, get_ident
from typing import Any

from threadpoolctl import ThreadpoolController

_alone = ContextVar("alone", default=False)
_counting = Lock()
# A child must not inherit the lock from a thread that it does not have.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_counting.acquire, after_in_parent=_counting.release, after_in_child=_counting.release)


@cache
def _allowed_cores() -> int:
    import loky

    # Unlike the standard library's counts, this heeds a container's CPU quota.
    return loky.cpu_count()


def cores() -> int:
    return 1 if _alone.get() else _allowed_cores()


class _Blas:
    """A BLAS library. The first user to enter limits its threads, and the last to leave restores them."""

    def __init__(self, library: Any) -> None:
        self._get = library.get_num_threads
        # Since version 3.8, threadpoolctl's public call ignores every thread but the one that first set a limit.
        self._set = getattr(library, "_real_set_num_threads", library.set_num_threads)
        # Most have one count for the whole process, and these one for each thread.
        self._by_thread = library.internal_api == "mkl" or getattr(library, "threading_layer", None) == "openmp"
        self._users: Counter[int | None] = Counter()
        self._original: dict[int | None, int] = {}

    def _scope(self) -> int | None:
        return get_ident() if self._by_thread else None

    def enter(self) -> None:
        scope = self._scope()
        if self._users[scope] == 0:
            self._original[scope] = self._get()
            self._set(1)
        self._users[scope] += 1

    def leave(self) -> None:
        scope = self._scope()
        self._users[scope] -= 1
        if self._users[scope] == 0:
            self._set(self._original.pop(scope))


@cache
def _libraries() -> list[_Blas]:
    import scipy.linalg  # noqa: F401  # SciPy brings a BLAS of its own, which must be loaded to be found

    return [_Blas(library) for library in ThreadpoolController().select(user_api="blas").lib_controllers]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Our products are small or already run side by side, so BLAS's own threads only get in the way."""
    with _counting:
        for library in _libraries():
            library.enter()
    try:
        yield
    finally:
        with _counting:
            for library in _libraries():
                library.leave()


@contextmanager
def one_thread() -> Iterator[None]:
    """For a worker among others: within this, fits and effects use a single core."""
    token = _alone.set(True)
    try:
        with serial_blas():
            yield
    finally:
        _alone.reset(token)


def thread_map[Task, Value](function: Callable[[Task], Value], tasks: Sequence[Task]) -> list[Value]:
    """`map` on all cores, for work that releases the GIL. Ctrl-C waits only for the tasks under way."""
    with serial_blas():
        if min(cores(), len(tasks)) < 2:
            return [function(task) for task in tasks]
        pool = ThreadPoolExecutor(cores())
        try:
            return list(pool.map(function, tasks))
        finally:
            pool.shutdown(cancel_futures=True)
