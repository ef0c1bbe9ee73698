"""The disk cache on tiny functions: whatever is wrong with it, the code compiles again and is right."""

import ctypes
import os
import shutil
import subprocess
import sys
import time

import filelock
import numba
import numpy as np
import pytest
from trials import trial

import bayes_ordinal as bo
from bayes_ordinal.compute import cache
from bayes_ordinal.compute.cache import Entry
from bayes_ordinal.compute.compile import jit
from bayes_ordinal.compute.compile.pytensor_settings import our_pytensor
from bayes_ordinal.compute.sources import PACKAGE

DAY = 24 * 3600


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BAYES_ORDINAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(jit, "_loaded", {})
    return tmp_path / "cache"


def by_kernel(factor):
    def times(x):
        return factor * x

    return jit.kernel(times, numba.int64(numba.int64), str(factor))(7)


def by_callback(factor):
    def times(x):
        return factor * x

    compiled = jit.callback(times, numba.int64(numba.int64), f"callback {factor}")
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(compiled.address)(7)


def by_pytensor(factor):
    with our_pytensor():
        import pytensor.tensor as pt

        x = pt.lscalar()
        return (factor * x).eval({x: 7}, mode="NUMBA")


def compiles(route, factor=3):
    """Whether a process that has loaded nothing must compile to get the right value."""
    jit._loaded.clear()
    with numba.core.event.install_recorder("numba:compile") as recorder:
        assert route(factor) == 7 * factor
    return bool(recorder.buffer)


def zeroed(content, other):
    middle = len(content) // 2
    return content[:middle] + bytes(4096) + content[middle + 4096 :]


DAMAGE = {
    "empty": lambda content, other: b"",
    "cut short": lambda content, other: content[:-1],
    "zeroed": zeroed,
    "text": lambda content, other: b"not code",
    "another function's": lambda content, other: other,
}


@pytest.mark.parametrize("route", [by_kernel, by_callback, by_pytensor])
def test_a_damaged_entry_is_compiled_again_and_mended(folder, route):
    assert compiles(route, 5)
    other = max((file.read_bytes() for file in folder.glob("*.code")), key=len)
    shutil.rmtree(folder)
    assert compiles(route)
    for name, damage in DAMAGE.items():
        for file in folder.glob("*.code"):
            file.write_bytes(damage(file.read_bytes(), other))
        assert compiles(route), name
        assert not compiles(route), name


def test_no_change_to_one_byte_is_read(folder):
    entry = Entry("key")
    entry.write(b"content")
    sound = entry.file.read_bytes()
    assert entry.read() == b"content"
    for place in range(len(sound)):
        entry.file.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
        assert entry.read() is None


def test_an_entry_and_a_lock_that_cannot_be_opened(folder):
    assert compiles(by_kernel)
    (file,) = folder.glob("*.code")
    # A folder in a file's place is denied even to root.
    for blocked in (file, file.with_suffix(".lock")):
        blocked.unlink(missing_ok=True)
        blocked.mkdir()
    assert compiles(by_kernel)
    assert not list(folder.glob("*.part"))


def test_a_lock_that_is_never_released(folder, monkeypatch):
    monkeypatch.setattr(cache, "_LONGEST_WAIT", 0.05)
    assert compiles(by_kernel)
    (file,) = folder.glob("*.code")
    with filelock.FileLock(file.with_suffix(".lock")):
        assert not compiles(by_kernel)
        file.unlink()
        assert compiles(by_kernel)
        assert not compiles(by_kernel)


def test_pruning_takes_only_our_own_unused_files(folder):
    used, recent, unused = Entry("used"), Entry("recent, of another version"), Entry("unused")
    for entry in (used, recent, unused):
        entry.write(b"content")
    former = [f"density_{'a' * 24}.lock", f"native.density_{'a' * 24}-0.py312.1.nbc"]
    foreign = [
        "trial.csv",
        "a.code",
        "poetry.lock",
        "mine.f-3.py312.nbi",
        f"{unused.file.name}.bak",
        f"x_{'a' * 24}.lock",
    ]
    for name in former + foreign:
        (folder / name).touch()
    (folder / Entry("a folder").file.name).mkdir()
    for file in folder.iterdir():
        os.utime(file, (time.time() - (20 if file == recent.file else 40) * DAY,) * 2)
    before = set(os.listdir(folder))

    assert used.read() == b"content"
    cache._prune.cache_clear()
    Entry("new").write(b"content")
    assert before - set(os.listdir(folder)) == {unused.file.name, *former}


def test_an_edit_invalidates_the_code_that_depends_on_it_and_no_other(tmp_path):
    copy = tmp_path / "bayes_ordinal"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("*.csv", "__pycache__"))
    (tmp_path / "run.py").write_text(
        "import numba\n"
        "from bayes_ordinal.compute import blocks; from bayes_ordinal.compute.compile import jit\n"
        "def width():\n"
        "    return blocks.WIDTH\n"
        "print(jit.kernel(width, numba.int64(), '')())\n"
    )

    def run_after(name, addition):
        with (copy / name).open("a") as file:
            file.write(addition)
        variables = os.environ | {"BAYES_ORDINAL_CACHE": str(tmp_path / "cache")}
        width = subprocess.check_output([sys.executable, tmp_path / "run.py"], env=variables)
        return int(width), len(list(tmp_path.glob("cache/*.code")))

    assert run_after("compute/blocks.py", "WIDTH = 3\n") == (3, 1)
    assert run_after("compute/threads.py", "# An edit.\n") == (3, 1)
    assert run_after("compute/blocks.py", "WIDTH = 5\n") == (5, 2)
    assert run_after("compute/compile/nutpie_calls.py", "# An edit.\n") == (5, 3)


def test_pytensor_is_put_back_as_the_user_set_it():
    import pytensor
    import pytensor.tensor as pt

    files = numba.core.caching.IndexDataCacheFile
    with pytensor.config.change_flags(floatX="float32"):
        with our_pytensor():
            assert pt.scalar().dtype == np.dtype(float)
        assert pt.scalar().dtype == "float32"
    assert numba.core.caching.IndexDataCacheFile is files


def test_the_textbook_model_is_fitted_in_double_precision_whatever_the_user_set():
    import pytensor

    model = bo.Model("y ~ week", trial())
    with pytensor.config.change_flags(floatX="float32", warn_float64="raise"):
        explicit = model.fit(method="explicit", seed=1, progress=False)
    # The Monte Carlo error of each mean is under 0.01.
    means = [fit.draws.mean(axis=(0, 1)) for fit in (explicit, model.fit(seed=1, progress=False))]
    np.testing.assert_allclose(*means, atol=0.05)
