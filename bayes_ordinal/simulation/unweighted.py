"""Weighted data written out in full, since each rating that a weight stands for is simulated by itself."""

import numpy as np

from bayes_ordinal import limits
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.weighted_groups import repeat_numbers, split_groups


def unweighted(spec: Spec) -> Spec:
    """The same data with a row for every rating, and a group of its own for every copy of a patient."""
    if (spec.frequency == 1).all():
        return spec
    limits.at_most(int(spec.frequency.sum()), limits.ROWS, "weighted ratings to simulate", "Use a sample of them.")
    originals = np.arange(len(spec.y))
    if spec.unit is not None and spec.copies.max() > 1:
        unit = spec.unit
        spec, originals, groups = split_groups(spec, spec.group_copies(unit).astype(int))
        # A patient's copies stand side by side.
        order = np.argsort(groups, kind="stable")
        spec = spec.with_unit_groups(np.argsort(order)[spec.codes[unit]], spec.groupings[unit].labels[order])
    times = spec.weights.astype(int)
    rows = np.repeat(np.arange(len(times)), times)
    # So do the ratings that a row stands for, with the copies taking turns.
    rows = rows[np.lexsort((repeat_numbers(times), originals[rows]))]
    return spec.with_rows(rows).with_weights(np.ones(len(rows)), np.ones(len(rows)))
