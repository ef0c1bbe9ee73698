"""The files that compiled code depends on. Numba alone would miss an edit to a function that a kernel calls."""

import hashlib
import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# Parsing the files would take longer than a small fit. A test holds this to what Python's parser finds.
_IMPORT = re.compile(rb"from bayes_ordinal([\w.]*) import (\([^)]*\)|.*)")


@cache
def imported_by(file: Path) -> set[Path]:
    """The package's files that this one imports from, at its top or within a function."""
    found: set[Path] = set()
    for module, names in _IMPORT.findall(file.read_bytes()):
        path = PACKAGE.joinpath(*module.decode().split("."))
        if path.is_dir():
            submodules = [path / f"{name.decode()}.py" for name in re.findall(rb"\w+", names)]
            found.update(filter(Path.is_file, [path / "__init__.py", *submodules]))
        else:
            found.add(path.with_suffix(".py"))
    return found


def source_files(*patterns: str, apart_from: tuple[str, ...] = ()) -> list[Path]:
    """The files that match and all that they import, however indirectly, but not by way of the paths `apart_from`."""
    matches = [list(PACKAGE.glob(pattern)) for pattern in patterns]
    assert all(matches), "a hashed file has moved"
    skipped = {PACKAGE / path for path in apart_from}
    waiting = [file for files in matches for file in files]
    found = set(waiting)
    while waiting:
        new = {file for file in imported_by(waiting.pop()) - found if not _within(file, skipped)}
        found |= new
        waiting += new
    return sorted(found)


def _within(file: Path, paths: set[Path]) -> bool:
    return file in paths or not paths.isdisjoint(file.parents)


@cache
def source_hash(*patterns: str, apart_from: tuple[str, ...] = ()) -> str:
    """A hash of the `source_files`."""
    files = source_files(*patterns, apart_from=apart_from)
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
