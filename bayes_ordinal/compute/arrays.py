"""Records of arrays: dicts and tuples, named or not, nested to any depth."""

from collections.abc import Callable
from typing import Any

import numpy as np


def map_arrays(function: Callable[[np.ndarray], Any], record: Any) -> Any:
    """The record with each array replaced."""
    if isinstance(record, dict):
        return {key: map_arrays(function, part) for key, part in record.items()}
    if isinstance(record, tuple):
        parts = [map_arrays(function, part) for part in record]
        return type(record)(*parts) if hasattr(record, "_fields") else tuple(parts)
    return function(record) if isinstance(record, np.ndarray) else record


def make_read_only(record: Any) -> None:
    if isinstance(record, np.ndarray):
        record.setflags(write=False)
    elif isinstance(record, dict):
        make_read_only(tuple(record.values()))
    elif isinstance(record, tuple):
        for part in record:
            make_read_only(part)
