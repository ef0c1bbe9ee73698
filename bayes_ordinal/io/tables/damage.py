"""One message for a file that its library cannot open."""

from collections.abc import Iterator
from contextlib import contextmanager

from bayes_ordinal.errors import InputError


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """Turn a reader's failure into an `InputError`. On damaged bytes these libraries raise errors of any class."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"It is damaged, protected by a password, or not {kind} ({error}). Export it again."
        ) from error
