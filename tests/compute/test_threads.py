"""Fits side by side in one process, and the count of cores."""

from concurrent.futures import ThreadPoolExecutor

import loky
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits
from trials import trial

import bayes_ordinal as bo
from bayes_ordinal.compute import threads


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def three_blas_threads():
    threads._libraries()
    with threadpool_limits(3, user_api="blas"):
        if blas_threads() != {3}:
            pytest.skip("this BLAS has no count of threads to set")
        yield


def test_blas_stays_serial_until_the_last_user_leaves(three_blas_threads):
    first = threads.serial_blas()
    with ThreadPoolExecutor(1) as other_thread:
        other_thread.submit(first.__enter__).result()
        with threads.serial_blas():
            other_thread.submit(first.__exit__, None, None, None).result()
            assert blas_threads() == {1}
        assert blas_threads() == {3}


def test_four_threads_fit_as_one_does(three_blas_threads):
    def draws(seed):
        model = bo.Model("y ~ age + week + (1 | patient)", trial(60 + 40 * seed))
        return model.fit(seed=seed, progress=False).draws

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(draws, range(4)))
    assert blas_threads() == {3}
    for seed in range(4):
        np.testing.assert_array_equal(together[seed], draws(seed))


def test_cores_heed_a_containers_quota(monkeypatch):
    monkeypatch.setattr(loky.backend.context, "_cpu_count_cgroup", lambda cores: 1)
    monkeypatch.setattr(threads, "_allowed_cores", threads._allowed_cores.__wrapped__)
    assert threads.cores() == 1
