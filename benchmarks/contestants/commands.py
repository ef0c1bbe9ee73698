"""Whole commands, timed from process start."""

import subprocess
import sys
from pathlib import Path

from benchmarks.jobs import ROOT, Job, Metrics, timed

PROGRAM = Path(sys.executable).with_name("bayes-ordinal")


def _time(*command: str | Path) -> Metrics:
    yield "first_s", timed(subprocess.run, command, check=True)[1]


def _table(job: Job) -> Path:
    job.case.data(job.data_seed).to_csv(table := job.scratch / "data.csv", index=False)
    return table


def importing(job: Job) -> Metrics:
    yield from _time(sys.executable, "-c", f"import {job.options['package']}")


def usage(job: Job) -> Metrics:
    yield from _time(PROGRAM, "--help")


def power(job: Job) -> Metrics:
    yield from _time(
        PROGRAM, "power", ROOT / "models" / "pain-power.toml", f"--groups={job.case.patients}",
        f"--trials={job.trials}", f"--seed={job.seed}", "--out", job.scratch / "power.png",
    )  # fmt: skip


def saved_report(job: Job) -> Metrics:
    saved = job.scratch / "saved.nc"
    subprocess.run([PROGRAM, "fit", _table(job), job.case.formula, "--save", saved], check=True)
    yield from _time(PROGRAM, "report", saved, "--out", job.scratch / f"{job.seed}.html")


def report(job: Job) -> Metrics:
    yield from _time(PROGRAM, "fit", _table(job), job.case.formula, "--out", job.scratch / f"{job.seed}.html")
