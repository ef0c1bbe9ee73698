"""Weighted data written out in full, since each rating that a weight stands for is simulated by itself."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_ordinal import limits
from bayes_ordinal.model.spec import Spec


def unweighted(spec: Spec) -> Spec:
    """The same data with a row for every rating, and a group of its own for every copy of a patient."""
    if (spec.frequency == 1).all():
        return spec
    limits.at_most(int(spec.frequency.sum()), limits.ROWS, "weighted ratings to simulate", "Use a sample of them.")
    times = spec.frequency.astype(int)
    rows = np.repeat(np.arange(len(times)), times)
    long = replace(spec.with_rows(rows), weights=np.ones(len(rows)), copies=np.ones(len(rows)))
    if spec.unit is None or (spec.copies == 1).all():
        return long
    copies, codes, groupings = spec.group_copies(spec.unit).astype(int), list(long.codes), list(spec.groupings)
    copy = (np.arange(len(rows)) - (np.cumsum(times) - times)[rows]) % copies[codes[spec.unit]]
    codes[spec.unit] = (np.cumsum(copies) - copies)[codes[spec.unit]] + copy
    originals = zip(groupings[spec.unit].labels, copies.tolist(), strict=True)
    labels = [f"{label} (copy {n + 1})" if n else str(label) for label, count in originals for n in range(count)]
    groupings[spec.unit] = replace(groupings[spec.unit], labels=pd.Index(labels))
    return replace(long, codes=tuple(codes), encoder=replace(spec.encoder, groupings=tuple(groupings)))
