"""PyTensor as our models need it, whatever the user's settings and disk. It is all put back afterwards."""

import atexit
import os
import secrets
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

from bayes_ordinal.compute.cache import cache_folder
from bayes_ordinal.compute.compile.jit import in_our_cache, replaced

_importing = Lock()


def _takes_files(folder: Path) -> bool:
    # On Windows, `tempfile` would try new names without end in a folder that is denied.
    probe = folder / f"bayes_ordinal-{secrets.token_hex(8)}.probe"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError:
        return False
    return True


def _default_folder() -> Path:
    if sys.platform == "win32" and "LOCALAPPDATA" in os.environ:
        return Path(os.environ["LOCALAPPDATA"], "PyTensor")
    return Path(os.path.expanduser("~/.pytensor"))


def _spare_folder() -> Path:
    if _takes_files(folder := cache_folder() / "pytensor"):
        return folder
    folder = Path(tempfile.mkdtemp(prefix="bayes_ordinal-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def import_pytensor() -> Any:
    """Call this before PyMC is imported: PyTensor fails on import where it cannot make its own folder."""
    with _importing:
        flags = os.environ.get("PYTENSOR_FLAGS")
        if "pytensor" in sys.modules or "compiledir=" in (flags or "") or _takes_files(_default_folder()):
            return import_module("pytensor")
        # It takes the folder from nowhere else, and reads the variable only once.
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={shlex.quote(str(_spare_folder()))},{flags or ''}"
        try:
            return import_module("pytensor")
        finally:
            if flags is None:
                del os.environ["PYTENSOR_FLAGS"]
            else:
                os.environ["PYTENSOR_FLAGS"] = flags


@contextmanager
def our_pytensor() -> Iterator[None]:
    """Within this, graphs are in double precision, and their code is cached in our checked entries."""
    pytensor = import_pytensor()
    with (
        in_our_cache(f"pytensor {pytensor.__version__}"),
        pytensor.config.change_flags(floatX="float64", warn_float64="ignore"),
        # It would leave each function's source in a temporary file, for debuggers, and fail on a full disk.
        replaced(import_module("pytensor.link.utils"), "write_generated_src", lambda source: "<string>"),
    ):
        yield
