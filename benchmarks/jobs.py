"""One measurement in a fresh process. Run as a module, this file is that process."""

import importlib
import json
import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.cases import SMALL, Absent, Case

# A value is a number, or the reason that there is none. The metric "status" explains all that are missing.
type Metrics = Iterator[tuple[str, float | str]]
type Run = dict[str, float | str]

ROOT = Path(__file__).resolve().parents[1]
CHAINS = 4


@dataclass(frozen=True)
class Job:
    """A task, written `module.function` of `contestants`, and what it runs on."""

    task: str
    case: Case = SMALL
    options: dict[str, Any] = field(default_factory=dict)
    stages: tuple[str, ...] = ("first",)
    cache: str = "warm"  # "warm": filled by a tiny run; "cold": empty; "none": the task has no cache
    draws: int = 1000
    trials: int = 1
    data_seed: int = 0
    seed: int = 0
    scratch: Path = Path()  # outlives the job, until the command ends


def timed[T](call: Callable[..., T], *args: Any, **kwargs: Any) -> tuple[T, float]:
    start = time.perf_counter()
    return call(*args, **kwargs), time.perf_counter() - start


def peak_mb() -> float:
    """The largest resident size of this process or of any one child."""
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def failure(error: Exception) -> str:
    """Print the traceback, and return a cell for the table. Messages can hold paths, so the cell has none."""
    traceback.print_exception(error)
    return f"failed ({type(error).__name__})"


def measure(job: Job, limit: float) -> Run:
    """Run the job in a new process for at most `limit` seconds, keeping every metric that it reached."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "job").write_bytes(pickle.dumps(job))
        (folder / "metrics").touch()
        caches = {
            "BAYES_ORDINAL_CACHE": f"{folder}/ours",
            "NUMBA_CACHE_DIR": f"{folder}/numba",
            "PYTENSOR_FLAGS": f"{os.environ.get('PYTENSOR_FLAGS', '')},base_compiledir={folder}/pytensor",
        }
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.jobs", name],
                cwd=ROOT,
                env=os.environ | (caches if job.cache == "cold" else {}),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            ending = {"status": f"failed (exit code {process.returncode})"} if process.wait(limit) else {}
        except subprocess.TimeoutExpired:
            ending = {"status": f"past the limit of {limit:g} s"}
        finally:
            with suppress(ProcessLookupError):  # chains and workers must not outlive their measurement
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        run = dict(map(json.loads, (folder / "metrics").read_text().splitlines())) | ending
        if any(str(value).startswith("failed") for value in run.values()):
            print((folder / "log").read_text()[-2500:], file=sys.stderr)
        return run


def _metrics(job: Job) -> Metrics:
    module, function = job.task.split(".")
    try:
        task = getattr(importlib.import_module(f"benchmarks.contestants.{module}"), function)
        imported = peak_mb()
        yield from task(job)
        yield from {"peak_mb": peak_mb(), "added_mb": peak_mb() - imported}.items()
    except Absent as error:
        yield "status", f"skipped ({error})"
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name in ("bambi", "statsmodels")
        yield "status", f"skipped (no {error.name})" if missing else failure(error)


if __name__ == "__main__":
    with Path(sys.argv[1], "metrics").open("w") as out:
        for metric in _metrics(pickle.loads(Path(sys.argv[1], "job").read_bytes())):
            print(json.dumps(metric), file=out, flush=True)
