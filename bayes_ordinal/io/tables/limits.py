"""The largest table that is read."""

from bayes_ordinal.errors import InputError
from bayes_ordinal.limits import ROWS

MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000
MAX_BYTES = 500_000_000
# Titles, the header and footnotes are rows of a file, but not of its table.
MARGIN = 100


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
    for size, limit, unit in (
        (rows, ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if size > limit:
            raise InputError(f"It has more than {limit:,} {unit}. Save only the rows and columns that the model needs.")


def check_bytes(size: int) -> None:
    """Refuse a file that is too large, as it is or once unpacked."""
    if size > MAX_BYTES:
        raise InputError(
            f"It holds {size / 1e6:,.0f} MB of data, and the limit is {MAX_BYTES / 1e6:,.0f} MB. "
            "Save only the rows and columns that the model needs."
        )
