"""How a factor's levels become columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import ContrastsRegistry

from bayes_ordinal import limits
from bayes_ordinal.data.levels import as_factor, match_levels, plain, visit_order
from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.model.formula.values import (
    Block,
    Call,
    Factor,
    Labelled,
    column_of_numbers,
    constants,
    label,
    size,
    switch,
    texts,
)

TREATMENT = "treatment"
_PREFIXES = {"sum": "S.", "helmert": "H.", "diff": "D."}


@dataclass(frozen=True)
class Contrast:
    """A coding by its name, with formulaic's options for it. Only treatment coding has a `base`."""

    kind: str = TREATMENT
    options: dict[str, Any] = field(default_factory=dict)
    base: Any = None


def _treatment(call: Call, base: Any = None) -> Contrast:
    return Contrast(base=None if base is None else label(base))


def _sum(call: Call) -> Contrast:
    return Contrast("sum")


def _helmert(call: Call, reverse: Any = True, scale: Any = False) -> Contrast:
    return Contrast("helmert", {"reverse": switch(reverse, "reverse"), "scale": switch(scale, "scale")})


def _diff(call: Call, backward: Any = True) -> Contrast:
    return Contrast("diff", {"backward": switch(backward, "backward")})


def _poly(call: Call, scores: Any = None) -> Contrast:
    return Contrast("poly", {} if scores is None else {"scores": constants(scores, "the scores")})


CONTRASTS: dict[str, Callable] = {
    "contr.treatment": _treatment, "contr.sum": _sum, "contr.helmert": _helmert, "contr.diff": _diff,
    "contr.poly": _poly,
}  # fmt: skip


def _place(level: Any, levels: Sequence) -> int:
    (place,) = match_levels([label(level)], levels)
    if place < 0:
        raise unknown("level in the rows used named", label(level), levels)
    return int(place)


def listed_order(listed: Any, levels: Sequence) -> list:
    """The levels, in the order in which `levels=` lists them."""
    places = [_place(level, levels) for level in listed] if isinstance(listed, list) else []
    if sorted(places) != list(range(len(levels))):
        raise InputError(f"levels= must list each level once: {listing(levels, 20)}.")
    return [levels[place] for place in places]


def base_place(contrast: Contrast, levels: Sequence) -> int:
    if contrast.base is None:
        return 0
    if contrast.base == len(levels):
        raise InputError(
            f"In R, contr.treatment({len(levels)}) counts the levels, and here it would name one. For the level, write "
            f"it in quotes, as in contr.treatment('{len(levels)}'); else leave the number out."
        )
    return _place(contrast.base, levels)


def _matrix(contrast: Contrast, levels: list[str]) -> tuple[np.ndarray, list[str]]:
    """Level by column, and the columns' labels, for any coding but treatment coding."""
    if contrast.kind == "custom":
        rows = contrast.options["rows"]
        if len(rows) != len(levels) or len({len(row) for row in rows}) != 1 or not 0 < len(rows[0]) < len(levels):
            raise InputError(f"A matrix of contrasts needs {len(levels)} rows of one length, less than {len(levels)}.")
        return np.array(rows), [str(place + 1) for place in range(len(rows[0]))]
    if contrast.kind == "poly":
        size(len(levels) - 1, "contr.poly")
        if len(set(contrast.options.get("scores", levels))) != len(levels) or len(
            contrast.options.get("scores", levels)
        ) != len(levels):
            raise InputError(f"contr.poly needs {len(levels)} different scores, one for each level.")
    table = getattr(ContrastsRegistry, contrast.kind)(**contrast.options).get_coding_matrix(levels)
    return table.to_numpy(float), [f"{_PREFIXES.get(contrast.kind, '')}{name}" for name in table.columns]


def _held(value: Any) -> Labelled:
    """Any column as a factor of the levels that its rows hold."""
    if isinstance(value, Labelled):
        if value.column is not None:
            return value
        found = as_factor(pd.Series(pd.Categorical.from_codes(value.codes, value.levels)))
        return Labelled(found.codes, found.categories.tolist())
    codes, levels = pd.factorize(column_of_numbers(value), sort=True)
    limits.at_most(len(levels), limits.FACTOR_LEVELS, "levels in a factor() term", "Group its values.")
    return Labelled(codes, [plain(level) for level in levels])


def _block(value: Labelled, levels: list[str], matrix: np.ndarray, labels: Sequence[str]) -> Block:
    """`matrix` has a row for each of `levels`, which are the fitted ones."""
    known = {level: place for place, level in enumerate(levels)}
    if unseen := [level for level in texts(value.levels) if level not in known]:
        raise InputError(f"The model has not seen the level {listing(unseen)}. Use {listing(levels, 20)}.")
    by_code = np.vstack([matrix[[known[level] for level in texts(value.levels)]], np.full(len(labels), np.nan)])
    return Block([f"[{name}]" for name in labels], lambda: by_code.T[:, value.codes].T)


def indicators(value: Labelled, levels: list[str], shown: Sequence[str]) -> Block:
    wanted = set(shown)
    return _block(value, levels, np.eye(len(levels))[:, [level in wanted for level in levels]], shown)


def plain_factor(value: Labelled) -> Factor:
    """A column under its own name, against its first level."""
    levels = texts(value.levels)
    return Factor(indicators(value, levels, levels), indicators(value, levels, levels[1:]), TREATMENT)


@dataclass(frozen=True)
class Request:
    """What C() or factor() asks for."""

    values: Any
    contrast: Contrast
    levels: Any


def _c(call: Call, x: Any, contrasts: Any = None, *, levels: Any = None) -> Request:
    if isinstance(contrasts, list) and all(isinstance(row, list) for row in contrasts):
        contrasts = Contrast("custom", {"rows": [constants(row, "the contrasts") for row in contrasts]})
    if not isinstance(contrasts, Contrast | None):
        raise InputError(f"The coding must be one of {', '.join(CONTRASTS)}. For an order, write levels=c(...).")
    return Request(x, contrasts or Contrast(), levels)


def _factor(call: Call, x: Any, levels: Any = None, *, contrasts: Any = None) -> Request:
    if isinstance(levels, Contrast) and contrasts is None:
        return _c(call, x, levels)
    return _c(call, x, contrasts, levels=levels)


def coded(call: Call, request: Request) -> Factor:
    value, contrast = _held(request.values), request.contrast

    def fit() -> dict[str, Any]:
        order = value.levels
        if request.levels is not None:
            order = listed_order(request.levels, order)
        elif contrast.kind != TREATMENT and value.column is not None:
            # These codings have no reference, and a trend must follow the levels' own order.
            order = as_factor(call.memory.rows[value.column]).categories.tolist()
        if len(order) < 2:
            raise InputError("It is constant in the rows used, so it has no effect to estimate. Leave it out.")
        levels = texts(order)
        if contrast.kind == TREATMENT:
            return {"levels": levels, "reference": levels[base_place(contrast, order)]}
        matrix, labels = _matrix(contrast, levels)
        return {"levels": levels, "matrix": matrix.tolist(), "labels": labels}

    state = call.recall(fit)
    levels = state["levels"]
    if "reference" in state:
        reduced = indicators(value, levels, [level for level in levels if level != state["reference"]])
    else:
        reduced = _block(value, levels, np.array(state["matrix"]), state["labels"])
    return Factor(indicators(value, levels, levels), reduced, contrast.kind)


def after_baseline(call: Call, visit: Any, baseline: Any = None) -> Block:
    """An indicator for each visit after the baseline."""
    if not isinstance(visit, Labelled) or visit.column is None:
        raise InputError("It takes the column of visits, as in visit + arm:after_baseline(visit).")
    column = visit.column

    def fit() -> dict[str, Any]:
        held, order = texts(as_factor(call.memory.rows[column]).categories), call.memory.order(column)
        if order is None and (in_time := visit_order(call.memory.rows[column])) is not None:
            order = texts(in_time)
        if order is None and baseline is None:
            raise InputError(
                f"The visits have no order, so name the baseline, as in after_baseline({column}, {held[0]!r})."
            )
        named = (
            next((level for level in held if level.casefold() == "baseline"), None) if baseline is None else baseline
        )
        first = held[_place(named if named is not None or order is None else order[0], held)]
        later = [level for level in held if level != first] if order is None else order[order.index(first) + 1 :]
        if not set(later) & set(held):
            raise InputError(f"No visit comes after {first!r}. Name an earlier baseline.")
        return {"levels": [level for level in held if level not in later] + [v for v in later if v in held],
                "later": [level for level in later if level in held]}  # fmt: skip

    state = call.recall(fit)
    return indicators(visit, state["levels"], state["later"])


AFTER_BASELINE = "after_baseline"
FACTOR_FUNCTIONS: dict[str, Callable] = {
    "C": _c, "factor": _factor, "as.factor": _factor, AFTER_BASELINE: after_baseline,
}  # fmt: skip
