"""Whether normal group effects are plausible."""

import numpy as np

from bayes_ordinal.checks.calls import model_call
from bayes_ordinal.checks.model.scores import Scores, adjusted_p
from bayes_ordinal.checks.verdict import LEVEL, Verdict, judged, p_text, skipped
from bayes_ordinal.checks.visits import may_have_left
from bayes_ordinal.model.predictor import loading
from bayes_ordinal.results.result import Result

# In sds of the latent error: effects with a smaller spread have no shape that ratings could show.
_LEAST_SPREAD = 0.15
_SHAPES = {
    ("skew", True): "a long tail towards high ratings",
    ("skew", False): "a long tail towards low ratings",
    ("tails", True): "heavier tails than a normal, as a few extreme groups would give",
    ("tails", False): "a flatter shape than a normal, as two distinct kinds would give",
}


def group_normality(result: Result, scores: Scores) -> Verdict:
    """Score tests for the skewness and kurtosis of each effect. Shrunken estimates would look normal regardless."""
    spec = scores.spec
    if spec.unit is None:
        return skipped("The model has no group term.")
    group, loads = spec.groupings[spec.unit], loading(scores.parameters, spec.design, spec.unit)
    if (loads**2).sum(axis=1).mean() < _LEAST_SPREAD**2 * spec.link.variance:
        return skipped(f"The {group.name} effects are too small to have a shape that matters.")
    kinds = scores.directions.kinds
    places = np.flatnonzero(np.isin(kinds, ("skew", "tails")))
    z = scores.stripped[:, places] / scores.stripped[1:, places].std(axis=0).clip(1e-12)
    worst, p = abs(z[0]).argmax(), adjusted_p(abs(z)).min()
    effect = worst % len(group.effects)
    skew, tails = z[0].reshape(2, -1)[:, effect]
    numbers = f"z = {skew:.1f} for skewness and {tails:.1f} for kurtosis; {p_text(p)} over all"
    if p > LEVEL:
        return judged(f"Normal {group.name} effects are plausible ({numbers}).", [])
    which = f" ({group.effects[effect]})" if len(group.effects) > 1 else ""
    advice = (
        f"Look for a missing predictor that is constant within {group.name}. Coefficients usually change little, but "
        f"the sd, each {group.name}'s own effect and population-averaged probabilities lean on the normal shape."
    )
    # GEE refuses crossed groups, and one grouping is never crossed. Under dropout it would differ for another reason.
    if len(spec.groupings) == 1 and not spec.study.absorbing and not may_have_left(spec):
        advice += f" GEE assumes no shape, so compare with it:\nbo.gee({model_call(result.stated)})"
    shape = _SHAPES[kinds[places[worst]], bool(z[0, worst] > 0)]
    return judged(f"The {group.name} effects{which} have {shape} ({numbers}).", [advice])
