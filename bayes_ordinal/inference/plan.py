"""Choose which grouping's effects are integrated out."""

from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.plan import Plan

# The kernel's rules have at most this many axes.
_MOST_EFFECTS = 2


def choose_plan(spec: Spec) -> Plan:
    """Integrate out the grouping with the most levels, if quadrature can."""
    if spec.unit is not None and len(spec.groupings[spec.unit].effects) <= _MOST_EFFECTS:
        return Plan(spec, spec.unit)
    return Plan(spec, None)
