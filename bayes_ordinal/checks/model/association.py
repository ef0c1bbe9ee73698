"""For GEE: how a group's ratings go together, against the working association."""

import numpy as np

from bayes_ordinal.checks.calls import model_call
from bayes_ordinal.checks.verdict import Verdict, judged, skipped
from bayes_ordinal.inference.gee.association import working_correlation
from bayes_ordinal.inference.gee.clusters import clusters_of
from bayes_ordinal.model.predictor import cuts
from bayes_ordinal.results.gee_fit import GeeFit

# Robust errors hold whatever the gap. A smaller one costs too little precision to act on.
_NOTABLE = 0.2
_PAIRS = 200


def association(result: GeeFit) -> Verdict:
    """The mean correlation between two of a group's standardised residuals, with ratings scored 0, 1, 2 and so on."""
    spec, clusters = result.spec, clusters_of(result.spec)
    sizes = np.bincount(clusters.codes, clusters.weights)
    if not (pairs := sizes * (sizes - 1)).any():
        return skipped("No group has two ratings.")
    chances = spec.family.probabilities(cuts(result.parameters.take(0), spec.design)).clip(1e-12)
    scores = np.arange(len(spec.levels)) - (chances @ np.arange(len(spec.levels)))[:, None]
    scores /= np.sqrt((chances * scores**2).sum(axis=1, keepdims=True))
    residuals = scores[np.arange(len(spec.y)), spec.y]
    sums, squares = (np.bincount(clusters.codes, clusters.weights * residuals**power) for power in (1, 2))
    products, total = sums**2 - squares, clusters.copies @ pairs
    observed = clusters.copies @ products / total
    error = np.sqrt(clusters.copies @ (products - observed * pairs) ** 2) / total

    rng, order = np.random.default_rng(0), np.argsort(clusters.codes)
    rows, chosen = np.bincount(clusters.codes), rng.choice(len(pairs), _PAIRS, p=clusters.copies * pairs / total)
    within = rng.integers(rows[chosen, None]) + rng.integers(1, rows[chosen, None].clip(2)) * [0, 1]
    sample = order[(np.cumsum(rows) - rows)[chosen, None] + within % rows[chosen, None]]
    matrix = working_correlation(chances[sample], np.log(result.local_odds_ratio))
    first, second = (scores * np.sqrt(chances))[sample.T]
    working = np.einsum("pi,pij,pj->p", first, matrix[:, ::2, 1::2], second).mean()

    finding = (
        f"Two ratings of one {clusters.name} have a residual correlation of {observed:.2f} (standard error "
        f"{error:.2f}); the working association, {result.association}, implies {round(working, 2) + 0:.2f}."
    )
    if abs(observed - working) <= max(_NOTABLE, 2 * error):
        return judged(finding, [])
    other = "uniform" if result.association == "independence" else "independence"
    call = result.call(model_call(result.stated), other)
    return judged(finding, [f"The robust errors still hold, but another association may narrow the intervals:\n{call}"])
