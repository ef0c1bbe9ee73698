"""Compiled code on disk. An entry that is damaged, foreign or out of reach is a miss, and never an error."""

import hashlib
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import platformdirs

# In seconds. Files go by their last use and not by version, or two installations would evict each other.
_KEPT_UNUSED = 30 * 24 * 3600
# In seconds: longer than a compilation takes, so a process that still holds its lock has probably been stopped.
_LONGEST_WAIT = 120
_SEAL_BYTES = hashlib.sha256().digest_size
# The folder may hold anything else. The last two lines are the names that version 0.1.0 gave.
_FORMER = r"(integrate|draw|density|whitened|copy|_gauss_pairs|_logistic_sides)_[0-9a-f]{24}"
_OUR_FILES = re.compile(
    r"bayes_ordinal-[0-9a-f]{32}\.(code|lock|[0-9a-f]{16}\.part)"
    rf"|{_FORMER}\.lock"
    rf"|(integrate|conditional|native|whitened|condense|logistic_normal)\.{_FORMER}-0\.py3\d+t?\.(nbi|\d+\.nbc)"
)


def cache_folder() -> Path:
    """BAYES_ORDINAL_CACHE or the user's cache. It may be missing or read-only."""
    return Path(os.path.expanduser(os.getenv("BAYES_ORDINAL_CACHE") or platformdirs.user_cache_dir("bayes_ordinal")))


@cache
def _prune(folder: Path) -> None:
    """Once in a process, delete the files of ours that nothing has used for long."""
    for name in filter(_OUR_FILES.fullmatch, os.listdir(folder)):
        with suppress(OSError):
            status = (folder / name).lstat()
            if time.time() - max(status.st_atime, status.st_mtime) > _KEPT_UNUSED:
                (folder / name).unlink()


class Entry:
    """One file: a checksum of the key and the content, and then the content."""

    def __init__(self, key: str) -> None:
        self.digest = hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:32]
        self.file = cache_folder() / f"bayes_ordinal-{self.digest}.code"

    def _seal(self, content: bytes) -> bytes:
        return hashlib.sha256(self.digest.encode() + content).digest()

    def read(self) -> bytes | None:
        try:
            stored = self.file.read_bytes()
        except OSError:
            return None
        seal, content = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
        if seal != self._seal(content):
            return None
        # Many disks do not record reads.
        with suppress(OSError):
            os.utime(self.file)
        return content

    def write(self, content: bytes, permissions: int = 0o666) -> None:
        """Store the content if the disk takes it. A reader sees the whole of the old file or of the new."""
        draft = self.file.with_suffix(f".{secrets.token_hex(8)}.part")
        try:
            with suppress(OSError):
                self.file.parent.mkdir(parents=True, exist_ok=True)
                _prune(self.file.parent)
                with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, permissions)) as stream:
                    stream.write(self._seal(content) + content)
                draft.replace(self.file)
        finally:
            with suppress(OSError):
                draft.unlink()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait for any process that is making this entry. That only saves work, so a lock that fails is skipped."""
        from filelock import FileLock

        with ExitStack() as stack:
            # A timeout is an OSError, and a file system without locks may raise the other.
            with suppress(OSError, NotImplementedError):
                stack.enter_context(FileLock(self.file.with_suffix(".lock"), timeout=_LONGEST_WAIT))
            yield
