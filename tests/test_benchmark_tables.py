"""The benchmark's verdicts, on made-up runs."""

from benchmarks.tables import goal_row
from benchmarks.workloads import OURS, WORKLOADS

NAMED = {workload.name: workload for workload in WORKLOADS}


def test_the_ratio_is_to_the_best_peer():
    workload, rates = NAMED["nuts-600x4"], {OURS: 4000.0, "pymc": 50.0, "pymc-centred": 100.0}
    runs = {name: [{"first_rate": rate}] for name, rate in rates.items()}
    row = goal_row(workload, workload.goals[0], {"runs": runs})
    assert row[2:] == ["pymc-centred: 100 ESS/s", "40", "at least 50", "**no**"]


def test_a_run_without_peers_shows_no_ratio():
    workload = NAMED["gee-600x4"]
    record = {"runs": {OURS: [{"later_s": 0.01, "call_s": 0.005}]}}
    assert [goal_row(workload, goal, record)[-1] for goal in workload.goals] == ["not shown"] * 2
