"""The files that compiled code depends on. Numba alone would miss an edit to a function that a kernel calls."""

import hashlib
import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# Parsing the files would take longer than a small fit. A test holds this to what Python's parser finds.
_IMPORT = re.compile(rb"from (bayes_ordinal|\.)([\w.]*) import (\([^)]*\)|.*)")


def _file_of(module: Path) -> Path:
    return module / "__init__.py" if module.is_dir() else module.with_suffix(".py")


@cache
def imported_by(file: Path) -> set[Path]:
    """The package's files that this one imports from, at its top or within a function."""
    modules = []
    for start, name, members in _IMPORT.findall(file.read_bytes()):
        folder = file.parent if start == b"." else PACKAGE
        modules.append(module := folder.joinpath(*name.decode().split(".")))
        if module.is_dir():
            modules += [module / member.decode() for member in re.findall(rb"\w+", members)]
    return set(filter(Path.is_file, map(_file_of, modules)))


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
