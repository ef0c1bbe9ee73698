"""Whole commands, timed from process start."""

import subprocess
import sys
from pathlib import Path

from benchmarks.jobs import Job, Metrics, timed

PROGRAM = Path(sys.executable).with_name("bayes-ordinal")


def _time(*command: str | Path) -> Metrics:
    yield "first_s", timed(subprocess.run, command, check=True)[1]


def importing(job: Job) -> Metrics:
    yield from _time(sys.executable, "-c", f"import {job.options['package']}")


def usage(job: Job) -> Metrics:
    yield from _time(PROGRAM, "--help")


def report(job: Job) -> Metrics:
    table = job.scratch / "data.csv"
    job.case.data(job.data_seed).to_csv(table, index=False)
    yield from _time(PROGRAM, "fit", table, job.case.formula, "--out", job.scratch / f"{job.seed}.html")
