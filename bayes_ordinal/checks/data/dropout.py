"""Missed visits by arm, with or without a row, and whether leaving follows the last rating."""

from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayes_ordinal.checks.calls import model_call, with_intercepts
from bayes_ordinal.checks.verdict import LEVEL, Verdict, judged, p_text, skipped
from bayes_ordinal.checks.visits import Attendance, attendance, is_followed_in_time, order_needed
from bayes_ordinal.data.levels import as_factor
from bayes_ordinal.data.partitions import varies_within
from bayes_ordinal.data.study.study import Subjects
from bayes_ordinal.errors import listing
from bayes_ordinal.estimands.population.history import transition_model
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import group_count

_MOST_LEAVING = 0.2
_MOST_ARMS, _MOST_FACTORS = 6, 3
_UNSEEN = "No check can rule out that leaving depends on the unseen rating; say so in reports."


class _Test(NamedTuple):
    words: str
    p: float


def _by_subject(column: pd.Series, seen: Attendance) -> pd.Series | None:
    """Each subject's value, or None if the column varies within one."""
    known = column.notna().to_numpy() & (seen.members >= 0)
    if varies_within(column[known], seen.members[known]):
        return None
    return column[known].groupby(seen.members[known]).first().reindex(range(seen.subjects))


def _arms(spec: Spec, seen: Attendance) -> dict[str, pd.Categorical]:
    few = (name for name in spec.encoder.predictors if 2 <= spec.source[name].nunique() <= _MOST_ARMS)
    columns = ((name, _by_subject(spec.source[name], seen)) for name in few)
    return dict(islice(((name, as_factor(values)) for name, values in columns if values is not None), _MOST_FACTORS))


def _copies(spec: Spec, subjects: Subjects, seen: Attendance) -> np.ndarray:
    """By subject: how many it stands for."""
    name = spec.options["group_weights"]
    weights = None if name is None or subjects.grouping != spec.unit else _by_subject(spec.source[name], seen)
    return np.ones(seen.subjects) if weights is None else weights.fillna(1).to_numpy(float)


def _trend(rating: np.ndarray, left: np.ndarray, strata: np.ndarray, weights: np.ndarray) -> float:
    """Mantel's z for leaving against the rating, within strata."""
    sizes = np.bincount(strata, weights)
    x, y = (v - (np.bincount(strata, weights * v) / sizes.clip(1))[strata] for v in (rating, left))
    variance = (np.bincount(strata, weights * x * x) * np.bincount(strata, weights * y * y) / (sizes - 1).clip(1)).sum()
    return float(weights @ (x * y) / np.sqrt(variance)) if variance > 1e-9 else 0.0


def _by_arm(name: str, arm: pd.Categorical, left: np.ndarray, missed: np.ndarray, copies: np.ndarray) -> _Test:
    """The shares in words, and Pearson's p for leaving."""
    sizes, leavers, gaps = (np.bincount(arm.codes + 1, copies * values)[1:] for values in (1, left, missed))
    share = leavers.sum() / sizes.sum()
    statistic = ((leavers - share * sizes) ** 2 / sizes).sum() / max(share * (1 - share), 1e-12)
    p = float(special.chdtrc(len(sizes) - 1, statistic))
    shares = zip(arm.categories, gaps / sizes, leavers / sizes, strict=True)
    words = "; ".join(f"{level}: {gap:.0%} missed, {gone:.0%} left" for level, gap, gone in shares)
    return _Test(f"By {name}, {words} ({p_text(p)} for leaving).", p)


def _by_rating(
    seen: Attendance, last: np.ndarray, arm: pd.Categorical | None, copies: np.ndarray, level: float
) -> _Test | None:
    """Within each visit and arm. `last` is each subject's last visit."""
    early = seen.visit < seen.planned - 1
    who, when = seen.subject[early], seen.visit[early]
    if not (leaves := last[who] == when).any():
        return None
    strata = when if arm is None else when + seen.planned * (arm.codes[who].astype(int) + 1)
    z = _trend(seen.rating[early], leaves, strata, copies[who])
    p = float(2 * special.ndtr(-abs(z)))
    link = "does not clearly follow the last rating"
    if p <= level:
        link = f"follows the last rating: it is more common after a {'high' if z > 0 else 'low'} one"
    return _Test(f"Leaving {link} (z = {z:.1f}, {p_text(p)}).", p)


def _advice(spec: Spec, subjects: Subjects) -> str:
    if subjects.grouping is None:
        call = model_call(spec, formula=with_intercepts(spec, subjects.columns))
        return (
            f"{_UNSEEN} This model does not link the ratings of one {subjects.name}, so it is biased if leaving "
            f"depends on earlier ones. A mixed model allows that:\n{call}"
        )
    return (
        "The mixed model allows leaving to depend on the predictors and on earlier ratings. GEE, and averages of the "
        "remaining rows, do not allow the latter: use bo.probabilities(fit, target='population') on a mixed model, "
        f"which covers every {subjects.name} at every visit. {_UNSEEN}"
    )


def _missed_visits(spec: Spec, subjects: Subjects) -> Verdict:
    seen = attendance(spec)
    copies = _copies(spec, subjects, seen)
    planned = copies.sum() * seen.planned
    if seen.is_complete:
        return judged(f"All {planned:,.0f} visits have a rating: {seen.planned} for each {subjects.name}.", [])
    missed = 1 - np.bincount(seen.subject, minlength=seen.subjects) / seen.planned
    count = f"{copies @ missed * seen.planned:,.0f} of {planned:,.0f} visits have no rating"
    if (mend := order_needed(spec)) is not None:
        return judged(f"{count}. Who left cannot be told without the order of the visits.", [mend])

    last = np.full(seen.subjects, -1)
    np.maximum.at(last, seen.subject, seen.visit)
    left, arms = last < seen.planned - 1, _arms(spec, seen)
    share = np.average(left, weights=copies)
    finding = (
        f"{count}, and {copies @ left:,.0f} of {group_count(copies.sum(), subjects.name)} ({share:.0%}) left before "
        f"the last {spec.time}."
    )
    tests = [_by_arm(name, arm, left, missed, copies) for name, arm in arms.items()]
    if (trend := _by_rating(seen, last, next(iter(arms.values()), None), copies, LEVEL / (len(tests) + 1))) is not None:
        tests.append(trend)
    worrying = share >= _MOST_LEAVING or any(test.p <= LEVEL / len(tests) for test in tests)
    return judged(" ".join([finding, *(test.words for test in tests)]), [_advice(spec, subjects)] if worrying else [])


def _history(spec: Spec) -> Verdict:
    """A warning whether rows stop at an absorbing level or repeat it, as this model is wrong either way."""
    study = spec.study
    findings = [f"The predictor {name} holds an earlier rating." for name in study.lagged]
    cause = "This model describes one step from the previous rating, and not the population's shares at a visit."
    carried = ""
    if study.absorbing:
        levels = listing(study.absorbing)
        findings.append(f"Nobody leaves {levels} once there, so ratings that stop at it are known, and not missed.")
        cause = f"This model lets anyone leave {levels}, so its shares are wrong, whether the rows stop there or go on."
        carried = ", with that level carried forward. If it can be left, say so with absorbing=[]"
    return judged(" ".join(findings), [f"{cause} {transition_model(spec)}{carried}."])


def dropout(spec: Spec) -> Verdict:
    study, subjects = spec.study, spec.study.subjects
    if study.absorbing or study.lagged:
        return _history(spec)
    if subjects is None:
        return skipped("Nobody is known to be followed over time.", "If some are, name them with subject=.")
    if subjects.are_clusters:
        return skipped(f"Each {subjects.name} holds different people, so nobody is known to be followed over time.")
    if study.time is None or study.schedule is None:
        return skipped("The model has no time column.", "If the ratings were taken over time, name it with time=.")
    if not is_followed_in_time(spec):
        return skipped(f"No {subjects.name} is rated at more than one {study.time}.")
    if not study.schedule.is_planned:
        return skipped(
            f"The values of {study.time} show no planned visits, so none can count as missed.",
            "If visits were planned, list them in schedule=.",
        )
    return _missed_visits(spec, subjects)
