"""Effects that only the prior bounds."""

from bayes_ordinal.checks.verdict import Verdict, judged
from bayes_ordinal.errors import listing
from bayes_ordinal.model.separation import unbounded
from bayes_ordinal.model.spec import Spec


def separation(spec: Spec) -> Verdict:
    observed = spec.with_observed_levels()
    total = sum(kind in ("thresholds", "beta", "nominal") for kind in observed.layout.kinds)
    if not (names := unbounded(observed)):
        return judged(f"The data bound all {total} thresholds and coefficients.", [])
    advice = (
        "Only a prior can bound them: use model.fit() or bo.wald(model, prior=True), choose that prior with care, and "
        "report the direction, not the size. Or merge sparse levels."
    )
    return judged(
        f"The data do not bound {len(names)} of {total} thresholds and coefficients: {listing(names)}.", [advice]
    )
