"""Share the processor between chains and chunks."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache

from threadpoolctl import ThreadpoolController

_alone = ContextVar("alone", default=False)


def cores() -> int:
    if _alone.get():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # SciPy brings a BLAS of its own, which must be loaded to be found

    return ThreadpoolController()


def serial_blas() -> AbstractContextManager:
    """Our products are small or already run side by side, so BLAS's own threads only get in the way."""
    return _libraries().limit(limits=1, user_api="blas")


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
