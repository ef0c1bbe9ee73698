"""A formula's terms, and the functions that they may call.

formulaic evaluates a term as Python. Formulas also come from files, so only arithmetic and the functions
listed here get that far. That also lets a saved fit rebuild its model anywhere.
"""

import ast
import re
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import formulaic
import numpy as np
from formulaic.errors import FormulaicError
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_transform

from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.spec import limits
from bayes_ordinal.spec.formula import outline

_NUMPY = (
    "abs ceil clip cos exp expm1 floor log log10 log1p log2 maximum minimum power round sign sin sqrt square tanh where"
)
_CONTRASTS = "diff helmert poly sum treatment"


@stateful_transform
def _natural_spline(x: Any, *args: Any, _state: Any = None, **options: Any) -> Any:
    # Unconstrained, the basis adds up to a constant, which the thresholds already hold.
    return TRANSFORMS["cr"](x, *args, _state=_state, **{"constraints": "center"} | options)


FUNCTIONS = {name: getattr(np, name) for name in _NUMPY.split()} | {"cr": _natural_spline, "ns": _natural_spline}
FACTOR_FUNCTIONS = ("C", "factor")
_PLAIN = {*FUNCTIONS, *FACTOR_FUNCTIONS, "I", "bs", "center", "poly", "scale"}
_DOTTED = {f"np.{name}" for name in [*_NUMPY.split(), "pi"]} | {f"contr.{name}" for name in _CONTRASTS.split()}
_SYNTAX = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant, ast.List, ast.Tuple, ast.keyword)
_SIGNS = (ast.operator, ast.unaryop, ast.cmpop, ast.expr_context)


class Uses(NamedTuple):
    """The columns that terms read: under their own name, as `factor(column)`, and inside other expressions."""

    bare: tuple[str, ...] = ()
    as_factor: tuple[str, ...] = ()
    computed: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.bare + self.as_factor + self.computed))


def _names(node: ast.AST, expression: str) -> list[str]:
    """The names that an expression reads. Anything off the lists is refused."""
    inside = partial(_names, expression=expression)
    if isinstance(node, ast.Name):
        return [node.id]
    if isinstance(node, ast.Attribute) and ast.unparse(node) in _DOTTED:
        return []
    if isinstance(node, ast.Call) and ast.unparse(node.func) in _PLAIN | _DOTTED:
        sizes = [word.value for word in node.keywords if word.arg in ("df", "degree")]
        for size in sizes + (node.args[1:2] if ast.unparse(node.func) in ("bs", "cr", "ns", "poly") else []):
            if not (isinstance(size, ast.Constant) and isinstance(size.value, int)):
                raise InputError(f"In {expression!r}, give the degree or df as a whole number.")
            limits.at_most(size.value, 50, f"columns in {expression!r}", "Lower its degree or df.")
        return [name for child in [*node.args, *node.keywords] for name in inside(child)]
    if isinstance(node, ast.BitXor):
        raise InputError(f"In {expression!r}, write a power with ** in place of ^, as in I(age**2).")
    if isinstance(node, _SYNTAX + _SIGNS) and not _swells(node):
        return [name for child in ast.iter_child_nodes(node) for name in inside(child)]
    raise InputError(
        f"The formula cannot use {ast.unparse(node)!r} in {expression!r}. Compute it as a column of the data, or use "
        f"arithmetic and these functions: {', '.join(sorted(_PLAIN))}. An offset() stands as a term of its own."
    )


def _swells(node: ast.AST) -> bool:
    """Whether Python would do this arithmetic on unbounded objects, as in 9**9**9 or [0] * 10**10."""
    if not isinstance(node, ast.BinOp):
        return False
    sides = (node.left, node.right)
    if any(
        isinstance(side, ast.List | ast.Tuple) or isinstance(getattr(side, "value", 0), str | bytes) for side in sides
    ):
        return True
    constant = not any(isinstance(part, ast.Name) for part in ast.walk(node))
    small = all(isinstance(side, ast.Constant) and abs(side.value) <= 100 for side in sides)  # type: ignore[arg-type]
    return isinstance(node.op, ast.Pow | ast.LShift) and constant and not small


def uses(terms: Iterable[Any]) -> Uses:
    bare, as_factor, computed = [], [], []
    for factor in (factor for term in terms for factor in term.factors):
        if factor.eval_method.value == "lookup":
            bare.append(factor.expr)
        elif factor.eval_method.value == "python":
            quoted = {f"_quoted{index}": name for index, name in enumerate(re.findall("`([^`]*)`", factor.expr))}
            aliases = iter(quoted)
            tree = ast.parse(re.sub("`[^`]*`", lambda _: next(aliases), factor.expr), mode="eval").body  # noqa: B023
            names = [quoted.get(name, name) for name in _names(tree, factor.expr)]
            match tree:
                case ast.Call(func=ast.Name(id="C" | "factor"), args=[ast.Name(), *_]):
                    as_factor.append(names[0])
                    computed += names[1:]
                case _:
                    computed += names
    return Uses(tuple(bare), tuple(as_factor), tuple(computed))


@lru_cache(64)
def read_terms(text: str) -> list[Any]:
    """formulaic's terms for the right side of a formula, the intercept among them unless it was removed."""
    # Outside I(), a power crosses terms, so age^2 would silently be age.
    if power := re.search(r"([\w.]++(?:\(_*\))?)\s*(?:\^|\*\*)\s*(\d+)", outline(text)):
        base = text[slice(*power.span(1))]
        raise InputError(f"In a formula, {text[slice(*power.span())]} is only {base}. Write I({base}**{power[2]}).")
    if re.search(r"(?<![\w.])\.(?![\w.])", outline(text)):
        raise InputError("A formula cannot use '.' for all other columns. Name each predictor.")
    try:
        terms = formulaic.Formula(text)
    except (FormulaicError, SyntaxError, ValueError) as error:
        raise InputError(
            f"Cannot read {text!r} in the formula: {str(error).splitlines()[0]} "
            "Put a column name with spaces or signs in backticks, as in `pain score`."
        ) from error
    if not isinstance(terms, formulaic.SimpleFormula):
        raise InputError(
            f"In {listing([text])}, put each group term in brackets and join it with +, as in + (1 | patient)."
        )
    limits.at_most(len(terms), limits.COLUMNS, "terms in the formula", "Use fewer interactions.")
    return list(terms)


INTERCEPT = read_terms("1")[0]
