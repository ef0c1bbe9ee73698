"""Observed against replicated proportions, within predictor cells."""

from collections.abc import Iterator

import numpy as np

from bayes_ordinal.checks.calls import first_valid, formula_with, quoted, with_term
from bayes_ordinal.checks.scores import Scores, adjusted_p
from bayes_ordinal.checks.verdict import LEVEL, Verdict, judged, p_text, skipped
from bayes_ordinal.results.result import Result
from bayes_ordinal.spec.spec import Spec

# A share of a statistic's variance below which the fit has used it up.
_USED_UP = 0.05


def _mends(spec: Spec, names: tuple[str, ...], in_mean: bool) -> Iterator[tuple[str, dict]]:
    terms = list(map(quoted, names))
    if names and frozenset(names) not in spec.encoder.fixed.variables:
        words = f"Let the effect of {names[0]} depend on {names[1]}" if len(names) == 2 else f"Add {names[0]}"
        yield words, {"formula": formula_with(spec, [" * ".join(terms)])}
    for name, term in zip(names, terms, strict=True):
        if in_mean and name not in spec.encoder.factors:
            curve = " * ".join([f"I({term} ** 2)", *(other for other in terms if other != term)])
            if (formula := formula_with(spec, [curve])).count(f"I({term} ** 2)") <= len(names):
                yield f"Let the effect of {name} curve", {"formula": formula}
    if spec.scaling.structure is not None:
        yield "Free the thresholds", {"thresholds": "flexible"}
    if names and (term := ":".join(terms)) not in (spec.options["nominal"] or ""):
        yield f"Give {term} a coefficient for each cut", with_term(spec, "nominal", term)
    link = "probit" if spec.link.name == "logit" else "logit"
    yield "Try another link", {"link": link}


def category_fit(result: Result, scores: Scores) -> Verdict:
    """Each cell has a statistic for each category, and one for its mean rating, which shows a shift soonest."""
    spec, cells, size = scores.spec, scores.cells, len(scores.spec.levels)
    measures = np.column_stack([np.eye(size), np.arange(size)])
    raw, stripped = scores.residuals @ measures, scores.stripped_residuals @ measures
    whole, left = ((values[1:] ** 2).mean(axis=0) for values in (raw, stripped))
    if (left <= _USED_UP * whole).all():
        return skipped("The model has a parameter for every proportion that could be compared.")
    # The added variance keeps a cell that expects almost nothing, or is almost fitted, from drowning the others.
    z = abs(stripped) / np.sqrt(left + _USED_UP * whole + 1)
    p = adjusted_p(z.reshape(len(z), -1)).reshape(left.shape)
    # A fault of one variable shows in its pairs too, so a simpler cell that fails about as clearly comes first.
    order = np.array([len(names) for names in cells.variables])[:, None]
    rank = z[0] * np.where(p <= LEVEL, 1 + 0.2 * (2 - order), 1)
    cell, measure = np.unravel_index(rank.argmax(), rank.shape)
    ratings = scores.expected[cell].sum()
    expected = scores.expected[cell] @ measures[:, measure] / ratings
    observed = expected + raw[0, cell, measure] / ratings
    gap = (
        f"the mean rating, scored 0 to {size - 1}, is {observed:.2f} against {expected:.2f} expected"
        if measure == size
        else f"{abs(observed):.1%} of ratings are {spec.levels[measure]!r} against {expected:.1%} expected"
    )
    finding = (
        f"Of {len(cells.labels)} cells, the clearest gap is for {cells.labels[cell]}: {gap} "
        f"({p_text(p[cell, measure])}, allowing for all cells and categories)."
    )
    if p.min() > LEVEL:
        return judged(finding, [])
    mends = _mends(result.model.spec, cells.variables[cell], bool(p[cell, -1] <= LEVEL))
    return judged(finding, [first_valid(result, mends, "Look for a missing predictor or interaction.")])
