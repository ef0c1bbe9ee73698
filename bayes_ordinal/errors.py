"""What the package raises and warns, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the mend.

    >>> try:
    ...     bo.Model("pain ~ treatmnt", bo.datasets.load("pain"))
    ... except bo.InputError as error:
    ...     print(str(error)[:51])
    There is no column 'treatmnt'. Did you mean 'treatm
    """


class UnanswerableError(InputError):
    """A sound question that this model cannot answer. A report gives the reason in place of the number."""


class FitWarning(UserWarning):
    """A result that should not be trusted as it stands. The message says what to do.

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", bo.FitWarning)  # stop a script at a doubtful fit
    """


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values, text in quotes, and a count of the rest."""
    items = list(values)
    shown = ", ".join(repr(str(item)) if isinstance(item, str) else str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest as a suggestion."""
    choices = list(known)
    folded = {str(choice).casefold(): choice for choice in choices}
    close = get_close_matches(str(name).casefold(), folded, n=1)
    hint = f" Did you mean {listing([folded[close[0]]])}?" if close else ""
    options = f" Choose from {listing(choices, 20)}." if choices else ""
    return InputError(f"There is no {kind} {listing([name])}.{hint}{options}")
