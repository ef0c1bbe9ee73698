"""Too few groups for the sd."""

import numpy as np

from bayes_ordinal.checks.verdict import Verdict, judged, skipped
from bayes_ordinal.spec.spec import Spec

# Groups with more than one rating, for each effect. With ten, an sd is known to within a factor of two at best.
_FEWEST = 10


def few_groups(spec: Spec) -> Verdict:
    if not spec.groupings:
        return skipped("The model has no group term.")
    counts, advice = [], []
    for place, group in enumerate(spec.groupings):
        copies = spec.group_copies(place)
        ratings = np.bincount(spec.codes[place], spec.frequency, len(copies)) / copies
        total, repeated, needed = copies.sum(), copies[ratings > 1].sum(), _FEWEST * len(group.effects)
        counts.append(
            f"{total:,.0f} {group.name} groups" + f", {repeated:,.0f} rated more than once" * int(repeated < total)
        )
        if repeated < needed:
            other = f"make {group.name} a fixed factor" if total < needed else "leave the group term out"
            advice.append(
                f"With fewer than {needed} repeatedly rated groups, the sd for {group.name} rests on its prior, and "
                f"Wald and GEE intervals are too narrow. Use model.fit() with a considered prior for it, or {other}."
            )
    return judged(f"There are {'; '.join(counts)}.", advice)
