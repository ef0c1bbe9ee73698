"""What a contrast's variable interacts with. Time gets a result for each visit, and all else a word in the notes."""

from typing import Any

from bayes_ordinal import limits
from bayes_ordinal.data.table import select
from bayes_ordinal.errors import InputError, listing
from bayes_ordinal.estimands.population.cells import Cells
from bayes_ordinal.estimands.population.reference import columns_of
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import quoted

_MOST_STAGES = 12


def partners(spec: Spec, variable: str) -> list[str]:
    """The other predictors that share a term with the variable, or with what moves along with it."""
    encoder = spec.encoder
    terms = encoder.fixed.variables + encoder.scale.variables + encoder.offsets.variables
    moving = spec.study.timed if variable == spec.study.occasion else [variable]
    shared = {name for term in terms if not term.isdisjoint(moving) for name in term}
    return [name for name in encoder.predictors if name in shared and name not in moving]


def split_by_time(spec: Spec, variable: str, newdata: Any, by: list[str], at: dict) -> tuple[list[str], dict]:
    """`by` and `at`, with the time among them if the effect changes with it."""
    study, others = spec.study, partners(spec, variable)
    if unsettled := [name for name in others if name in study.rivals and name not in [*by, *at]]:
        name = unsettled[0]
        raise InputError(
            f"The effect of {variable!r} changes with {name!r}, which may be the time, and is not averaged over unless "
            f"you ask. If it is, give the model time={name!r}. If not, choose values with at={{{name!r}: [...]}}, or "
            "average over it with by=[]."
        )
    timed = study.timed
    if study.occasion is None:
        # Under any name, a few numbers that each subject passes through may be the visits.
        stages = [name for name in others if name not in spec.encoder.factors and name not in [*by, *at]]
        by = by + [name for name in stages if study.varies(name) and 2 < spec.data[name].nunique() <= _MOST_STAGES][:1]
    if variable in timed or set(timed).isdisjoint(others) or not set(timed).isdisjoint([*by, *at]):
        return by, at
    if newdata is None and study.is_followed:
        return [*by, timed[0]], at
    rows = spec.source if newdata is None else newdata
    name = next(name for name in timed if newdata is None or name in spec.encoder.predictors)
    if name in columns_of(rows) and select(rows, [name], "newdata")[name].nunique() > limits.VISITS:
        return by, at | {timed[0]: study.visits}
    return [*by, name], at


def interaction_notes(spec: Spec, variable: str, cells: Cells) -> list[str]:
    timed, others, notes = spec.study.timed, partners(spec, variable), []
    shown = [*cells.labels, *(timed if not set(timed).isdisjoint(cells.labels) else ())]
    if averaged := [name for name in others if name not in shown]:
        notes.append(f"The effect changes with {listing(averaged)}, and is averaged over that: by= or at= shows how.")
    others += timed if not set(timed).isdisjoint(others) else []
    ids = [name for group in spec.groupings for name in group.columns]
    split = [name for name in cells.labels if cells.labels[name].nunique() > 1]
    if forced := [name for name in split if name not in [variable, *others, *ids]]:
        formula = " + ".join([spec.formula, *(f"{quoted(variable)} * {quoted(name)}" for name in forced)])
        notes.append(
            f"The model has no interaction of {variable} with {' or '.join(forced)}, so it forces one and the same "
            f"latent effect on these rows: they are no evidence that the effect is alike. To test that, fit {formula}"
        )
    return notes
