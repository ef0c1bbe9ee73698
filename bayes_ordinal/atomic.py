"""Write a file whole or not at all."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from bayes_ordinal.errors import InputError

_IN_USE = "It is open in another program, such as Excel, or it is protected. Close it, or choose another name."


def _is_held(file: Path) -> bool:
    """On Windows, a program that has a file open can deny it to all others, which `os.access` does not see."""
    try:
        os.close(os.open(file, os.O_WRONLY))
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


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
    elif _is_held(file):
        problem = _IN_USE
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
        # Only the replacing names a second file.
        held = isinstance(error, PermissionError) and error.filename2 is not None
        problem = _IN_USE if held else f"{error.strerror}."
        raise InputError(f"Cannot write {os.fspath(path)!r}. {problem}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
