"""The likelihood-ratio test of two nested Wald fits."""

import numpy as np
from scipy import special

from bayes_ordinal.errors import InputError
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.nesting import added_sds, alignments, by_content
from bayes_ordinal.results.table import Table
from bayes_ordinal.results.wald_fit import WaldFit


def same_ratings(first: Spec, second: Spec) -> bool:
    """Whether two models hold the same ratings of the same rows, in any order."""
    return first.levels == second.levels and by_content(first, second) is not None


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
    if not (orders := list(alignments(small, large))):
        raise InputError(
            f"The two fits are of different ratings ({len(small.y):,} and {len(large.y):,} rows). "
            "Drop the rows that either model leaves out, and fit both again."
        )
    df = larger.free - smaller.free
    added = next((count for order in orders if (count := added_sds(small, large, order)) is not None), None)
    if df < 1 or added is None:
        raise InputError(
            "The first model must be a special case of the second, with the same link and fewer parameters. "
            "Swap them if they are the wrong way round, or compare their AICs."
        )
    statistic = max(2 * (larger.loglik - smaller.loglik), 0.0)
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
