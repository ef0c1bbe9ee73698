"""The sizes past which input is refused at once, instead of running out of time or memory."""

from bayes_ordinal.errors import InputError

ROWS = 5_000_000
CATEGORIES = 101
FACTOR_LEVELS = 200
COLUMNS = 500
MATRIX_CELLS = 50_000_000
EFFECTS_PER_GROUP = 8
# Past this many values, a numeric time is continuous unless most subjects share them.
VISITS = 30
PLANNED_VISITS = 5000
DRAWS = 1_000_000
CHAINS = 256
# Effects that are not integrated out. Their cost grows with the square; past this, fit() samples the textbook model.
SAMPLED_EFFECTS = 1500
SAMPLED_VALUES = 200_000_000


def at_most(size: int, limit: int, what: str, mend: str) -> None:
    if size > limit:
        raise InputError(f"There are {size:,} {what}; the limit is {limit:,}. {mend}")
