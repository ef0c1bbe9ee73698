"""The counts and seeds that many public functions take."""

from numbers import Integral
from typing import Any

import numpy as np

from bayes_ordinal.errors import InputError


def whole_number(value: Any, name: str, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name}= takes a whole number of at least {least}, not {value!r}.")
    return int(value)


def settled_seed(seed: int | None) -> int:
    """The user's seed, or a fresh one that the result can record."""
    return int(np.random.default_rng().integers(2**31)) if seed is None else whole_number(seed, "seed", 0)
