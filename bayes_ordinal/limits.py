"""The sizes past which input is refused at once, instead of running out of time or memory."""

from bayes_ordinal.errors import InputError

ROWS = 5_000_000
CATEGORIES = 101
FACTOR_LEVELS = 200
COLUMNS = 500
DEGREE = 50
INTERACTION = 10
# Terms that an interaction of factors stands in for. formulaic takes cubic time over them.
MISSING_MARGINS = 63
GROUP_TERMS = 20
FORMULA_LENGTH = 50_000
# Names, numbers and signs in one call, and how deep its operations nest.
EXPRESSION_TOKENS = 1000
EXPRESSION_DEPTH = 150
# Centrings and splines inside one another, each of which is known by its whole text.
NESTED_FITS = 10
# Each escaped quote may start a search for a closing one.
BACKSLASHES = 200
# Names, numbers and signs in all calls, and the products that multiplying terms out may form.
FORMULA_TOKENS = 10_000
TERM_PRODUCTS = 20_000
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
