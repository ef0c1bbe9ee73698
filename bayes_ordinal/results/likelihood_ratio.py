"""The likelihood-ratio test of two nested Wald fits."""

import numpy as np
from scipy import special

from bayes_ordinal.core.blocks import fingerprint
from bayes_ordinal.errors import InputError
from bayes_ordinal.results.table import Table
from bayes_ordinal.results.wald_fit import WaldFit
from bayes_ordinal.spec.design import Grouping
from bayes_ordinal.spec.layout import pairs
from bayes_ordinal.spec.spec import Spec


def same_ratings(first: Spec, second: Spec) -> bool:
    """Whether two models hold the same ratings of the same rows, in any order."""
    shared = [name for name in first.data.columns if name in second.data.columns and name != first.outcome]

    def content(spec: Spec) -> np.ndarray:
        codes = [np.unique(spec.data[name].astype(str), return_inverse=True)[1] for name in shared]
        return np.sort(fingerprint([spec.y, spec.frequency, *codes]))

    return first.levels == second.levels and np.array_equal(content(first), content(second))


def _spans(outer: list, inner: list) -> bool:
    """Whether the inner columns are combinations of the outer ones. Each list may hold None."""
    basis, values = (np.column_stack([part for part in parts if part is not None]) for parts in (outer, inner))
    basis = np.linalg.qr(basis)[0]
    return bool(
        np.all(np.linalg.norm(values - basis @ (basis.T @ values), axis=0) <= 1e-9 * np.linalg.norm(values, axis=0))
    )


def _correlated(group: Grouping) -> set[frozenset[str]]:
    return {frozenset(group.effects[i] for i in pair) for pair in pairs(group)}


def _nested(small: Spec, large: Spec) -> bool:
    larger = {frozenset(group.columns): group for group in large.groupings}
    for group in small.groupings:
        other = larger.get(frozenset(group.columns))
        if other is None or not set(group.effects) <= set(other.effects):
            return False
        if not _correlated(group) <= _correlated(other):
            return False
    structures = [
        np.eye(len(spec.levels) - 1) if spec.scaling.structure is None else spec.scaling.structure
        for spec in (large, small)
    ]
    # The rows may be ordered differently, so the smaller model's columns are built on the larger's where they can be.
    a = small.encoder.design(large.data) if set(small.encoder.predictors) <= set(large.data.columns) else small.design
    b, one = large.design, np.ones(len(large.y))
    offset = one + (0 if a.offset is None else a.offset) - (0 if b.offset is None else b.offset)
    return (
        _spans(structures[:1], structures[1:])
        and _spans([one, b.x, b.nominal], [offset, a.x])
        and _spans([one, b.nominal], [one, a.nominal])
        and _spans([one, b.scale], [one, a.scale])
    )


def likelihood_ratio(smaller: WaldFit, larger: WaldFit) -> Table:
    """Test whether the larger model fits better: one row of `statistic`, `df` and `p`.

    An sd of 0 lies on the boundary, so where the larger model adds sds, the reference is a mixture of chi-squares.

    >>> wine = bo.datasets.load("wine")
    >>> fits = [bo.wald(bo.Model(f"rating ~ temp + contact{more}", wine)) for more in ("", " + (1 | judge)")]
    >>> round(float(bo.likelihood_ratio(*fits)["statistic"].iloc[0]), 2)
    9.92
    """
    for fit in (smaller, larger):
        if not isinstance(fit, WaldFit) or fit.prior:
            raise InputError(
                "likelihood_ratio takes two results of bo.wald(model) with prior=False. For posteriors, use bo.compare."
            )
        if not fit.converged:
            raise InputError(
                f"The fit of {fit.spec.formula!r} did not converge, so its likelihood cannot be tested. Simplify it."
            )
    small, large = smaller.spec, larger.spec
    if not same_ratings(small, large):
        raise InputError(
            f"The two fits are of different ratings ({len(small.y):,} and {len(large.y):,} rows). "
            "Drop the rows that either model leaves out, and fit both again."
        )
    df = larger.free - smaller.free
    if df < 1 or small.link != large.link or not _nested(small, large):
        raise InputError(
            "The first model must be a special case of the second, with the same link and fewer parameters. "
            "Swap them if they are the wrong way round, or compare their AICs."
        )
    statistic = max(2 * (larger.loglik - smaller.loglik), 0.0)
    added = int((large.layout.kinds == "sd").sum() - (small.layout.kinds == "sd").sum())
    at_zero = np.arange(added + 1)
    tail = np.where(df > at_zero, special.chdtrc(np.maximum(df - at_zero, 1), statistic), statistic < 1e-6)
    p = special.comb(added, at_zero) / 2**added @ tail
    reference = (
        f"a mixture of chi-squares with {df - added} to {df} df, as an sd of 0 is on the boundary"
        if added
        else f"a chi-square with {df} df"
    )
    return Table({"statistic": [statistic], "df": [df], "p": [p]}).captioned(
        [f"Likelihood-ratio test of {small.formula} within {large.formula}"], [f"The reference is {reference}."]
    )
