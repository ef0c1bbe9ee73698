"""Terms become the columns of a matrix, in the same way for the fitted data and for new data."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.transforms import C

from bayes_ordinal.errors import InputError
from bayes_ordinal.spec import limits
from bayes_ordinal.spec.levels import as_factor, rows_of
from bayes_ordinal.spec.terms import FACTOR_FUNCTIONS, FUNCTIONS, INTERCEPT, uses


@dataclass(frozen=True)
class Columns:
    """For each column its name, its term, and the data's columns that it reads; and formulaic's memory of them."""

    names: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    variables: tuple[frozenset[str], ...] = ()
    recipe: Any = None

    def matrix(self, frame: pd.DataFrame, factors: Mapping[str, list]) -> np.ndarray:
        """Rows by columns, with the centring, knots and levels of the fitted data."""
        if self.recipe is None:
            return np.ones((len(frame), len(self.names)))
        return self._values(_evaluate(self.recipe, frame, factors), frame)

    def _values(self, matrix: Any, frame: pd.DataFrame) -> np.ndarray:
        values = np.asarray(matrix, float)[:, matrix.shape[1] - len(self.names) :]
        for name, column in zip(self.names, values.T, strict=True):
            if not np.isfinite(column).all():
                where = rows_of(frame.iloc[:, 0], ~np.isfinite(column))
                raise InputError(
                    f"The term {name!r} is infinite or undefined in {where}. Change the term or those rows."
                )
        return np.asfortranarray(values)


def _evaluate(recipe: Any, frame: pd.DataFrame, factors: Mapping[str, list]) -> Any:
    def factor(values: Any, *args: Any, **options: Any) -> Any:
        values = pd.Series(values)
        levels = factors.get(str(values.name), [])
        if not values.isin(levels).all():
            levels = as_factor(values).categories.tolist()
            limits.at_most(len(levels), limits.FACTOR_LEVELS, "levels in a factor() term", "Group its values.")
            return C(values, *args, **options)
        return C(values, *args, **{"levels": levels} | options)

    context = FUNCTIONS | dict.fromkeys(FACTOR_FUNCTIONS, factor)
    context = {name: function for name, function in context.items() if name not in frame.columns}
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # formulaic would turn a level that it has not seen into the reference.
        warnings.simplefilter("error", DataMismatchWarning)
        try:
            return recipe.get_model_matrix(frame.reset_index(drop=True), context=context)
        except (FormulaicError, DataMismatchWarning, TypeError, ValueError, np.linalg.LinAlgError) as error:
            if isinstance(error.__cause__, InputError):
                raise error.__cause__ from None
            if "extend beyond" in str(error):
                raise InputError(
                    "A bs() spline is known only within the fitted range, which these values leave. Stay within it, "
                    "for a contrast with values=(from, to), or use ns(), which extends in a straight line."
                ) from error
            raise InputError(
                f"Cannot compute the formula's terms from these rows. {error} Functions need numeric columns."
            ) from error


def encode(terms: list, frame: pd.DataFrame, factors: Mapping[str, list]) -> tuple[Columns, np.ndarray]:
    """The columns of some terms, with an intercept if it is among them, and their values in the frame."""
    if all(term == INTERCEPT for term in terms):
        count = len(terms[:1])
        return Columns(("Intercept",) * count, ("1",) * count, (frozenset(),) * count), np.ones((len(frame), count))
    _refuse_size(
        sum(math.prod(len(factors.get(name, "..")) - 1 for name in uses([t]).columns) for t in terms), len(frame)
    )
    matrix = _evaluate(
        formulaic.ModelSpec(formulaic.Formula(terms), na_action="ignore", output="numpy"), frame, factors
    )
    _refuse_size(matrix.shape[1], len(frame))
    recipe = matrix.model_spec
    owners = [term for term, places in recipe.term_indices.items() for _ in places]
    columns = Columns(
        tuple(name.replace("[T.", "[") for name in recipe.column_names),
        tuple(map(str, owners)),
        tuple(frozenset(uses([term]).columns) for term in owners),
        recipe,
    )
    return columns, columns._values(matrix, frame)


def encode_without_intercept(
    terms: list, frame: pd.DataFrame, factors: Mapping[str, list]
) -> tuple[Columns, np.ndarray]:
    """Factors are coded as if there were an intercept, whatever the formula says: the thresholds play its part."""
    columns, values = encode([INTERCEPT, *dict.fromkeys(term for term in terms if term != INTERCEPT)], frame, factors)
    return Columns(columns.names[1:], columns.terms[1:], columns.variables[1:], columns.recipe), values[:, 1:]


def _refuse_size(columns: int, rows: int) -> None:
    mend = "Use fewer interactions or factor levels."
    limits.at_most(columns, limits.COLUMNS, "columns in the design matrix", mend)
    limits.at_most(columns * rows, limits.MATRIX_CELLS, "values in the design matrix", mend)
