"""Stored results as Markdown."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.jobs import Run
from benchmarks.workloads import SECTIONS, WORKLOADS, Goal, Workload

# One workload's run: its "date", "seed", "machine", "versions", and the "runs" of each job, one a repeat.
type Record = dict[str, Any]

UNITS = {"s": "s", "rate": "ESS/s", "mb": "MB", "us": "µs"}
DETAILS = {
    "first_s": "first fit",
    "sampling_s": "of which sampling",
    "later_s": "later fit",
    "ess": "ESS",
    "divergences": "divergences",
    "peak_mb": "peak memory",
}


def _number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def _values(runs: list[Run], metric: str) -> list[float]:
    """Every repeat's value, or none if any repeat lacks one: a median of the survivors would flatter."""
    values = [run.get(metric) for run in runs]
    return values if all(isinstance(value, int | float) for value in values) else []


def cell(runs: list[Run], metric: str) -> str:
    """The median and range, or the reason that there are none."""
    if not (values := _values(runs, metric)):
        return str(runs[-1].get(metric, runs[-1].get("status", "")))
    low, high = _number(min(values)), _number(max(values))
    spread = f"({low} to {high})" if low != high else ""
    return " ".join(filter(None, [_number(median(values)), UNITS.get(metric.split("_")[-1]), spread]))


def _yardstick(workload: Workload, goal: Goal, runs: dict[str, list[Run]]) -> tuple[float | None, str]:
    """The best value to compare with, and its cell, which also names every peer that gave no value."""
    if isinstance(goal.base, float):
        return goal.base, f"{_number(goal.base)} {UNITS[goal.metric.split('_')[-1]]}"
    wanted = [goal.base] if goal.base else [(peer, goal.metric) for peer in workload.peers]
    metrics = {job: metric for job, metric in wanted if job in runs}
    found = {job: median(values) for job, metric in metrics.items() if (values := _values(runs[job], metric))}
    best = (max if goal.metric.endswith("_rate") else min)(found, key=found.__getitem__, default=None)
    shown = [job for job in metrics if job == best or job not in found]
    cells = [f"{'fit' if job == goal.job else job}: {cell(runs[job], metrics[job])}" for job in shown]
    return found.get(best), "; ".join(cells)


def goal_row(workload: Workload, goal: Goal, record: Record | None) -> list[str]:
    label = f"{workload.title}: {goal.label}"
    target = f"at least {goal.at_least:,}" if goal.at_least else f"at most {goal.at_most}" if goal.at_most else ""
    if record is None:
        return [label, "not run", "", "", target, ""]
    runs = record["runs"][goal.job]
    ours, (base, against) = _values(runs, goal.metric), _yardstick(workload, goal, record["runs"])
    if not ours or not base:
        return [label, cell(runs, goal.metric), against, "", target, target and "not shown"]
    ratio = median(ours) / base
    if goal.at_least and not goal.metric.endswith("_rate"):
        ratio = 1 / ratio  # times faster
    met = ratio >= goal.at_least if goal.at_least else ratio <= (goal.at_most or 0)
    return [label, cell(runs, goal.metric), against, _number(ratio), target, target and ("yes" if met else "**no**")]


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _detail_rows(records: dict[str, Record]) -> Iterator[list[str]]:
    for name, record in records.items():
        for job, runs in record["runs"].items():
            # A reason is given once, under the first fit.
            cells = [cell(runs, metric) if metric == "first_s" or _values(runs, metric) else "" for metric in DETAILS]
            yield [f"`{name}`", job, *cells, str(len(runs))]


def _setting_rows(records: dict[str, Record]) -> Iterator[list[str]]:
    settings: dict[tuple[str, str, str], list[str]] = {}
    for name, record in records.items():
        key = (record["date"], record["machine"], record["versions"])
        settings.setdefault(key, []).append(f"`{name}`")
    return ([*key, ", ".join(names)] for key, names in settings.items())


def render(records: dict[str, Record]) -> str:
    parts = ["<!-- Written by `python -m benchmarks`. Edit benchmarks/method.md, not this file. -->"]
    for section, heading in SECTIONS.items():
        chosen = [workload for workload in WORKLOADS if workload.section == section]
        rows = [goal_row(each, goal, records.get(each.name)) for each in chosen for goal in each.goals]
        parts += [f"## {heading}", _table(["workload", "ours", "against", "ratio", "goal", "met"], rows)]
    parts += ["## Every contestant", _table(["workload", "run", *DETAILS.values(), "repeats"], _detail_rows(records))]
    parts.append(Path(__file__).with_name("method.md").read_text().strip())
    r_versions = {
        run.get("versions") for record in records.values() for runs in record["runs"].values() for run in runs
    }
    parts += ["## Hardware and versions", _table(["date", "machine", "versions", "workloads"], _setting_rows(records))]
    parts += [f"{versions}." for versions in sorted(filter(None, r_versions))]
    return "\n\n".join(parts) + "\n"
