"""Rows left out, a patient rated twice at one visit, and ids that seem reused between arms."""

import numpy as np
import pandas as pd
from scipy import special

from bayes_ordinal.checks.calls import formula_with, model_call
from bayes_ordinal.checks.verdict import Verdict, judged
from bayes_ordinal.spec.formula import parse
from bayes_ordinal.spec.partitions import varies_within
from bayes_ordinal.spec.spec import Spec
from bayes_ordinal.spec.statement import rows_used

MOST_VISITS = 30
# Without time=, a design may repeat its conditions on purpose. Then it repeats more than this share of them.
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
    """By row: whether an earlier one has the same patient, who is the index, and the same values."""
    keys = pd.DataFrame(np.column_stack([frame.index, frame[columns]]))
    return keys.duplicated().to_numpy() & (frame[columns] >= 0).all(axis=1).to_numpy()


def _design_faults(spec: Spec, unit: int) -> tuple[list[str], list[str]]:
    group, patients = spec.groupings[unit], spec.codes[unit]
    others = [name for other in spec.groupings for name in other.columns]
    names = dict.fromkeys([*spec.encoder.predictors, *others, *([spec.time] if spec.time else [])])
    varying = {name: pd.factorize(spec.data[name])[0] for name in names if varies_within(spec.data[name], patients)}
    frame = pd.DataFrame(varying, index=patients)
    few = sorted((name for name in frame if frame[name].max() < MOST_VISITS), key=lambda name: frame[name].max())
    candidates = [name for name in few if name not in others]
    visit = spec.time if spec.time in varying else candidates[-1] if candidates and spec.time is None else None
    if visit is None or not (repeats := _repeats(frame, [visit])).any():
        return [], []

    for arm in (name for name in few if name != visit):
        if _repeats(frame, [visit, arm]).sum() <= _BY_DESIGN * repeats.sum():
            if _one_person(frame, spec.y, arm):
                return [], []
            ids = int((frame[arm].groupby(level=0).nunique() > 1).sum())
            bars = [
                bar._replace(columns=(arm, *bar.columns)) if set(bar.columns) == set(group.columns) else bar
                for bar in parse(spec.formula).bars
            ]
            finding = (
                f"{ids:,} {group.name} ids seem reused: each has the same {visit} under more than one {arm}, and "
                "its ratings there do not clearly go together."
            )
            call = model_call(spec, formula=formula_with(spec, bars=bars))
            return [finding], [f"If these are different people, keep them apart:\n{call}"]
    crossed = [name for name in frame if name in others]
    repeats = _repeats(frame, [visit, *crossed])
    if not repeats.any() or (spec.time is None and (len(few) > 1 + len(crossed) or repeats.mean() > _BY_DESIGN)):
        return [], []
    finding = (
        f"A {group.name} is rated twice or more at one {visit}: duplicate rows {repeats.sum():,}, "
        f"{group.name} ids affected {len(set(patients[repeats])):,}."
    )
    listed = f"data[data.duplicated({list(dict.fromkeys([*group.columns, visit, *crossed]))!r}, keep=False)]"
    return [finding], [f"Unless they are true repeats, keep one of each. This lists them:\n{listed}"]


def rows(spec: Spec) -> Verdict:
    findings, advice = [f"Rows: {rows_used(spec)}."], []
    # A blank rating is a missed visit where `dropout` can judge it, and a weight of 0 loses nothing.
    visits = [f"missing {spec.outcome}"] * (spec.time is not None and spec.unit is not None)
    if any(reason.startswith("missing ") and reason not in visits for reason in spec.left_out):
        advice.append(
            "Leaving rows out biases the fit if the gaps depend on the rating. Fill them in from the source if you can."
        )
    found, mends = ([], []) if spec.unit is None else _design_faults(spec, spec.unit)
    clean = ["No visit is rated twice and no id seems reused."] * bool(visits)
    return judged(" ".join(findings + (found or clean)), advice + mends)
