"""Split an lme4-style formula into its outcome, fixed terms, offsets and group terms."""

import re
from typing import NamedTuple

from bayes_ordinal import limits
from bayes_ordinal.errors import InputError

_EXAMPLE = "'pain ~ treatment + visit + (1 | patient)'"
BACKTICKED = r"`[^`]*+`"
# Only escapes that Python knows. The bound keeps the search for a closing quote short.
STRING = "|".join(rf"""{quote}(?:[^{quote}\\]|\\[\\'"nrtxuU]){{0,1000}}+{quote}""" for quote in "'\"")
_QUOTED = re.compile(f"{BACKTICKED}|{STRING}")


class Bar(NamedTuple):
    """A group term: `effects` vary over the groups that `columns` form together."""

    effects: str
    columns: tuple[str, ...]
    correlated: bool


class Formula(NamedTuple):
    outcome: str
    fixed: str
    offsets: tuple[str, ...]
    bars: tuple[Bar, ...]


def outline(text: str) -> str:
    """The text with all that stands in quotes or brackets blanked out, so that a search sees only the top level."""
    depth, shown = 0, []
    for character in _QUOTED.sub(lambda match: "_" * len(match[0]), text):
        depth -= character in ")]}"
        shown.append(character if depth == 0 else "_")
        depth += character in "([{"
        if depth < 0:
            break
    if depth:
        raise InputError(f"The brackets in {text.strip()!r} do not match. A formula looks like {_EXAMPLE}.")
    return "".join(shown)


def _split(text: str, separator: str) -> list[str]:
    """`re.split` at the top level."""
    limits.at_most(len(text), limits.FORMULA_LENGTH, "characters in the formula", "Use fewer or shorter names.")
    limits.at_most(text.count("\\"), limits.BACKSLASHES, "backslashes in the formula", "Rename those levels.")
    edges = [0, *(edge for match in re.finditer(separator, outline(text)) for edge in match.span()), len(text)]
    return [text[start:stop].strip() for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def _column(text: str, role: str) -> str:
    if not text or re.search(r"[()+*|~]", outline(text)):
        raise InputError(
            f"The {role} must be the name of a column, not {text!r}. Add it to the data as a column first."
        )
    return text.strip("`")


def _bars(inside: str) -> list[Bar]:
    sides = _split(inside, r"\|\|?")
    if len(sides) != 2 or not all(sides):
        raise InputError(f"Cannot read the group term '({inside})'. Write it as (1 | patient) or (1 + week | patient).")
    bars, columns = [], []
    for level in _split(sides[1], "/"):
        columns += [_column(name, "group") for name in _split(level, ":")]
        limits.at_most(len(columns), limits.INTERACTION, "columns in one group term", "Make one column of ids.")
        bars.append(Bar(sides[0], tuple(columns), "||" not in outline(inside)))
    return bars


def _inside(call: str) -> str:
    return call[call.index("(") :]


def signed_terms(text: str) -> list[str]:
    """The summands, each with its sign. A spare +, as where a line ends and the next starts with one, is dropped."""
    terms = list(filter(None, _split(text, r"(?=[+-])")))
    for term, after in zip(terms, [*terms[1:], ""], strict=False):
        if outline(term)[-1] in "-:*/^" or (term == "+" and not after):
            raise InputError(f"A term is missing after {term!r} in the formula. A formula looks like {_EXAMPLE}.")
    return [term for term in terms if term != "+"]


def parse(formula: str) -> Formula:
    """`(1 | site/patient)` becomes a term for `site` and one for `site:patient`."""
    if not isinstance(formula, str):
        raise InputError(
            f"The formula comes first, as text such as {_EXAMPLE}, and then the data; got a {type(formula).__name__}."
        )
    sides = _split(formula, "~")
    if len(sides) != 2 or not all(sides):
        raise InputError(
            f"A formula is text with an outcome, one ~ and predictors, such as {_EXAMPLE}; got {formula!r}."
        )
    fixed, offsets, bars = [], [], []
    for signed in signed_terms(sides[1]):
        term = signed.lstrip("+-").strip()
        if signed.startswith("-"):
            if re.fullmatch(r"offset\s*\(_*\)", outline(term)):
                raise InputError(f"A minus removes a term. To subtract an offset, write + offset(-{_inside(term)}).")
            fixed.append(signed)
        elif re.fullmatch(r"\(_*\)", outline(term)) and "|" in outline(term[1:-1]):
            bars += _bars(term[1:-1])
        elif re.fullmatch(r"offset\s*\(_*\)", outline(term)):
            offsets.append(f"I{_inside(term)}")
        else:
            fixed.append(signed)
    limits.at_most(len(bars), limits.GROUP_TERMS, "group terms in the formula", "Use fewer.")
    return Formula(_column(sides[0], "outcome"), " ".join(fixed) or "1", tuple(offsets), tuple(bars))


def one_sided(formula: str, argument: str) -> str:
    """The terms of a formula such as "~ treatment"."""
    sides = _split(formula, "~") if isinstance(formula, str) else []
    if not sides or any(sides[:-1]) or not sides[-1]:
        raise InputError(f"{argument}= takes a one-sided formula such as '~ treatment', not {formula!r}.")
    return sides[-1]
