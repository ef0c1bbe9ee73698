"""One variable of a formula, such as `age` or `log(dose + 1)`, as a tree.

Formulas also come from files. So the text is parsed once, the tree is held to a closed list of operations, and
`evaluate` walks that very tree. Nothing is ever compiled or run.
"""

import ast
import keyword
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce

from bayes_ordinal import limits
from bayes_ordinal.errors import InputError
from bayes_ordinal.model.formula.codings import CONTRASTS, FACTOR_FUNCTIONS
from bayes_ordinal.model.formula.functions import FUNCTIONS, STATEFUL
from bayes_ordinal.model.formula.operators import BINARY, COMPARISONS, UNARY
from bayes_ordinal.model.formula.parts import BACKTICKED, STRING

TOKEN = re.compile(
    rf"(?P<string>{STRING})|(?P<number>(?:[0-9][0-9_]*+\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?(?![\w.]))"
    rf"|(?P<name>{BACKTICKED}|[\w.]++)|(?P<sign>%in%|\*\*|//|[<>=!]=|[-+*/%^&|~!<>=,()\[\]])|(?P<other>\S)"
)
# Python's words for logic bind as R's signs do: after the comparisons.
R_SIGNS = {"^": "**", "&": "and", "|": "or", "!": "not", "%in%": "in", "TRUE": "True", "FALSE": "False"}
_WORDS = ("True", "False", "None", "and", "or", "not", "in")
CONSTANTS = ("np.pi", *CONTRASTS)
_LONGEST_NUMBER = 40


def spelt(column: str) -> str:
    """A column's name as a formula writes it."""
    is_plain = column.isidentifier() and not keyword.iskeyword(column) and column not in R_SIGNS
    return column if is_plain else f"`{column}`"


def column_of(node: ast.AST) -> str | None:
    """The column that a node names. A name keeps its backticks, so that the tree prints as it is written."""
    return node.id.strip("`") if isinstance(node, ast.Name) and node.id not in CONSTANTS else None


def function_of(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(function), list(arguments), [])


def columns_in(node: ast.AST) -> Iterator[str]:
    if (column := column_of(node)) is not None:
        yield column
    for child in [*node.args, *node.keywords] if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
        yield from columns_in(child)


@dataclass(frozen=True)
class Expression:
    """`text` is the tree as printed, which reads back as the same tree."""

    text: str
    tree: ast.expr = field(compare=False)

    @property
    def column(self) -> str | None:
        """The column, if this is no more than its name."""
        return column_of(self.tree)

    @property
    def label(self) -> str:
        return self.text if self.column is None else self.column

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(columns_in(self.tree))

    @property
    def factor_column(self) -> str | None:
        """The column, if this takes one as a factor, as factor(week) does."""
        if isinstance(self.tree, ast.Call) and function_of(self.tree) in FACTOR_FUNCTIONS and self.tree.args:
            return column_of(self.tree.args[0])
        return None


def _cannot_use(what: str, text: str) -> InputError:
    functions = sorted(name for name in (*FUNCTIONS, *FACTOR_FUNCTIONS) if not name.startswith("np."))
    return InputError(
        f"The formula cannot use {what!r} in {text!r}. Compute it as a column of the data, or use arithmetic and these "
        f"functions: {', '.join(functions)}. An offset() stands as a term of its own, and a column name with spaces "
        "or signs stands in backticks."
    )


def _check_depth(tree: ast.AST) -> None:
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        limits.at_most(depth, limits.EXPRESSION_DEPTH, "operations nested in one term", "Compute it as a column.")
        step = len(node.values) if isinstance(node, ast.BoolOp) else 1
        pending += [(child, depth + step) for child in ast.iter_child_nodes(node)]


class _Spelling(ast.NodeTransformer):
    """Gives names their own spelling back, and logic the signs &, | and ~, by which terms are known."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.names = names

    def visit_Name(self, node: ast.Name) -> ast.AST:
        name = self.names[node.id]
        return ast.Name(spelt(name.strip("`")) if name.startswith("`") else name)

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        return ast.keyword(node.arg and self.names[node.arg], self.visit(node.value))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        sign = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return reduce(lambda left, right: ast.BinOp(left, sign, right), map(self.visit, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        return ast.UnaryOp(ast.Invert() if isinstance(node.op, ast.Not) else node.op, self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        # (a & b) == c would print without its brackets, and read back as a & (b == c).
        left, *others = (
            call("I", side) if isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr) else side
            for side in map(self.visit, [node.left, *node.comparators])
        )
        return ast.Compare(left, node.ops, others)


def parse_tree(text: str, signs: Mapping[str, str] = R_SIGNS) -> ast.expr:
    """Python parses stand-ins for the names, so that any name will do: `class`, `base.score`, or one in backticks."""
    tokens = []
    names: dict[str, str] = {}
    for match in TOKEN.finditer(text):
        token = signs.get(match[0], match[0])
        if match.lastgroup == "other" or (match.lastgroup == "number" and len(token) > _LONGEST_NUMBER):
            raise _cannot_use(token, text)
        if match.lastgroup == "name" and token not in _WORDS:
            stand_in = f"_{len(names)}"
            names[stand_in], token = token, stand_in
        tokens.append(token)
    limits.at_most(len(tokens), limits.EXPRESSION_TOKENS, "names and signs in one term", "Compute it as a column.")
    try:
        tree = ast.parse(" ".join(tokens), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _cannot_use("this syntax", text) from None
    _check_depth(tree)
    return _Spelling(names).visit(tree)


def _check(node: ast.AST, text: str) -> None:
    match node:
        case ast.Call(func=ast.Name(id=name)) if name in FUNCTIONS or name in CONTRASTS or name in FACTOR_FUNCTIONS:
            keys = [word.arg for word in node.keywords]
            if None in keys or len(set(keys)) < len(keys):
                raise _cannot_use(ast.unparse(node), text)
            if name in STATEFUL:
                inside = sum(function_of(part) in STATEFUL for part in ast.walk(node))
                limits.at_most(inside, limits.NESTED_FITS, "centrings and splines in one call", "Make it a column.")
            children = [*node.args, *(word.value for word in node.keywords)]
        case ast.Compare(ops=[_, _, *_]):
            raise InputError(f"In {text!r}, join the comparisons with &, as in (18 < age) & (age < 65).")
        case ast.Compare(left=ast.BinOp() | ast.UnaryOp(), ops=[ast.In() | ast.NotIn()]):
            raise InputError(f"In {text!r}, it is unclear what stands before %in%. Put that in I(), or the test in ().")
        case ast.Compare(ops=[sign]) if type(sign) in COMPARISONS:
            children = [node.left, *node.comparators]
        case ast.BinOp(op=sign) if type(sign) in BINARY:
            children = [node.left, node.right]
        case ast.UnaryOp(op=sign) if type(sign) in UNARY:
            children = [node.operand]
        case ast.List() | ast.Tuple():
            children = node.elts
        case ast.Name() | ast.Constant(value=str() | int() | float() | None):
            children = []
        case _:
            raise _cannot_use(ast.unparse(node), text)
    for child in children:
        _check(child, text)


def read_expression(text: str) -> Expression:
    tree = parse_tree(text)
    _check(tree, text)
    if (column := column_of(tree)) is not None:
        tree = ast.Name(spelt(column))
    return Expression(ast.unparse(tree), tree)
