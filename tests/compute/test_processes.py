"""What only a fresh process shows: caches, imports, interrupts and memory."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from trials import trial

import bayes_ordinal as bo
from bayes_ordinal.compute.cache import cache_folder

START = "import bayes_ordinal as bo, sys; from trials import trial\n"
FIT = START + "print(bo.Model('y ~ week', trial()).fit(seed=1, progress=False).draws.mean())"


def start(code, **variables):
    folders = os.pathsep.join(map(str, Path(__file__).parents[1:3]))
    environment = os.environ | {"PYTHONPATH": folders} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code], env=environment, text=True, **pipes)


def finish(process):
    out, errors = process.communicate(timeout=400)
    assert process.returncode == 0, errors
    return out.strip(), errors


def test_four_processes_on_an_empty_cache_compile_once(tmp_path):
    folder = tmp_path / "new"
    cache = {"BAYES_ORDINAL_CACHE": str(folder)}
    # On a busy machine the first may take longer than the others would wait.
    patient = "from bayes_ordinal.compute import cache; cache._LONGEST_WAIT = 400\n"
    results = [finish(process) for process in [start(patient + FIT, **cache) for _ in range(4)]]
    assert len({out for out, _ in results}) == 1
    assert sum("Compiling" in errors for _, errors in results) == 1

    files = sorted(folder.iterdir())
    other = (
        "bo.Model('y ~ age * treatment', trial(99, cuts=[0, 1]), priors={'age': 'normal(0, 1)'}).fit(progress=False)"
    )
    assert finish(start(f"{START}{other}; print('pytensor' in sys.modules)", **cache)) == ("False", "")
    assert sorted(folder.iterdir()) == files


def test_a_seed_gives_the_same_draws_from_fresh_and_from_cached_code(tmp_path):
    code = START + "print(bo.Model('y ~ week + (1 | patient)', trial(20)).fit(seed=1, progress=False).draws.sum())"
    fresh, cached = (finish(start(code, BAYES_ORDINAL_CACHE=str(tmp_path))) for _ in range(2))
    assert "Compiling" in fresh[1] and cached == (fresh[0], "")


def test_no_writable_cache_folder(tmp_path):
    (blocked := tmp_path / "file").touch()
    variables = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "BAYES_ORDINAL_CACHE"), str(blocked / "folder"))
    code = f"{FIT}; import os; assert os.environ['PYTENSOR_FLAGS'] == ''"
    assert float(finish(start(code, PYTENSOR_FLAGS="", **variables))[0]) > 0


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_damaged_cache_on_a_full_disk_in_single_precision(tmp_path):
    expected = bo.Model("y ~ week", trial()).fit(seed=1, progress=False).draws.mean()
    for file in cache_folder().glob("*.code"):
        (tmp_path / file.name).write_bytes(bytes(4096))
    before = set(tmp_path.iterdir())
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n"
    out, errors = finish(start(full + FIT, BAYES_ORDINAL_CACHE=str(tmp_path), PYTENSOR_FLAGS="floatX=float32"))
    assert "Compiling" in errors
    assert float(out) == pytest.approx(expected, abs=0.03)
    assert {file for file in tmp_path.iterdir() if file.suffix != ".lock"} == before


def test_importing_changes_no_environment_variable(tmp_path):
    (blocked := tmp_path / "file").touch()
    code = "import os; old = dict(os.environ); import bayes_ordinal.inference.density.density; print(os.environ == old)"
    assert finish(start(code, HOME=str(blocked / "folder")))[0] == "True"


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_an_interrupt_after_one_chain_gives_no_fit():
    code = """
import contextlib, os, signal
from bayes_ordinal.inference.nuts import sampler
signal.signal(signal.SIGINT, signal.default_int_handler)
seen = []
def watch(done):
    seen.append(done)
    if done > 125_000 and sum(count > 125_000 for count in seen) == 1:
        os.kill(os.getpid(), signal.SIGINT)
sampler.progress_bar, sampler.cores = (lambda *_: contextlib.nullcontext(watch)), lambda: 1
try:
    bo.Model('y ~ age + (1 | patient)', trial()).fit(draws=120_000)
except KeyboardInterrupt:
    print(max(seen))
"""
    assert 125_000 < int(finish(start(START + code))[0]) < 400_000


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
def test_memory_grows_with_rows_plus_groups():
    code = """
fit = bo.Model('y ~ treatment + week + (1 | patient)', trial(30_000, 6, cuts=[0, 1])).fit(seed=1, progress=False)
fit.summary()
peak = open('/proc/self/status').read().split('VmHWM:')[1].split()[0]
print(fit.idata.nbytes, peak)
"""
    stored, kilobytes = map(int, finish(start(START + code))[0].split())
    assert stored < 5e6
    assert kilobytes < 1.2e6


def test_importing_loads_nothing_heavy():
    code = "import bayes_ordinal, sys; print({'numpy', 'pandas', 'pymc', 'numba'} & set(sys.modules))"
    assert finish(start(code))[0] == "set()"
