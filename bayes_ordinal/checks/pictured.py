"""The numbers behind the pictures of per-cut effects and of group effects against the normal."""

import numpy as np
import pandas as pd
from scipy import special

from bayes_ordinal.checks.proportional_odds import one_step_effects, p_by_term, why_untested
from bayes_ordinal.checks.replicates import thinned, unweighted
from bayes_ordinal.checks.scores import scores_of
from bayes_ordinal.errors import InputError
from bayes_ordinal.results.group_effects import draw_group_effects
from bayes_ordinal.results.result import Result, tails

_DRAWS, _MOST_RANKS = 200, 200


def per_cut_effects(result: Result, prob: float = 0.95) -> pd.DataFrame:
    """A row for each `coefficient` and `cut`, on the link scale: conditional, or population-averaged for GEE.

    `estimate`, `std_error`, `lower` and `upper` are one scoring step towards the model in which that `term` has a
    coefficient for each cut. `common` is the fitted coefficient, and `p` the term's, allowing for all terms.
    """
    scores, reach = scores_of(result), special.ndtri(tails(prob)[1])
    if not (p := p_by_term(scores)):
        raise InputError(f"There are no effects to compare between cuts. {why_untested(scores.spec)}")
    terms = [term for term in dict.fromkeys(scores.spec.encoder.fixed.terms) if term in p]
    table = pd.concat([one_step_effects(scores, term).assign(p=p[term]) for term in terms], ignore_index=True)
    return table.assign(lower=table.estimate - reach * table.std_error, upper=table.estimate + reach * table.std_error)


def effect_quantiles(result: Result, prob: float = 0.95) -> pd.DataFrame:
    """A row for each `effect` of the patients and up to 200 ranks, in units of the effect's sd.

    `estimate` averages sorted draws of the effects, which are normal if the model holds, as shrunken means are not.
    `normal` is the mean for as many normal values, of which `lower` and `upper` hold the share `prob`.
    """
    spec, (parameters, effects) = unweighted(result.spec), thinned(result, _DRAWS)
    if spec.unit is None:
        raise InputError("The model has no group term, so it has no group effects.")
    u = effects[spec.unit]
    if u is None:
        u = draw_group_effects(spec, parameters, effects, 0, np.arange(_DRAWS))
    count = u.shape[1]
    ranks = np.unique(np.linspace(1, count, _MOST_RANKS).round().astype(int))
    sds = np.linalg.norm(parameters.roots[spec.unit], axis=-1).clip(1e-300)
    estimates = (np.sort(u, axis=1)[:, ranks - 1] / sds[:, None]).mean(axis=0)
    lower, upper = special.ndtri(special.betaincinv(ranks, count + 1 - ranks, tails(prob)[:, None]))
    normal = {"normal": special.ndtri((ranks - 0.375) / (count + 0.25)), "lower": lower, "upper": upper}
    parts = zip(spec.groupings[spec.unit].effects, estimates.T, strict=True)
    return pd.concat([pd.DataFrame({"effect": name, "estimate": x} | normal) for name, x in parts], ignore_index=True)
