"""Terms become the columns of a matrix, in the same way for the fitted data and for new data."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

import formulaic
import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.data.levels import rows_of
from bayes_ordinal.errors import InputError
from bayes_ordinal.model.formula.codings import AFTER_BASELINE, TREATMENT
from bayes_ordinal.model.formula.evaluate import Evaluator, computing
from bayes_ordinal.model.formula.expression import Expression, function_of
from bayes_ordinal.model.formula.terms import INTERCEPT, FormulaTerm, variables_of
from bayes_ordinal.model.formula.values import Block, Factor

# Past this, a column's square overflows on its way to a standard deviation.
_LARGEST = 1e150


class Part(NamedTuple):
    """A variable in a product. A factor is `reduced` where other columns hold what it leaves out."""

    variable: Expression
    reduced: bool

    def block(self, evaluator: Evaluator) -> Block:
        found = evaluator.variable(self.variable)
        if isinstance(found, Block):
            return found
        return found.reduced if self.reduced else found.full

    def has_reference(self, evaluator: Evaluator) -> bool:
        found = evaluator.variable(self.variable)
        return not (self.reduced and isinstance(found, Factor) and found.kind != TREATMENT)


@dataclass(frozen=True)
class Columns:
    """For each column its name, its term, and the data's columns that it reads; and the products that make them.

    `has_reference` is False where a coding such as contr.sum makes a coefficient no comparison with a reference level.
    """

    names: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    variables: tuple[frozenset[str], ...] = ()
    has_reference: tuple[bool, ...] = ()
    products: tuple[tuple[Part, ...], ...] = ()
    recoded: frozenset[str] = frozenset()  # the data's columns that have such a coding

    def matrix(self, evaluator: Evaluator) -> np.ndarray:
        """Rows by columns, with the centring, knots and levels of the fitted data."""
        rows = len(evaluator.frame)
        _refuse_size(len(self.names), rows)
        values, start = np.empty((len(self.names), rows)), 0
        for parts in self.products:
            columns = np.ones((1, rows))
            for part in parts:
                with computing(part.variable):
                    own = part.block(evaluator).compute().T
                    columns = own if part is parts[0] else (own[:, None] * columns).reshape(-1, rows)
            values[start : start + len(columns)] = columns
            start += len(columns)
        for name, column in zip(self.names, values, strict=True):
            if not (fine := abs(column) < _LARGEST).all():
                where = rows_of(pd.Series(index=evaluator.frame.index, dtype=float), ~fine)
                raise InputError(
                    f"The term {name!r} is huge, infinite or undefined in {where}. Change the term or those rows."
                )
        return values.T


def _refuse_size(columns: int, rows: int) -> None:
    mend = "Use fewer interactions or factor levels."
    limits.at_most(columns, limits.COLUMNS, "columns in the design matrix", mend)
    limits.at_most(columns * rows, limits.MATRIX_CELLS, "values in the design matrix", mend)


def _count(terms: list[FormulaTerm], evaluator: Evaluator) -> None:
    """Refuse too many columns before any is made. A term spans each subset of its factors, once in a model."""
    rows, spanned, total = len(evaluator.frame), {frozenset[Expression]()}, 0
    _refuse_size(sum(term != INTERCEPT for term in terms), rows)
    for term in terms:
        widths = {v: len(Part(v, True).block(evaluator).suffixes) for v in term.variables}
        factors = [v for v in term.variables if isinstance(evaluator.variable(v), Factor)]
        before = len(spanned)
        for count in range(len(factors) + 1):
            for left_out in combinations(factors, count):
                if (kept := frozenset(term.variables).difference(left_out)) not in spanned:
                    spanned.add(kept)
                    total += math.prod(widths[v] for v in kept)
        _refuse_size(total, 0)
        what = f"lower-order terms of {term} that the formula lacks"
        lacking = len(spanned) - before - 1
        limits.at_most(lacking, limits.MISSING_MARGINS, what, "Join its factors with * in place of :.")
    _refuse_size(total, rows)


@lru_cache(64)
def _full_rank(terms: tuple[tuple[int, ...], ...], is_factor: tuple[bool, ...]) -> list:
    """formulaic's choice of products that span the terms once: by term, product and part, [variable, reduced]."""
    ordered = [":".join(f"v{place}" for place in term) or "1" for term in terms]
    frame = pd.DataFrame({f"v{i}": pd.Categorical([0, 1]) if its else [0.0, 1.0] for i, its in enumerate(is_factor)})
    recipe = formulaic.ModelSpec(formulaic.Formula(ordered, _ordering="none"), na_action="ignore", output="numpy")
    return [
        [[[int(part.factor.expr[1:]), part.reduced] for part in scoped.factors] for scoped in found.scoped_terms]
        for found in recipe.get_model_matrix(frame, context={}).model_spec.structure
    ]


def _products(terms: list[FormulaTerm], evaluator: Evaluator) -> dict[FormulaTerm, list[tuple[Part, ...]]]:
    variables = variables_of(terms)
    # The visits' own term spans after_baseline(visit), so a factor that multiplies it is set against its reference.
    margins = [FormulaTerm((v,)) for v in variables if function_of(v.tree) == AFTER_BASELINE]
    for term in terms:
        for margin in margins:
            rest = FormulaTerm(tuple(v for v in term.variables if v not in margin.variables))
            if rest not in (term, INTERCEPT) and rest in terms:
                raise InputError(
                    f"{term} is for a model with no effect at baseline, but the term {rest} gives it one. Leave that "
                    f"out, as in y ~ {margin.variables[0].factor_column} + {term}."
                )
    spanning = sorted(dict.fromkeys(terms + margins), key=lambda term: len(term.variables))
    places = {variable: place for place, variable in enumerate(variables)}
    shape = tuple(tuple(places[v] for v in term.variables) for term in spanning)
    is_factor = tuple(isinstance(evaluator.variable(v), Factor) for v in variables)
    found = evaluator.memory.recall("products", " + ".join(map(str, terms)), lambda: _full_rank(shape, is_factor))
    return {
        term: [tuple(Part(variables[place], reduced) for place, reduced in parts) for parts in products]
        for term, products in zip(spanning, found, strict=True)
        if term in terms
    }


def encode(terms: list[FormulaTerm], evaluator: Evaluator, intercept: bool = True) -> Columns:
    """The columns of some terms. An intercept among them decides the coding, and is a column if `intercept`."""
    _count(terms, evaluator)
    by_term = _products(terms, evaluator) if variables_of(terms) else {term: [()] for term in terms}
    names, owners, has_reference, products = [], [], [], []
    for term, its_products in by_term.items():
        for parts in its_products if intercept or term != INTERCEPT else []:
            labels = [[part.variable.label + end for end in part.block(evaluator).suffixes] for part in parts]
            # The first variable runs fastest, as in R.
            found = [":".join(reversed(chosen)) or "Intercept" for chosen in product(*reversed(labels))]
            names += found
            owners += [term] * len(found)
            has_reference += [all(part.has_reference(evaluator) for part in parts)] * len(found)
            products.append(parts)
    variables = tuple(frozenset(name for v in term.variables for name in v.columns) for term in owners)
    recoded = [part.variable for parts in products for part in parts if not part.has_reference(evaluator)]
    return Columns(
        tuple(names), tuple(map(str, owners)), variables, tuple(has_reference), tuple(products),
        frozenset(name for variable in recoded for name in variable.columns),
    )  # fmt: skip


def encode_without_intercept(terms: list[FormulaTerm], evaluator: Evaluator) -> Columns:
    """Factors are coded as if there were an intercept, whatever the formula says: the thresholds play its part."""
    return encode(list(dict.fromkeys([INTERCEPT, *terms])), evaluator, intercept=False)
