"""Compute an expression from some rows, by walking its checked tree."""

import ast
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.formula.codings import CONTRASTS, FACTOR_FUNCTIONS, Contrast, Request, coded, plain_factor
from bayes_ordinal.model.formula.expression import Expression, column_of, function_of
from bayes_ordinal.model.formula.functions import FUNCTIONS, STATEFUL
from bayes_ordinal.model.formula.operators import BINARY, UNARY, compare
from bayes_ordinal.model.formula.values import Block, Call, Factor, Labelled, Memory, is_number, numbers

_CALLABLE = FUNCTIONS | CONTRASTS | FACTOR_FUNCTIONS
_signature = cache(signature)


@contextmanager
def computing(variable: Expression) -> Iterator[None]:
    """Errors name the variable. What is undefined becomes NaN, which the design refuses by its rows."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError as error:
        raise InputError(f"Cannot compute {variable.label} in the formula. {error}") from None


def _is_logical(node: ast.AST) -> bool:
    if isinstance(node, ast.Call) and function_of(node) == "I":
        return any(map(_is_logical, node.args))
    return isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), ast.BitAnd | ast.BitOr | ast.Invert)


def _arithmetic(function: Callable, *values: Any) -> Any:
    """With one spline or polynomial among the values, it applies to each of its columns."""
    blocks = [value for value in values if isinstance(value, Block)]
    if len(blocks) != 1:
        return function(*map(numbers, values))
    return Block(
        blocks[0].suffixes,
        lambda: function(*(value.compute().T if isinstance(value, Block) else numbers(value) for value in values)).T,
    )


class Evaluator:
    """`frame` holds floats, and Categoricals of the `factors`. Those in `numeric` are numbers unless in factor()."""

    def __init__(
        self, frame: pd.DataFrame, factors: Mapping[str, list], numeric: Collection[str], memory: Memory
    ) -> None:
        self.frame, self.factors, self.numeric, self.memory = frame, factors, numeric, memory
        self._found: dict[Expression, Block | Factor] = {}

    def variable(self, variable: Expression) -> Block | Factor:
        if variable not in self._found:
            with computing(variable):
                self._found[variable] = self._variable(variable)
        return self._found[variable]

    def is_one_number(self, variable: Expression) -> bool:
        found = self.variable(variable)
        return isinstance(found, Block) and found.suffixes == [""]

    def _variable(self, variable: Expression) -> Block | Factor:
        value, tree = self.value(variable.tree), variable.tree
        if isinstance(value, Block):
            return value
        if isinstance(value, Labelled) and variable.column is not None and variable.column not in self.numeric:
            return plain_factor(value)
        if is_number(value):
            return Block([""], lambda: np.broadcast_to(numbers(value), len(self.frame))[:, None])
        if isinstance(value, Labelled):
            value = Request(value, Contrast(), None)
        elif not isinstance(value, Request) or function_of(tree) not in FACTOR_FUNCTIONS:
            raise InputError("A term must give a number or a level for each row, and factor() must stand alone.")
        elif isinstance(tree, ast.Call) and any(map(_is_logical, tree.args[:1])) and np.ndim(value.values):
            value = replace(value, values=Labelled(np.nan_to_num(value.values, nan=-1).astype(int), [False, True]))
        return coded(Call(variable.text, self.memory, len(self.frame)), value)

    def value(self, node: ast.AST) -> Any:
        match node:
            case ast.Name(id="np.pi"):
                return np.pi
            case ast.Name(id=name) if name in CONTRASTS:
                return self.value(ast.Call(node, [], []))
            case ast.Name():
                return self._column(str(column_of(node)))
            case ast.Constant():
                return node.value
            case ast.List() | ast.Tuple():
                return [self.value(item) for item in node.elts]
            case ast.UnaryOp():
                return _arithmetic(UNARY[type(node.op)], self.value(node.operand))
            case ast.BinOp():
                return _arithmetic(BINARY[type(node.op)], self.value(node.left), self.value(node.right))
            case ast.Compare():
                return compare(node.ops[0], self.value(node.left), self.value(node.comparators[0]), self.memory)
            case ast.Call():
                return self._call(node)
        raise AssertionError(f"{node} passed the check")

    def _column(self, name: str) -> Any:
        if name in self.factors:
            return Labelled(self.frame[name].array.codes, self.factors[name], name)
        return self.frame[name].to_numpy()

    def _call(self, node: ast.Call) -> Any:
        name = str(function_of(node))
        function = _CALLABLE[name]
        call = Call(
            ast.unparse(node) if name in STATEFUL or name in FACTOR_FUNCTIONS else name, self.memory, len(self.frame)
        )
        arguments = [call, *map(self.value, node.args)]
        options = {str(word.arg).replace(".", "_"): self.value(word.value) for word in node.keywords}
        try:
            _signature(function).bind(*arguments, **options)
        except TypeError:
            wanted = [key.replace("Boundary_", "Boundary.") for key in _signature(function).parameters][1:]
            raise InputError(f"Its arguments do not fit {name}({', '.join(wanted)}).") from None
        return function(*arguments, **options)
