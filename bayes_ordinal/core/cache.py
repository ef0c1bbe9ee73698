"""Where compiled code is kept, and what makes it stale."""

import atexit
import hashlib
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).parents[1]


def writable(folder: Path) -> bool:
    """Whether the folder exists, or can be made, and takes a file."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


@cache
def cache_folder() -> Path:
    """BAYES_ORDINAL_CACHE or the user's cache; where that is read-only, a folder that ends with the process."""
    folder = Path(os.environ.get("BAYES_ORDINAL_CACHE") or platformdirs.user_cache_dir("bayes_ordinal"))
    if writable(folder):
        return folder
    folder = Path(tempfile.mkdtemp(prefix="bayes_ordinal-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@cache
def source_hash(*patterns: str) -> str:
    """A hash of the package's files that match. Numba alone would miss an edit to a function that a kernel calls."""
    files = sorted(file for pattern in patterns for file in PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
