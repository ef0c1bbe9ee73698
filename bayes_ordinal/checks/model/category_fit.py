"""Observed against replicated proportions, within predictor cells."""

from collections.abc import Iterator

import numpy as np

from bayes_ordinal.checks.calls import Mend, first_valid, formula_with, quoted, with_term
from bayes_ordinal.checks.model.scores import Scores, adjusted_p
from bayes_ordinal.checks.verdict import LEVEL, Verdict, judged, p_text, skipped
from bayes_ordinal.checks.visits import is_followed_in_time, time_caveat
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.result import Result

# A share of a statistic's variance below which the fit has used it up.
_USED_UP = 0.05


def _mends(spec: Spec, names: tuple[str, ...], in_mean: bool) -> Iterator[Mend]:
    terms = list(map(quoted, names))
    if in_mean and names and frozenset(names) not in spec.encoder.fixed.variables:
        words = f"Let the effect of {names[0]} depend on {names[1]}" if len(names) == 2 else f"Add {names[0]}"
        yield Mend(words, {"formula": formula_with(spec, [" * ".join(terms)])})
    for name, term in zip(names, terms, strict=True):
        if in_mean and name not in spec.encoder.factors:
            curve = " * ".join([f"I({term} ** 2)", *(other for other in terms if other != term)])
            if (formula := formula_with(spec, [curve])).count(f"I({term} ** 2)") <= len(names):
                yield Mend(f"Let the effect of {name} curve", {"formula": formula})
    if spec.scaling.structure is not None:
        yield Mend("Free the thresholds", {"thresholds": "flexible"})
    if names and (term := ":".join(terms)) not in (spec.options["nominal"] or ""):
        yield Mend(f"Give {term} a coefficient for each cut", with_term(spec, "nominal", term))
    link = "probit" if spec.link.gives_odds_ratios else "logit"
    yield Mend("Try another link", {"link": link})


def _sizes(raw: np.ndarray, stripped: np.ndarray) -> np.ndarray:
    """|z| by set. The added variance keeps what expects almost nothing, or is almost fitted, from drowning the rest."""
    return abs(stripped) / np.sqrt((stripped[1:] ** 2).mean(axis=0) + _USED_UP * (raw[1:] ** 2).mean(axis=0) + 1)


def category_fit(result: Result, scores: Scores) -> Verdict:
    """A cell is judged by each category and by its mean rating; a variable or pair also by the trend of those means."""
    spec, cells, size = scores.spec, scores.cells, len(scores.spec.levels)
    measures = np.column_stack([np.eye(size), np.arange(size)])
    raw, stripped = scores.residuals @ measures, scores.stripped_residuals @ measures
    if (stripped[1:].var(axis=0) <= _USED_UP * raw[1:].var(axis=0)).all():
        return skipped("The model has a parameter for every proportion that could be compared.")
    z, families = _sizes(raw, stripped), np.array(list(map(cells.variables.index, cells.variables)))
    members = families == np.unique(families)[:, None]
    trends = _sizes(*(values[..., -1] @ (members * cells.trend).T for values in (raw, stripped)))
    # A trend speaks through the clearest of its cells. That leaves each set's largest statistic as it is.
    speakers = (members * (1 + z[0, :, -1])).argmax(axis=1)
    z[:, speakers, -1] = np.maximum(z[:, speakers, -1], trends)
    p = adjusted_p(z.reshape(len(z), -1)).reshape(z.shape[1:])
    # A fault of one variable shows in its pairs too, so a simpler cell that fails about as clearly comes first.
    order = np.array([len(names) for names in cells.variables])[:, None]
    cell, measure = divmod(int((z[0] * np.where(p <= LEVEL, 1.4 - 0.2 * order, 1)).argmax()), size + 1)
    ratings = scores.expected[cell].sum()
    expected = scores.expected[cell] @ measures[:, measure] / ratings
    observed = abs(expected + raw[0, cell, measure] / ratings)
    gap = (
        f"the mean rating, scored 0 to {size - 1}, is {observed:.2f} against {expected:.2f}"
        if measure == size
        else f"{observed:.1%} of ratings are {spec.levels[measure]!r} against {expected:.1%}"
    )
    given = " from earlier ratings" if spec.unit is not None and is_followed_in_time(spec) else ""
    finding = (
        f"Of {len(cells.labels)} cells, the clearest gap is for {cells.labels[cell]}: {gap} expected{given} "
        f"({p_text(p[cell, measure])}, allowing for all cells, categories and trends)."
    )
    if p.min() > LEVEL:
        return judged(finding, [])
    mends = _mends(result.stated, cells.variables[cell], bool(p[cell, -1] <= LEVEL))
    advice = first_valid(result, mends, "Look for a missing predictor or interaction.")
    return judged(finding, [*filter(None, [time_caveat(spec)]), advice])
