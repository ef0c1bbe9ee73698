"""Where a rating depends on the one before, the model's probabilities are not the population's at a visit."""

from collections.abc import Collection

from bayes_ordinal.errors import UnanswerableError, listing
from bayes_ordinal.estimands.targets import Target
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import quoted


def transition_model(spec: Spec) -> str:
    study, outcome = spec.study, quoted(spec.outcome)
    terms = dict.fromkeys(
        term
        for term, names in zip(spec.encoder.fixed.terms, spec.encoder.fixed.variables, strict=True)
        if names.isdisjoint(study.lagged)
    )
    formula = " + ".join([f"{outcome} ~ previous({outcome})", *terms])
    absorbing = f" with absorbing={list(study.absorbing)!r}" if study.absorbing else ""
    return (
        f"That takes a transition model, {formula}{absorbing}, which this release cannot fit yet. Until it can, fit "
        "the ratings of one visit by themselves"
    )


def refuse_history(spec: Spec, target: Target, named: Collection[str]) -> None:
    """`named` has the columns that each cell states. With the earlier rating among them, one step is what is asked."""
    study = spec.study
    if target.name == "conditional":
        return
    repeated = study.time is not None or (study.subjects is not None and not spec.one_rating_each)
    if study.absorbing and repeated:
        raise UnanswerableError(
            f"No subject leaves {listing(study.absorbing)} once there: it is an absorbing level, as death is. This "
            f"model lets anyone leave it, so its population shares would be wrong. {transition_model(spec)}, with "
            "that level carried forward. If subjects can leave it, say so with absorbing=[]."
        )
    if averaged := [name for name in study.lagged if name not in named]:
        raise UnanswerableError(
            f"The predictor {averaged[0]!r} holds an earlier rating, so the model describes one step from the previous "
            f"rating, and not the population's shares at a visit. {transition_model(spec)}. For one step's "
            f"probabilities, give by={averaged[0]!r}."
        )


def history_notes(spec: Spec) -> list[str]:
    notes = [f"These hold for one step, given {name}, which is an earlier rating." for name in spec.study.lagged]
    if spec.study.absorbing:
        notes.append(f"No subject leaves {listing(spec.study.absorbing)}, which this model does not know.")
    return notes
