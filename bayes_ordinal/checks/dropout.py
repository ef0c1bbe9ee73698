"""Missed visits by arm, with or without a row, and whether leaving follows the last rating."""

import numpy as np
import pandas as pd
from scipy import special

from bayes_ordinal.checks.rows import MOST_VISITS
from bayes_ordinal.checks.verdict import LEVEL, Verdict, judged, p_text, skipped
from bayes_ordinal.spec.design import group_ids
from bayes_ordinal.spec.levels import as_factor
from bayes_ordinal.spec.partitions import varies_within
from bayes_ordinal.spec.spec import Spec

_MOST_LEAVING = 0.2
_MOST_ARMS, _MOST_FACTORS = 6, 3
_ADVICE = (
    "The mixed model allows leaving to depend on the arm and on earlier ratings. GEE, and averages of the remaining "
    "rows, do not allow the latter: use bo.probabilities(fit, target='population') on a mixed model, which covers "
    "every patient at every visit. No check can rule out that leaving depends on the unseen rating; say so in reports."
)


def _schedule(spec: Spec, unit: int, time: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Patient by visit, the rating's code or -1; and by patient, the columns that do not vary within one."""
    source = spec.source
    for name in filter(None, (spec.options["weights"], spec.options["group_weights"])):
        source = source[source[name].fillna(1) != 0]
    source = source.dropna(subset=[time, *spec.groupings[unit].columns])
    patients, visits = group_ids(source, spec.groupings[unit].columns).codes, as_factor(source[time])
    ratings = np.full((patients.max() + 1, len(visits.categories)), -1)
    np.maximum.at(ratings, (patients, visits.codes), source[spec.outcome].cat.codes)
    constant = [
        name
        for name, column in source.items()
        if column.notna().any() and not varies_within(column.dropna(), patients[column.notna()])
    ]
    return ratings, source[constant].groupby(patients).first()


def _trend(rating: np.ndarray, left: np.ndarray, strata: np.ndarray, weights: np.ndarray) -> float:
    """Mantel's z for leaving against the rating, within strata."""
    sizes = np.bincount(strata, weights)
    x, y = (v - (np.bincount(strata, weights * v) / sizes.clip(1))[strata] for v in (rating, left))
    variance = (np.bincount(strata, weights * x * x) * np.bincount(strata, weights * y * y) / (sizes - 1).clip(1)).sum()
    return float(weights @ (x * y) / np.sqrt(variance)) if variance > 1e-9 else 0.0


def _by_arm(
    name: str, arm: pd.Categorical, left: np.ndarray, missed: np.ndarray, copies: np.ndarray
) -> tuple[str, float]:
    """The shares in words, and Pearson's p for leaving."""
    sizes, leavers, gaps = (np.bincount(arm.codes + 1, copies * values)[1:] for values in (1, left, missed))
    share = leavers.sum() / sizes.sum()
    statistic = ((leavers - share * sizes) ** 2 / sizes).sum() / max(share * (1 - share), 1e-12)
    p = float(special.chdtrc(len(sizes) - 1, statistic))
    shares = zip(arm.categories, gaps / sizes, leavers / sizes, strict=True)
    words = "; ".join(f"{level}: {gap:.0%} missed, {gone:.0%} left" for level, gap, gone in shares)
    return f"By {name}, {words} ({p_text(p)} for leaving).", p


def dropout(spec: Spec) -> Verdict:
    if spec.unit is None:
        return skipped("The model has no group term, so nobody is followed over time.")
    if spec.time is None:
        return skipped("The model has no time column.", "Name it with time=.")
    if not 2 <= spec.source[spec.time].nunique() <= MOST_VISITS:
        return skipped(f"A schedule needs 2 to {MOST_VISITS} values of {spec.time}.", "Give time= the planned visit.")
    ratings, patients = _schedule(spec, spec.unit, spec.time)
    rated, visits, name = ratings >= 0, ratings.shape[1], spec.groupings[spec.unit].name
    copies = patients.get(spec.options["group_weights"], pd.Series(1, patients.index)).fillna(1).to_numpy(float)
    planned, missed = copies.sum() * visits, (~rated).mean(axis=1)
    if rated.all():
        return judged(f"All {planned:,.0f} visits have a rating: {visits} for each {name}.", [])

    last = np.where(rated, np.arange(visits), -1).max(axis=1)
    left = last < visits - 1
    share = np.average(left, weights=copies)
    sentences = [
        f"{copies @ missed * visits:,.0f} of {planned:,.0f} visits have no rating, and {copies @ left:,.0f} of "
        f"{copies.sum():,.0f} {name} groups ({share:.0%}) left before the last {spec.time}."
    ]
    factors = {column: as_factor(patients[column]) for column in spec.encoder.predictors if column in patients}
    arms = [pair for pair in factors.items() if 2 <= len(pair[1].categories) <= _MOST_ARMS][:_MOST_FACTORS]
    tests = [_by_arm(*arm, left, missed, copies) for arm in arms]
    who, when = np.nonzero(rated[:, :-1])
    if (leaves := last[who] == when).any():
        strata = when + visits * (arms[0][1].codes[who].astype(int) + 1 if arms else 0)
        z = _trend(ratings[who, when], leaves, strata, copies[who])
        p = float(2 * special.ndtr(-abs(z)))
        link = "does not clearly follow the last rating"
        if p <= LEVEL / (len(tests) + 1):
            link = f"follows the last rating: it is more common after a {'high' if z > 0 else 'low'} one"
        tests.append((f"Leaving {link} (z = {z:.1f}, {p_text(p)}).", p))
    worrying = share >= _MOST_LEAVING or any(p <= LEVEL / len(tests) for _, p in tests)
    return judged(" ".join(sentences + [words for words, _ in tests]), [_ADVICE] * bool(worrying))
