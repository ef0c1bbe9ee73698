"""The kinds of term, in the order of their parameters."""

from bayes_ordinal.model.terms.group_effects import GroupEffects
from bayes_ordinal.model.terms.location import Location
from bayes_ordinal.model.terms.nominal import Nominal
from bayes_ordinal.model.terms.offset import Offset
from bayes_ordinal.model.terms.scale import Scale
from bayes_ordinal.model.terms.term import Term
from bayes_ordinal.model.terms.thresholds import Thresholds

# The engines count on the first three coming first. An offset follows the scale, which must not stretch it.
TERMS: dict[str, Term] = {
    term.kind: term for term in (Thresholds(), Location(), Nominal(), Scale(), Offset(), GroupEffects())
}
