"""The numbers behind the picture of per-cut effects."""

import pandas as pd
from scipy import special

from bayes_ordinal.checks.model.proportional_odds import one_step_effects, p_by_term, why_untested
from bayes_ordinal.checks.model.scores import scores_of
from bayes_ordinal.errors import InputError
from bayes_ordinal.results.result import Result, tails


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
