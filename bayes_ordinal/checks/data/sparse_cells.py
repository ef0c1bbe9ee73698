"""Empty or thin categories, overall and within predictor groups."""

import numpy as np

from bayes_ordinal.checks.verdict import Verdict, judged
from bayes_ordinal.data.levels import as_factor
from bayes_ordinal.model.spec import Spec

_FEWEST = 5
_MOST_SHOWN = 8


def sparse_cells(spec: Spec) -> Verdict:
    counts, size, advice = spec.counts, len(spec.levels), []
    sentences = [f"The rarest level, {spec.levels[counts.argmin()]!r}, has {counts.min():,.0f} ratings."]
    if (thin := np.flatnonzero(counts < _FEWEST)).size:
        shown = ", ".join(f"{spec.levels[level]} ({counts[level]:.0f})" for level in thin[:_MOST_SHOWN])
        if len(thin) > _MOST_SHOWN:
            shown += f" and {len(thin) - _MOST_SHOWN} more"
        sentences = [f"Levels with fewer than {_FEWEST} ratings, or empty: {shown}."]
        advice.append(
            "The thresholds beside a thin level rest on their prior, and their Wald intervals are unreliable. "
            "Coefficients are little affected; merge it with a neighbour if its own probability does not matter."
        )
    tables, empty = [], []
    # A number with more than two values borrows along its line, so it forms no groups.
    for name in (n for n in spec.encoder.predictors if n in spec.encoder.factors or spec.data[n].nunique() == 2):
        factor = as_factor(spec.data[name])
        table = np.bincount(factor.codes.astype(int) * size + spec.y, spec.frequency, len(factor.categories) * size)
        tables.append(table.reshape(-1, size)[:, counts > 0].ravel())
        for group, level in zip(*np.nonzero((table.reshape(-1, size) == 0) & (counts > 0)), strict=True):
            empty.append(f"level {spec.levels[level]!r} where {name} = {factor.categories[group]}")
    if tables:
        cells = np.concatenate(tables)
        which = f": {'; '.join(empty[:4])}" if empty else ""
        if len(empty) > 4:
            which += " and others"
        sentences.append(
            f"Within predictor groups, {(cells < _FEWEST).sum():,} of {len(cells):,} counts are below {_FEWEST}, with "
            f"{len(empty) or 'none'} empty{which}."
        )
    if empty:
        advice.append(
            "Where a group has no rating at a level, that probability comes from the model's form, not from the data. "
            "Do not give that predictor a coefficient for each cut, and consider merging its groups."
        )
    return judged(" ".join(sentences), advice)
