"""Run the chosen workloads, store each one's results, and rewrite the tables."""

import json
import os
import platform
import re
import secrets
import tempfile
import time
from dataclasses import replace
from datetime import date
from fnmatch import fnmatch
from importlib.metadata import distributions
from pathlib import Path

import click

from benchmarks.jobs import ROOT, Job, Run, measure
from benchmarks.tables import DETAILS, Record, cell, goal_row, render
from benchmarks.workloads import OURS, WORKLOADS, Workload

PACKAGES = {"bayes-ordinal", "pymc", "pytensor", "nutpie", "numba", "numpy", "arviz", "bambi", "statsmodels"}
PEERS = sorted({peer for workload in WORKLOADS for peer in workload.peers})
WARM_UP_LIMIT = 300


def _setting() -> dict[str, str]:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    processor = named[1] if named else platform.machine()
    versions = sorted({f"{each.name} {each.version}" for each in distributions() if each.name in PACKAGES})
    return {
        "date": date.today().isoformat(),
        "machine": f"{processor}, {os.cpu_count()} cores, {memory:.0f} GB, {platform.system()}",
        "versions": ", ".join([f"Python {platform.python_version()}", *versions]),
    }


def _warm_up(job: Job, ours: bool) -> None:
    """Fill the disk caches. Ours serve any data; a peer's graph holds its data, so it gets the same data."""
    if ours:
        case = replace(job.case, patients=min(job.case.patients, 600))
        measure(replace(job, case=case, draws=100, trials=20, stages=("first",)), WARM_UP_LIMIT)
    else:
        measure(replace(job, draws=3, stages=("first",)), WARM_UP_LIMIT)


def _repeat(label: str, job: Job, repeats: int, budget: float, limit: float) -> list[Run]:
    runs, start = [], time.perf_counter()
    while len(runs) < repeats:
        runs.append(run := measure(replace(job, seed=job.data_seed + len(runs)), limit))
        figures = [f"{name} {cell([run], metric)}" for metric, name in DETAILS.items() if metric in run]
        problems = [
            f"{key}: {value}".removeprefix("status: ")
            for key, value in run.items()
            if isinstance(value, str) and key != "versions"
        ]
        click.echo(f"{time.strftime('%X')} {label}: {', '.join(figures + problems)}")
        # Stop if another repeat would pass the budget.
        if problems or (time.perf_counter() - start) * (1 + 1 / len(runs)) > budget:
            break
    return runs


def _select(only: str) -> list[Workload]:
    chosen = {}
    for word in filter(None, only.split(",")):
        matches = {each.name: each for each in WORKLOADS if word == each.section or fnmatch(each.name, word)}
        if not matches:
            raise click.BadParameter(f"nothing is named {word!r}; --help lists the workloads.", param_hint="--only")
        chosen |= matches
    return list(chosen.values())


def _stored(folder: Path) -> dict[str, Record]:
    paths = {workload.name: folder / f"{workload.name}.json" for workload in WORKLOADS}
    return {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


@click.command(
    context_settings={"show_default": True},
    epilog=f"Workloads, each starting with its section: {', '.join(each.name for each in WORKLOADS)}.",
)
@click.option("--only", default="*", help="Workloads, sections or globs, with commas. Empty: just write the tables.")
@click.option("--peers", help=f"With commas, in place of each workload's own: {', '.join(PEERS)}. Empty: no peer.")
@click.option("--repeats", default=3, type=click.IntRange(1), help="Processes for each contestant.")
@click.option("--budget", default=30.0, help="Seconds that a contestant's repeats may take together. One always runs.")
@click.option("--limit", default=1800.0, help="Seconds after which a process is stopped, imports included.")
@click.option("--warm-up/--no-warm-up", default=True, help="Fill our caches first. The peers' always are.")
@click.option("--seed", type=int, help="Of the simulated data. Default: a fresh one, which is stored.")
@click.option("--out", type=click.Path(path_type=Path), help="A folder for a trial run, which leaves the docs alone.")
def main(
    only: str,
    peers: str | None,
    repeats: int,
    budget: float,
    limit: float,
    warm_up: bool,
    seed: int | None,
    out: Path | None,
) -> None:
    """Measure bayes_ordinal against its peers, and write docs/benchmark-tables.md.

    R is `Rscript` on the PATH, or the command in BAYES_ORDINAL_RSCRIPT.
    """
    named = None if peers is None else set(filter(None, peers.split(",")))
    if strangers := (named or set()) - set(PEERS):
        raise click.BadParameter(f"{', '.join(strangers)}: choose from {', '.join(PEERS)}.", param_hint="--peers")
    results, tables = out or ROOT / "benchmarks" / "results", (out or ROOT / "docs") / "benchmark-tables.md"
    seed = secrets.randbelow(10**6) if seed is None else seed
    with tempfile.TemporaryDirectory() as scratch:
        for workload in _select(only):
            wanted = set(workload.peers) - set(workload.on_request) if named is None else named
            runs = {}
            for name, job in (workload.ours | {k: v for k, v in workload.peers.items() if k in wanted}).items():
                job, ours = replace(job, data_seed=seed, scratch=Path(scratch)), name in workload.ours
                if not ours and "status" in runs[OURS][0]:
                    break  # peers take minutes, and there is nothing to compare them with
                if job.cache == "warm" and (not ours or (warm_up and not runs)):
                    _warm_up(job, ours)
                runs[name] = _repeat(f"{workload.name} {name}", job, repeats, budget, limit)
            record = {**_setting(), "seed": seed, "runs": runs}
            _write(results / f"{workload.name}.json", json.dumps(record, indent=1) + "\n")
            _write(tables, render(_stored(results)))
            for goal in workload.goals:
                click.echo("  => " + " | ".join(filter(None, goal_row(workload, goal, record))))
    _write(tables, render(_stored(results)))


if __name__ == "__main__":
    main()
