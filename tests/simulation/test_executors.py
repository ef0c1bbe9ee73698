import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import Executor, ThreadPoolExecutor

import loky
import pandas as pd
import pytest
from trials import trial

import bayes_ordinal as bo
from bayes_ordinal.checks.loo import cross_validation
from bayes_ordinal.compute.threads import cores
from bayes_ordinal.simulation import executors


def power(executor=None):
    truth = {"1|2": -1, "2|3": 1, "treatment[treatment]": -1, "visit": -0.2, "sd(Intercept | patient)": 1}
    return bo.power(
        "y ~ treatment + visit + (1 | patient)", bo.parallel_trial(2, [0, 1, 2]), truth, levels=[1, 2, 3],
        groups=[20, 40], trials=60, dropout=0.1, seed=1, executor=executor, progress=False,
    )  # fmt: skip


@pytest.fixture(scope="module")
def default():
    return power()


@pytest.mark.parametrize("pool", [lambda: ThreadPoolExecutor(3), lambda: loky.ProcessPoolExecutor(2)])
def test_a_seed_gives_one_table_on_any_executor(default, pool):
    with pool() as executor:
        pd.testing.assert_frame_equal(power(executor), default, check_exact=True)


def kill_own_process_once(batch, marker):
    if not marker.exists():
        marker.write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)
    return batch()


class Unlucky(Executor):
    """The worker that first takes the tenth batch dies with it in hand."""

    def __init__(self, executor, marker):
        self.executor, self.marker, self.count = executor, marker, 0

    def submit(self, batch):
        self.count += 1
        if self.count == 10:
            return self.executor.submit(lambda marker=self.marker: kill_own_process_once(batch, marker))
        return self.executor.submit(batch)


def test_a_dask_cluster_gives_the_same_table_though_a_worker_is_killed(default, tmp_path):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, local_directory=str(tmp_path),
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address=None,
    )  # fmt: skip
    with cluster, distributed.Client(cluster) as client:
        workers = set(client.run(os.getpid).values())
        table = power(Unlucky(client.get_executor(), tmp_path / "killed"))
    assert int((tmp_path / "killed").read_text()) in workers
    pd.testing.assert_frame_equal(table, default, check_exact=True)


@pytest.mark.skipif(cores() < 2, reason="one core needs no workers")
def test_a_long_run_spreads_out_from_an_unguarded_script(tmp_path):
    script = tmp_path / "plan.py"
    script.write_text(
        "import os\n"
        "from bayes_ordinal.compute.threads import cores\n"
        "from bayes_ordinal.simulation import executors\n"
        "print('started')\n"
        "executors._LONG = 0\n"
        "found = executors.run_trials(lambda n: (n, os.getpid(), cores()), 40, None, True)\n"
        "numbers, processes, threads = zip(*found)\n"
        "print(numbers == tuple(range(40)), processes[-1] != os.getpid(), set(threads))\n"
    )
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert run.stdout.splitlines() == ["started", "True True {1}"]
    assert "40/40" in run.stderr


def analyses():
    model = bo.Model("y ~ week + (1 | patient)", trial(20))
    elpd = bo.loo(model.fit(seed=1, progress=False)).elpd
    return power(), elpd, str(bo.calibrate(model, trials=20, seed=1, progress=False))


def long_analyses():
    """As if each were long enough to spread over processes."""
    executors._LONG = cross_validation._MANY_UNITS = 0
    executors.cores = lambda: 2
    return analyses()


def test_power_loo_and_calibrate_in_a_worker_that_may_start_no_process():
    table, *others = analyses()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        found, *found_others = pool.apply_async(long_analyses).get(300)
    pd.testing.assert_frame_equal(found, table, check_exact=True)
    assert found_others == others


def test_an_error_in_a_worker_reaches_the_caller():
    with ThreadPoolExecutor(2) as executor, pytest.raises(ZeroDivisionError):
        executors.run_trials(lambda number: 1 / (number - 30), 100, executor, False)


def test_process_map_keeps_the_order_whichever_process_works():
    assert executors.process_map(abs, (-number for number in range(40))) == list(range(40))
