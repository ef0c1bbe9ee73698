"""Whether patients differ in their change over time."""

import numpy as np
import pandas as pd

from bayes_ordinal.checks.calls import fit_call, formula_with, quoted
from bayes_ordinal.checks.history import visit_codes
from bayes_ordinal.checks.scores import Scores, adjusted_p
from bayes_ordinal.checks.verdict import LEVEL, Verdict, judged, p_text, skipped
from bayes_ordinal.results.result import Result
from bayes_ordinal.spec.formula import parse
from bayes_ordinal.spec.levels import as_factor, is_numeric

_FEWEST_VISITS = 3


def _numbered(visits: pd.Series) -> str:
    """Python that numbers the visits from 0. Dates have several spellings, so they are ranked and not listed."""
    levels = as_factor(visits).categories
    if levels.dtype.kind in "Mm":
        return f"data[{visits.name!r}].astype(object).rank(method='dense') - 1"
    return f"data[{visits.name!r}].astype(str).map({ {str(level): place for place, level in enumerate(levels)}!r})"


def _call_with_slopes(result: Result, time: str, columns: tuple[str, ...]) -> str:
    spec, slope, data = result.model.spec, time, "data"
    if not is_numeric(spec.source[time]):
        slope = f"{time}_number"
        while slope in spec.source:
            slope += "_"
        values = _numbered(spec.source[time])
        data = f"data.assign({slope}={values})" if slope.isidentifier() else f"data.assign(**{{{slope!r}: {values}}})"
    bars = list(parse(spec.formula).bars)
    place = next(place for place, bar in enumerate(bars) if set(bar.columns) == set(columns))
    bars[place] = bars[place]._replace(effects=f"{bars[place].effects} + {quoted(slope)}")
    # A slope is centred on 0, so its mean needs a fixed term.
    mean = [] if any(time in names for names in spec.encoder.fixed.variables) else [quoted(slope)]
    return fit_call(result, data, formula=formula_with(spec, mean, bars), time=time)


def group_slopes(result: Result, scores: Scores) -> Verdict:
    spec = scores.spec
    if spec.unit is None:
        return skipped("The model has no group term.")
    if spec.time is None:
        return skipped("The model has no time column.", "Name it with time=.")
    group, visits = spec.groupings[spec.unit], pd.Series(visit_codes(spec))
    for name in {name for part in group.parts for names in part.variables for name in names}:
        if name == spec.time or spec.data[name].groupby(visits.to_numpy()).nunique().max() == 1:
            return skipped(f"The model already gives each {group.name} a slope over {spec.time}.")
    if visits.groupby(spec.codes[spec.unit]).nunique().max() < _FEWEST_VISITS:
        return skipped(f"No {group.name} has {_FEWEST_VISITS} visits, so a slope cannot be told from chance.")
    values = scores.stripped[:, scores.directions.kinds == "slope"]
    z, p = values[0, 0] / np.maximum(values[1:].std(), 1e-9), adjusted_p(values)[0]
    finding = (
        f"Change over {spec.time} varies by {group.name} {'more' if p <= LEVEL else 'no more'} than the model "
        f"expects (z = {z:.1f}, one-sided {p_text(p)})."
    )
    if p > LEVEL:
        return judged(finding, [])
    advice = f"Intervals for effects over {spec.time} are too narrow. Give each {group.name} a slope:\n"
    return judged(finding, [advice + _call_with_slopes(result, spec.time, group.columns)])
