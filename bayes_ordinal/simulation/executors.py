"""Run numbered trials in batches on any `concurrent.futures` executor, and other work in Python on local processes."""

import multiprocessing
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, as_completed
from functools import partial
from typing import Any

from bayes_ordinal import limits
from bayes_ordinal.arguments import whole_number
from bayes_ordinal.compute.threads import cores, one_thread, serial_blas
from bayes_ordinal.errors import InputError
from bayes_ordinal.progress import progress_bar

MOST_TRIALS = 1_000_000
# In seconds: the time spent finding the pace, the aim for a batch, and the work that repays starting processes.
_PACING, _BATCH, _LONG = 0.05, 0.25, 5.0
_MOST_BATCHES = 10_000
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)


def checked_trials(trials: Any, least: int, executor: Any) -> int:
    if not (executor is None or isinstance(executor, Executor)):
        raise InputError(
            f"executor= takes a concurrent.futures executor, not {type(executor).__name__}. "
            "For Dask, pass client.get_executor()."
        )
    limits.at_most(whole_number(trials, "trials", least), MOST_TRIALS, "trials", "A few thousand are usually enough.")
    return int(trials)


def _run_batch[Value](trial: Callable[[int], Value], numbers: range) -> dict[int, Value]:
    with one_thread():
        return {number: trial(number) for number in numbers}


def _processes() -> int:
    """How many processes may work at once. The workers of a `multiprocessing.Pool` or of Dask may start none."""
    return 1 if multiprocessing.current_process().daemon else cores()


def _local_pool(workers: int) -> Executor:
    """Unlike the standard library's, loky's processes never run the user's script again."""
    import loky

    return loky.get_reusable_executor(workers, timeout=60, env=_ONE_THREAD)


def process_map[Task, Value](function: Callable[[Task], Value], tasks: Iterable[Task]) -> list[Value]:
    """`map` on all cores, for work that holds the GIL. This process makes the tasks, and runs those that would wait."""
    if (workers := _processes() - 1) < 1:
        return list(map(function, tasks))
    pool, futures = _local_pool(workers), list[Future]()
    for task in tasks:
        if sum(not future.done() for future in futures) <= workers + 1:
            futures.append(pool.submit(function, task))
        else:
            futures.append(Future())
            futures[-1].set_result(function(task))
    return [future.result() for future in futures]


def _finished(batches: list[Callable[[], dict]], executor: Executor | None) -> Iterator[dict]:
    if executor is None:
        yield from (batch() for batch in batches)
        return
    futures: list[Future] = []
    try:
        futures.extend(executor.submit(batch) for batch in batches)
        yield from (future.result() for future in as_completed(futures))
    finally:
        for future in futures:
            future.cancel()


def run_trials[Value](
    trial: Callable[[int], Value], count: int, executor: Executor | None, progress: bool
) -> list[Value]:
    """`trial` of 0 to `count` - 1, in order. Each must draw from its own seed, so that batching changes nothing.

    The first runs here, which compiles the model once for all the workers that share this disk. The next few set
    the size of a batch. Without an executor, a short run stays in this process.
    """
    with serial_blas():
        done = _run_batch(trial, range(1))
        start = time.perf_counter()
        while len(done) < min(count, 2 + count // 50) and time.perf_counter() - start < _PACING:
            done |= _run_batch(trial, range(len(done), len(done) + 1))
        pace, rest = (time.perf_counter() - start) / max(len(done) - 1, 1), range(len(done), count)
        size = max(1, min(int(_BATCH / max(pace, 1e-6)), len(rest) // 16), len(rest) // _MOST_BATCHES)
        # With no arguments left over, Dask finds nothing in a task to take apart.
        batches: list = [partial(_run_batch, trial, rest[at : at + size]) for at in range(0, len(rest), size)]
        if executor is None and pace * len(rest) > _LONG and _processes() > 1:
            executor = _local_pool(_processes())
        with progress_bar("Trials", count, progress and pace * len(rest) > _LONG / 2) as show:
            for values in _finished(batches, executor):
                done |= values
                show(len(done))
    return [done[number] for number in range(count)]
