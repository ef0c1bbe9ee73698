"""Write a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path

from bayes_ordinal.errors import InputError


def writable(path: str | os.PathLike[str]) -> Path:
    """The file that a path names, if one can be written there. Ask before long work, so that none is lost."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of the file to write, not a {type(path).__name__}.")
    file = Path(os.path.realpath(os.path.expanduser(path)))
    if os.path.exists(file) and not os.path.isfile(file):
        problem = "It is a folder or a device. Name a file."
    elif not os.path.isdir(file.parent):
        problem = "Its folder does not exist. Create it first."
    elif not os.access(file.parent, os.W_OK) or (os.path.exists(file) and not os.access(file, os.W_OK)):
        problem = "It is read-only. Choose another place."
    else:
        return file
    raise InputError(f"Cannot write {os.fspath(path)!r}. {problem}")


def write_whole(path: str | os.PathLike[str], *parts: bytes | memoryview) -> None:
    """An earlier file stays as it is until the new one is on the disk, and hands on its permissions."""
    file = writable(path)
    draft = file.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if file.exists():
                shutil.copymode(file, draft)
            stream.writelines(parts)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)!r}. {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)
