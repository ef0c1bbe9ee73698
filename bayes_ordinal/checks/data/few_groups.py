"""Too few groups for the sd."""

import numpy as np

from bayes_ordinal.checks.calls import changed_model, formula_with, group_terms, model_call, quoted
from bayes_ordinal.checks.verdict import Verdict, judged, skipped
from bayes_ordinal.data.partitions import varies_within
from bayes_ordinal.data.study.names import names_clusters
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.statement import group_count

# Groups with more than one rating, for each effect. With ten, an sd is known to within a factor of two at best.
_FEWEST = 10


def _as_fixed_factor(spec: Spec, place: int) -> str | None:
    """The call, for sites and the like. Fixed people or items would confine the result to those in the study."""
    group = spec.groupings[place]
    if len(group.columns) > 1 or len(group.effects) > 1 or not names_clusters(group.name):
        return None
    bars = [bar for bar in group_terms(spec) if bar.columns != group.columns]
    formula = formula_with(spec, [f"factor({quoted(group.name)})"], bars)
    return None if changed_model(spec, {"formula": formula}) is None else model_call(spec, formula=formula)


def few_groups(spec: Spec) -> Verdict:
    if not spec.groupings:
        return skipped("The model has no group term.")
    counts, advice, call = [], [], None
    for place, group in enumerate(spec.groupings):
        copies, name = spec.group_copies(place), group.name
        ratings = np.bincount(spec.codes[place], spec.frequency, len(copies)) / copies
        total, repeated, needed = copies.sum(), copies[ratings > 1].sum(), _FEWEST * len(group.effects)
        counts.append(group_count(total, name))
        if repeated < total:
            counts[-1] += f", {repeated:,.0f} with more than one rating"
        if repeated >= needed:
            continue
        advice.append(
            f"With fewer than {needed} that have more than one rating, the data say little of the spread by {name}. "
            "Use model.fit() with a considered prior for it, and report how much that prior matters."
        )
        if not repeated:
            advice.append(f"With one rating for each {name}, the group term can also be left out.")
        elif whole := [one for one in spec.encoder.predictors if not varies_within(spec.data[one], spec.codes[place])]:
            advice.append(f"Keep the group term: {whole[0]} is constant within {name}, so its interval rests on it.")
        elif len(group.effects) > 1:
            advice.append("Keep the slopes of the effects that you report; || in place of | drops their correlations.")
        elif call is None and total < needed and (fixed := _as_fixed_factor(spec, place)) is not None:
            call = f"Or make {name} a fixed factor, and speak of these alone:\n{fixed}"
    return judged(f"There are {'; '.join(counts)}.", advice if call is None else [*advice, call])
