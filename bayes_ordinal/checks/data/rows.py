"""Rows left out, a subject rated twice on one occasion, and ids that seem reused between arms."""

import numpy as np
import pandas as pd
from scipy import special

from bayes_ordinal import limits
from bayes_ordinal.checks.calls import formula_with, group_terms, model_call
from bayes_ordinal.checks.verdict import Verdict, judged
from bayes_ordinal.checks.visits import is_followed_in_time
from bayes_ordinal.data.partitions import codes_of, varies_within
from bayes_ordinal.data.study.study import Subjects
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import rows_used

# A design that repeats its conditions on purpose repeats more than this share of them.
_BY_DESIGN = 0.2
_SAME_PERSON = 0.01


def _one_person(frame: pd.DataFrame, y: np.ndarray, arm: str) -> bool:
    """Whether an id's mean ratings in different arms go together, by analysis of variance."""
    means = pd.Series(y, dtype=float).groupby([frame.index.to_numpy(), frame[arm].to_numpy()]).mean()
    means -= means.groupby(level=1).transform("mean")
    means = means[means.groupby(level=0).transform("size") > 1]
    own, ids = means.groupby(level=0).transform("mean"), means.index.get_level_values(0).nunique()
    between, within = ((own - means.mean()) ** 2).sum(), ((means - own) ** 2).sum()
    ratio = between / max(ids - 1, 1) / max(within / (len(means) - ids), 1e-12)
    return bool(ids > 1 and special.fdtrc(ids - 1, len(means) - ids, ratio) < _SAME_PERSON)


def _repeats(frame: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """By row: whether an earlier one has the same subject, who is the index, and the same values."""
    keys = pd.DataFrame(np.column_stack([frame.index, frame[columns]]))
    return keys.duplicated().to_numpy() & (frame[columns] >= 0).all(axis=1).to_numpy()


def _reused_ids(spec: Spec, subjects: Subjects, frame: pd.DataFrame, arm: str) -> Verdict:
    ids = int((frame[arm].groupby(level=0).nunique() > 1).sum())
    finding = (
        f"{ids:,} {subjects.name} ids seem reused: each has the same {spec.study.occasion} under more than one {arm}, "
        "and its ratings there do not clearly go together."
    )
    if subjects.grouping is None:
        return judged(finding, ["If these are not the same, give each an id of its own."])
    bars = [
        bar._replace(columns=(arm, *bar.columns)) if set(bar.columns) == set(subjects.columns) else bar
        for bar in group_terms(spec)
    ]
    call = model_call(spec, formula=formula_with(spec, bars=bars))
    return judged(finding, [f"If these are not the same, keep them apart:\n{call}"])


def _is_by_design(spec: Spec, frame: pd.DataFrame, keys: list[str], repeats: np.ndarray) -> bool:
    """Many repeats are planned, unless they copy the ratings too, or come in pairs at visits that the user named."""
    if repeats.mean() <= _BY_DESIGN:
        return False
    copied = _repeats(frame.assign(**{spec.outcome: spec.y}), [*keys, spec.outcome])
    return copied.sum() < repeats.sum() and (spec.options["time"] is None or repeats.mean() > 0.5)


def _design_faults(spec: Spec, subjects: Subjects) -> Verdict | None:
    """None if nothing tells a subject's ratings apart, or if the design repeats them."""
    who, occasion = subjects.codes[spec.used], spec.study.occasion
    others = [name for other in spec.groupings for name in other.columns]
    names = dict.fromkeys([*filter(None, [occasion]), *others, *spec.encoder.predictors])
    frame = pd.DataFrame({n: codes_of(spec.data[n]) for n in names if varies_within(spec.data[n], who)}, index=who)
    if not (keys := [name for name in frame if name == occasion or name in others]):
        return None
    few = sorted((name for name in frame if frame[name].max() < limits.VISITS), key=lambda name: frame[name].max())
    if occasion is not None and occasion in keys and (repeats := _repeats(frame, [occasion])).any():
        arms = (name for name in few if name != occasion)
        arm = next((n for n in arms if _repeats(frame, [occasion, n]).sum() <= _BY_DESIGN * repeats.sum()), None)
        if arm is not None and not _one_person(frame, spec.y, arm):
            return _reused_ids(spec, subjects, frame, arm)
    if (repeats := _repeats(frame, keys)).mean() > _BY_DESIGN or (repeats.any() and occasion not in keys):
        keys = list(dict.fromkeys([*keys, *few]))
        repeats = _repeats(frame, keys)
    where = " and ".join(keys)
    if not repeats.any():
        return judged(f"No {subjects.name} has two ratings for one {where}, and no id seems reused.", [])
    if _is_by_design(spec, frame, keys, repeats):
        return None
    finding = (
        f"A {subjects.name} has two or more ratings for one {where}: duplicate rows {repeats.sum():,}, "
        f"{subjects.name} ids affected {len(set(who[repeats])):,}."
    )
    listed = f"data[data.duplicated({list(dict.fromkeys([*subjects.columns, *keys]))!r}, keep=False)]"
    return judged(finding, [f"Unless they are true repeats, keep one of each. This lists them:\n{listed}"])


def _has_gaps(spec: Spec) -> bool:
    """A blank rating is a missed visit where `dropout` can judge it, and a weight of 0 loses nothing."""
    lost = np.ones(len(spec.source), bool)
    lost[spec.used] = False
    for name in filter(None, (spec.options["weights"], spec.options["group_weights"])):
        lost &= (spec.source[name] != 0).to_numpy(bool, na_value=True)
    if is_followed_in_time(spec):
        lost &= spec.source[spec.outcome].notna().to_numpy()
    return bool(lost.any())


def rows(spec: Spec) -> Verdict:
    findings, advice, subjects = [f"Rows: {rows_used(spec)}."], [], spec.study.subjects
    if _has_gaps(spec):
        advice.append(
            "Leaving rows out biases the fit if the gaps depend on the rating. Fill them in from the source if you can."
        )
    if subjects is not None and not subjects.are_clusters and (design := _design_faults(spec, subjects)):
        findings.append(design.finding)
        advice += filter(None, [design.advice])
    return judged(" ".join(findings), advice)
