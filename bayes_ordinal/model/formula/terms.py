"""A formula's terms. formulaic multiplies them out, and sees only stand-ins for the variables."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from bayes_ordinal import limits
from bayes_ordinal.data.uses import Uses
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.model.formula import Bar, one_sided, parse
from bayes_ordinal.model.formula.expression import TOKEN, Expression, read_expression
from bayes_ordinal.model.formula.parts import BACKTICKED, STRING

_NAME = re.compile(rf"{BACKTICKED}|[\w.]++")
_BRACKET = re.compile(rf"{BACKTICKED}|{STRING}|[(){{}}]")
_OPENS = re.compile(r"\s*+\(")


@dataclass(frozen=True, eq=False)
class FormulaTerm:
    """A product of variables, in any order. The intercept has none."""

    variables: tuple[Expression, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FormulaTerm) and set(self.variables) == set(other.variables)

    def __hash__(self) -> int:
        return hash(frozenset(self.variables))

    def __str__(self) -> str:
        return ":".join(v.text if ":" in v.label else v.label for v in self.variables) or "1"


INTERCEPT = FormulaTerm(())


def variables_of(terms: Iterable[FormulaTerm]) -> list[Expression]:
    return list(dict.fromkeys(variable for term in terms for variable in term.variables))


def uses(terms: Iterable[FormulaTerm]) -> Uses:
    bare: list[str] = []
    as_factor: list[str] = []
    computed: list[str] = []
    for variable in variables_of(terms):
        if variable.column is not None:
            bare.append(variable.column)
        elif variable.factor_column is not None:
            as_factor.append(variable.factor_column)
            computed += variable.columns[1:]
        else:
            computed += variable.columns
    return Uses(tuple(bare), tuple(as_factor), tuple(computed))


def _closing(text: str, start: int) -> int:
    """The place after the bracket that closes the first one from `start` on."""
    depth = 0
    for match in _BRACKET.finditer(text, start):
        depth += (match[0] in ("(", "{")) - (match[0] in (")", "}"))
        if depth == 0:
            return match.end()
    raise InputError(f"The brackets in {text!r} do not match.")


def pieces(text: str) -> Iterator[tuple[bool, str]]:
    """The text in order, cut into variables (True) and the signs and numbers between them (False)."""
    start = 0
    while start < len(text):
        name = _NAME.match(text, start)
        is_variable = text[start] == "{" or (name is not None and not re.fullmatch(r"[\d.]+", name[0]))
        if text[start] == "{":
            stop = _closing(text, start)
        elif name is None:
            stop = start + (len("%in%") if text.startswith("%in%", start) else 1)
        else:
            stop = _closing(text, name.end()) if is_variable and _OPENS.match(text, name.end()) else name.end()
        yield is_variable, text[start:stop]
        start = stop


def _unreadable(text: str) -> InputError:
    return InputError(
        f"Cannot read {text!r} in the formula. Join terms with +, : or *, put arithmetic in I(), and put a column "
        "name with spaces or signs in backticks, as in `pain score`."
    )


def _read_variable(piece: str) -> Expression:
    if _NAME.fullmatch(piece):
        return read_expression(f"`{piece.strip('`')}`")
    return read_expression(piece[1:-1] if piece.startswith("{") else piece)


def _check_signs(skeleton: str, variables: list[Expression], text: str) -> None:
    """Refuse what formulaic would read as something else than R does, or than it seems to say."""
    if "|" in skeleton:
        raise InputError(
            f"In {listing([text])}, put each group term in brackets and join it with +, as in + (1 | patient)."
        )
    if "%in%" in skeleton:
        raise InputError(f"In {text!r}, write a/b for b within a, and put a test in I(), as in I(a %in% c(1, 2)).")
    if re.search(r"(?<![\d.])\.(?![\d.])", skeleton):
        raise InputError("A formula cannot use '.' for all other columns. Name each predictor.")
    # Outside I(), a power crosses terms, so age^2 would silently be age.
    if power := re.search(r"v(\d+) \^ ([\d.]+)", skeleton):
        base = variables[int(power[1])].text
        raise InputError(f"In a formula, {base}^{power[2]} is only {base}. Write I({base}**{power[2]}).")
    rest = re.sub(r"\^ [1-9]\d{0,15}(?![\d.]| \^)", "", skeleton)
    known = all(re.fullmatch(r"v\d+|[-+*/:()01]", word) for word in rest.split())
    if not known or re.search(r"[*/:] +[-+0]|\b0 +[*/:]|- +[-+]|\+ +\+ +\+|\( +\)", rest):
        raise _unreadable(text)


class _Expansion:
    """Applies formulaic's operators, and counts what each would make before it does."""

    def __init__(self) -> None:
        self.products = 0

    def _apply(self, operator: Any, *sides: Any) -> Any:
        if operator.symbol in "*:/":
            self.products += len(sides[0]) * len(sides[1])
            limits.at_most(self.products, limits.TERM_PRODUCTS, "products of terms to form", "Use fewer interactions.")
        terms = operator.to_terms(*sides)
        limits.at_most(len(terms) - 1, 2 * limits.COLUMNS, "terms in the formula", "Use fewer interactions.")
        if operator.symbol in "*:/":
            longest = max((term.degree for term in terms), default=0)
            limits.at_most(longest, limits.INTERACTION, "variables in one interaction", "Use fewer.")
        return terms

    def _power(self, base: Any, exponent: int) -> Any:
        limits.at_most(exponent, limits.INTERACTION, "variables in one interaction", "Lower the power.")
        terms = base
        for _ in range(exponent - 1):
            terms = self._apply(_PARSER.operator_resolver.operator_table[":"][0], terms, base)
        return terms

    def terms(self, root: Any) -> Any:
        # A long sum is too deep a tree for recursion.
        nodes = [root]
        for node in nodes:
            nodes += getattr(node, "args", ())
        found: dict[int, Any] = {}
        for node in reversed(nodes):
            if not hasattr(node, "args"):
                found[id(node)] = node.to_terms()
            elif node.operator.symbol == "^":
                found[id(node)] = self._power(found[id(node.args[0])], int(node.args[1].token))
            else:
                values = [found[id(side)] for side in node.args]
                if node.operator.symbol in "*:/" and not all(values):
                    raise ValueError("a side of the product holds no term")
                found[id(node)] = self._apply(node.operator, *values)
        return found[id(root)]


_PARSER = DefaultFormulaParser()


@lru_cache(64)
def read_terms(text: str) -> list[FormulaTerm]:
    """The terms of the right side of a formula, by degree, the intercept among them unless it was removed."""
    places: dict[Expression, int] = {}
    words = []
    for is_variable, piece in pieces(text):
        if is_variable:
            words.append(f"v{places.setdefault(_read_variable(piece), len(places))}")
        elif not piece.isspace():
            words.append(piece)
    variables, skeleton = list(places), " ".join(words).replace("* *", "^")
    limits.at_most(sum(word in "+-" for word in words), 2 * limits.COLUMNS, "terms in the formula", "Use fewer.")
    _check_signs(skeleton, variables, text)
    try:
        found = _Expansion().terms(_PARSER.get_ast(skeleton))
    except InputError:
        raise
    except (FormulaicError, ValueError, RecursionError):
        raise _unreadable(text) from None
    terms = dict.fromkeys(
        FormulaTerm(tuple(variables[int(factor.expr[1:])] for factor in term.factors if factor.expr != "1"))
        for term in found
    )
    limits.at_most(len(terms.keys() - {INTERCEPT}), limits.COLUMNS, "terms in the formula", "Use fewer interactions.")
    return sorted(terms, key=lambda term: len(term.variables))


@dataclass(frozen=True)
class ModelTerms:
    """All the terms of a model."""

    outcome: str
    fixed: list[FormulaTerm]
    offsets: list[FormulaTerm]
    nominal: list[FormulaTerm]
    scale: list[FormulaTerm]
    bars: list[tuple[Bar, list[FormulaTerm]]]

    @property
    def all(self) -> list[FormulaTerm]:
        return [*self.fixed, *self.offsets, *self.nominal, *self.scale, *(t for _, its in self.bars for t in its)]

    @cached_property
    def used(self) -> Uses:
        return uses(self.all)

    @property
    def ids(self) -> list[str]:
        return [name for bar, _ in self.bars for name in bar.columns]

    @cached_property
    def groupings(self) -> dict[tuple[str, ...], list[tuple[Bar, list[FormulaTerm]]]]:
        """The group terms, each with its effects, by the columns that form their groups."""
        found: dict[frozenset[str], list[tuple[Bar, list[FormulaTerm]]]] = {}
        for bar, effects in self.bars:
            found.setdefault(frozenset(bar.columns), []).append((bar, effects))
        return {bars[0][0].columns: bars for bars in found.values()}


def model_terms(formula: str, options: Mapping[str, Any]) -> ModelTerms:
    """`options` has `nominal` and `scale`."""
    parts = parse(formula)
    sides = {key: one_sided(options[key], key) for key in ("nominal", "scale") if options[key] is not None}
    tokens = sum(1 for text in (formula, *sides.values()) for _ in TOKEN.finditer(text))
    limits.at_most(tokens, limits.FORMULA_TOKENS, "names and signs in the formula", "Compute some terms as columns.")
    nominal, scale = (read_terms(sides[key]) if key in sides else [] for key in ("nominal", "scale"))
    offsets = [term for text in parts.offsets for term in read_terms(text)]
    bars = [(bar, read_terms(bar.effects)) for bar in parts.bars]
    return ModelTerms(parts.outcome, read_terms(parts.fixed), offsets, nominal, scale, bars)
