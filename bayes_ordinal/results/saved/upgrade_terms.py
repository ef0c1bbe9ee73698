"""Rewrite the formula of a fit of format 1 or 2, so that it says what was really computed.

Those releases ran a term as Python on pandas columns, and took `ns` for `cr`.
"""

import ast
import operator
import re
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import as_factor
from bayes_ordinal.errors import InputError
from bayes_ordinal.model.formula.evaluate import Evaluator
from bayes_ordinal.model.formula.expression import R_SIGNS, call, column_of, function_of, parse_tree, spelt
from bayes_ordinal.model.formula.functions import OF_ONE, OF_TWO
from bayes_ordinal.model.formula.terms import pieces
from bayes_ordinal.model.formula.values import Labelled, is_number

_PYTHON = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}  # fmt: skip
# formulaic's own readings: b %in% a has a's main effect too, and a number scales a term.
_ALGEBRA = {r"([\w.]+)\s*%in%\s*([\w.]+)": r"\3/\2", r"([\d.]+)(?<![~+\s]1)\s*:\s*([\w.]+)": r"I(\2 * \3)"}


def _literal(level: Any) -> ast.Constant:
    return ast.Constant(level if isinstance(level, str | int | float) else str(level))


def _among(node: ast.expr, levels: Any) -> ast.expr:
    return ast.Compare(node, [ast.In()], [ast.List([_literal(level) for level in levels])])


def _name(node: ast.AST) -> str:
    return (function_of(node) or "").removeprefix("np.")


class Rewriter(ast.NodeTransformer):
    """`evaluator` has the rows that were fitted. `notes` tell of each term that changed."""

    def __init__(self, evaluator: Evaluator, formulas: str) -> None:
        self.evaluator = evaluator
        self.bare = {piece.strip("`") for is_variable, piece in pieces(formulas) if is_variable}
        self.notes: list[str] = []

    def formula(self, text: str) -> str:
        done = ""
        for is_variable, piece in pieces(text):
            if is_variable and piece.startswith("offset(") and done.rstrip().endswith("-"):
                self.notes.append(f"An earlier release ignored - {piece}, so the fit's formula now leaves it out.")
                done = done.rstrip().removesuffix("-").rstrip(" +")
                done += " 1" if done.endswith("~") else ""
            elif is_variable and piece.endswith((")", "}")):
                done += self._variable(piece)
            else:
                done += piece
        for pattern, new in _ALGEBRA.items():
            done = re.sub(rf"(?<=[~+])(\s*){pattern}(?=\s*(?:[-+]|$))", partial(self._summand, new), done)
        return done

    def _summand(self, template: str, match: re.Match) -> str:
        return match[1] + self._noted(match[0].strip(), match.expand(template))

    def _noted(self, old: str, new: str) -> str:
        self.notes.append(f"The fit's term {old} is now written {new}, which is what an earlier release computed.")
        return new

    def _variable(self, piece: str) -> str:
        text = piece[1:-1] if piece.startswith("{") else piece
        tree = self.visit(parse_tree(text, {}))
        if isinstance(tree, ast.Call) and _name(tree) in ("C", "factor") and tree.args:
            tree = self._factor(tree)
        elif isinstance(tree, ast.Call) and _name(tree) == "I" and tree.args:
            tree = self._text(tree)
        if ast.unparse(tree) == ast.unparse(parse_tree(text)):
            return piece
        return self._noted(piece, f"{{{ast.unparse(tree)}}}" if piece.startswith("{") else ast.unparse(tree))

    def _value(self, node: ast.expr) -> Any:
        """None for a column that only a removed term names, or what today's rules refuse."""
        try:
            with np.errstate(all="ignore"):
                return self.evaluator.value(node)
        except (InputError, KeyError):
            return None

    def _was_boolean(self, node: ast.AST) -> bool:
        match node:
            case ast.Compare() | ast.Constant(value=bool()) | ast.UnaryOp(op=ast.Invert()):
                return True
            case ast.Name():
                return all(isinstance(level, bool) for level in self.evaluator.factors.get(str(column_of(node)), [0]))
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr() | ast.Mult()):
                return self._was_boolean(node.left) and self._was_boolean(node.right)
            case ast.Call() if _name(node) in ("I", "abs", "maximum", "minimum", "nan_to_num", "where"):
                return all(map(self._was_boolean, node.args[1:] if _name(node) == "where" else node.args))
        return False

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(spelt(node.id)) if node.id in R_SIGNS else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add) and self._was_boolean(node.left) and self._was_boolean(node.right):
            node.op = ast.BitOr()
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub) and self._was_boolean(node.operand):
            node.op = ast.Invert()
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        """Text was compared by its exact spelling, and an undefined number as unequal to all."""
        self.generic_visit(node)
        left, right = (
            call("I", side) if isinstance(getattr(side, "op", None), ast.BitOr) else side
            for side in (node.left, node.comparators[0])
        )
        node = ast.Compare(left, node.ops, [right])
        a, b, today, test = self._value(left), self._value(right), self._value(node), _PYTHON[type(node.ops[0])]
        if is_number(a) and is_number(b):
            if today is None or not np.isnan(today).any():
                return node
            if isinstance(node.ops[0], ast.NotEq):
                return ast.UnaryOp(ast.Invert(), call("np.nan_to_num", ast.Compare(left, [ast.Eq()], [right])))
            return call("np.nan_to_num", node)
        if isinstance(a, Labelled) and isinstance(b, Labelled):
            cases: list[ast.expr] = [
                ast.BinOp(_among(left, [x]), ast.BitAnd(), _among(right, [y for y in b.levels if test(x, y)]))
                for x in a.levels
            ]
            spelt_out = reduce(lambda one, other: ast.BinOp(one, ast.BitOr(), other), cases)
        elif isinstance(a, Labelled):
            levels = pd.Series(a.levels)
            spelt_out = _among(left, levels[test(levels, b)].tolist())
        elif isinstance(b, Labelled):
            levels = pd.Series(b.levels)
            spelt_out = _among(right, levels[test(a, levels)].tolist())
        else:
            return node
        return node if today is not None and np.array_equal(today, self._value(spelt_out)) else spelt_out

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name, options = _name(node), {word.arg: word for word in node.keywords}
        if name in (*OF_ONE, *OF_TWO):
            # NumPy took a further argument as the place for its result.
            node = ast.Call(node.func, node.args[: 1 + (name in OF_TWO)], [])
        if name in ("cos", "exp", "expm1", "log1p", "sin", "tanh") and self._was_boolean(node.args[0]):
            # Of booleans, NumPy takes these in half precision.
            yes, no = (ast.Constant(float(getattr(np, name)(np.float16(value)))) for value in (1, 0))
            return call("ifelse", node.args[0], yes, no)
        if name in ("ns", "cr"):
            return ast.Call(ast.Name("cr"), node.args, [word for word in node.keywords if word.arg != "constraints"])
        if name == "bs" and "include_intercept" in options:
            # The thresholds span the intercept, so its column was counted in df and then dropped.
            node.keywords.remove(options["include_intercept"])
            if self._value(options["include_intercept"].value) and "df" in options:
                options["df"].value = ast.Constant(self._value(options["df"].value) - 1)
        return node

    def _text(self, node: ast.Call) -> ast.Call:
        """Text in I() was a factor in alphabetical order, unless the column also stood under its own name."""
        value = self._value(node)
        if not isinstance(value, Labelled) or is_number(value) or value.column in self.bare:
            return node
        if (order := sorted(value.levels)) == list(value.levels):
            return node
        return ast.Call(ast.Name("C"), node.args, [ast.keyword("levels", ast.List([*map(_literal, order)]))])

    def _factor(self, node: ast.Call) -> ast.Call:
        """Every coding took a column's levels with the reference first, and computed levels in alphabetical order."""
        value, request = self._value(node.args[0]), self._value(ast.Call(ast.Name("C"), node.args, node.keywords))
        if not isinstance(value, Labelled) or request is None:
            return node
        if request.contrast.kind == "custom":
            node.func = ast.Name("C")
        if request.contrast.base == len(value.levels):
            node.args = [node.args[0], call("contr.treatment", ast.Constant(str(request.contrast.base)))]
            node.keywords = [word for word in node.keywords if word.arg != "contrasts"]
        if value.column is None:
            then, today = sorted(value.levels), list(value.levels)
        else:
            then = today = list(value.levels)
            if request.contrast.kind != "treatment":
                today = as_factor(self.evaluator.memory.rows[value.column]).categories.tolist()
        if request.levels is None and then != today:
            node.keywords.append(ast.keyword("levels", ast.List([_literal(level) for level in then])))
        return node
