"""Whether the effect of any predictor differs between the groups within which it varies."""

import numpy as np
import pandas as pd

from bayes_ordinal.checks.calls import Mend, as_written, first_valid, formula_with, group_terms, quoted
from bayes_ordinal.checks.model.scores import Scores, adjusted_p
from bayes_ordinal.checks.model.slopes import Predictor, Slope
from bayes_ordinal.checks.verdict import LEVEL, Verdict, judged, p_text, skipped
from bayes_ordinal.data.levels import as_factor, is_numeric
from bayes_ordinal.data.partitions import varies_within
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.result import Result

# A share of a statistic's variance below which the fit has used it up.
_USED_UP = 0.01


def _numbered(visits: pd.Series) -> str:
    """Python that numbers the visits from 0. Dates have several spellings, so they are ranked and not listed."""
    levels = as_factor(visits).categories
    if levels.dtype.kind in "Mm":
        return f"data[{visits.name!r}].astype(object).rank(method='dense') - 1"
    return f"data[{visits.name!r}].astype(str).map({ {str(level): place for place, level in enumerate(levels)}!r})"


def _needs_numbers(spec: Spec, predictor: Predictor) -> bool:
    """Whether it is a straight line over visits that have labels."""
    return predictor.codes is None and not is_numeric(spec.source[predictor.name])


def _number_column(spec: Spec) -> str:
    name = f"{spec.time}_number"
    while name in spec.source:
        name += "_"
    return name


def _term(spec: Spec, predictor: Predictor) -> str:
    if predictor.term is not None:
        return as_written(spec, predictor.term)
    if _needs_numbers(spec, predictor):
        return quoted(_number_column(spec))
    if predictor.codes is not None and is_numeric(spec.source[predictor.name]):
        return f"factor({quoted(predictor.name)})"
    return quoted(predictor.name)


def _with_slopes(spec: Spec, slopes: list[Slope]) -> Mend:
    bars, means, words = group_terms(spec), [], []
    for slope in slopes:
        group = spec.groupings[slope.grouping]
        place = next(place for place, bar in enumerate(bars) if set(bar.columns) == set(group.columns))
        if slope.by_level:
            bars.append(bars[place]._replace(effects="1", columns=(*group.columns, slope.name), correlated=True))
        else:
            terms = " * ".join(_term(spec, predictor) for predictor in slope.predictors)
            bars[place] = bars[place]._replace(effects=f"{bars[place].effects} + {terms}")
        words.append(f"each {group.name} its own effect of {slope.name}")
        # A slope is centred on 0, so its mean needs a fixed term.
        in_mean = frozenset().union(*spec.encoder.fixed.variables)
        means += [_term(spec, one) for one in slope.predictors if one.name not in in_mean]
    advice = f"Intervals for such an effect are too narrow. Give {', and '.join(words)}"
    changes = {"formula": formula_with(spec, dict.fromkeys(means), bars)}
    if spec.time is None or not any(_needs_numbers(spec, one) for slope in slopes for one in slope.predictors):
        return Mend(advice, changes)
    name, visits = _number_column(spec), spec.source[spec.time]
    keyword = f"{name}={_numbered(visits)}" if name.isidentifier() else f"**{{{name!r}: {_numbered(visits)}}}"
    numbers = pd.Series(as_factor(visits).codes, visits.index).where(visits.notna())
    return Mend(advice, changes | {"time": spec.time}, f"data.assign({keyword})", {name: numbers})


def _apart(spec: Spec, failed: list[Slope]) -> list[Slope]:
    """The clearest in each of the crossed groupings. A fault also shows in related slopes, and in outer groups."""
    kept: list[Slope] = []
    for slope in failed:
        own, others = spec.codes[slope.grouping], (spec.codes[other.grouping] for other in kept)
        if all(varies_within(own, codes) and varies_within(codes, own) for codes in others):
            kept.append(slope)
    return kept


def group_slopes(result: Result, scores: Scores) -> Verdict:
    spec, places = result.stated, np.flatnonzero(scores.directions.kinds == "slope")
    if not spec.groupings:
        return skipped("The model has no group term.")
    left = np.diag(scores.stripped_information)[places] > _USED_UP * np.diag(scores.information)[places] + 1e-9
    if not left.any():
        names = " or ".join(group.name for group in spec.groupings)
        return skipped(f"No predictor without a slope varies within a {names} over enough ratings to test one.")
    slopes = [slope for slope, kept in zip(scores.directions.slopes, left, strict=True) if kept]
    z = scores.stripped[:, places[left]] / scores.stripped[1:, places[left]].std(axis=0).clip(1e-9)
    p, order = adjusted_p(z), np.argsort(-z[0])

    def described(at: int) -> str:
        name = f"{slopes[at].name} by {spec.groupings[slopes[at].grouping].name}"
        return f"{name} (z = {z[0, at]:.1f}, one-sided {p_text(p[at])})"

    allowance = f", allowing for all {len(slopes)} slopes that were tried" if len(slopes) > 1 else ""
    if not (failed := [at for at in order if p[at] <= LEVEL]):
        return judged(f"No effect clearly varies between groups{allowance}. The nearest is {described(order[0])}.", [])
    listed = "; ".join(map(described, failed[:4]))
    finding = f"Effects vary between groups more than the model expects{allowance}: {listed}."
    needed = _apart(spec, [slopes[at] for at in failed])
    mends = (_with_slopes(spec, chosen) for chosen in (needed, *([slopes[at]] for at in failed)))
    otherwise = "Intervals for such an effect are too narrow. Give it a slope, in place of one that matters less."
    return judged(finding, [first_valid(result, mends, otherwise)])
