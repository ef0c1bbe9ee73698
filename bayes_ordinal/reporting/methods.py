"""The report's assumptions, and a methods paragraph that can go into a paper."""

from bayes_ordinal.model.statement import level_order, references, rows_used
from bayes_ordinal.results.guards import is_marginal
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.saved.write import versions


def _groups(result: Result) -> str:
    """The grouping factors whose effects the result models."""
    return "" if result.is_marginal else " and ".join(group.name for group in result.spec.groupings)


def assumptions(result: Result) -> list[str]:
    spec, found = result.spec, []
    if spec.encoder.fixed.names:
        per_cut = f", except for the terms {spec.options['nominal']}" if spec.options["nominal"] else ""
        name = " (proportional odds)" if spec.link.gives_odds_ratios and spec.design.scale is None else ""
        found.append(f"Each predictor shifts every cut of the scale by the same amount{name}{per_cut}.")
    if spec.design.scale is not None:
        found.append(f"The terms {spec.options['scale']} widen or narrow the latent distribution, and no others do.")
    if groups := _groups(result):
        found.append(
            f"The {groups} effects are normal, and independent of the predictors. Given them, ratings are independent."
        )
    elif is_marginal(result) and result.cluster:
        found.append(f"Ratings of one {result.cluster} may be related in any way; all others are independent.")
    else:
        found.append("The ratings are independent of each other, given the predictors.")
    missing = "Missing ratings" if spec.study.time is None else "Dropout and missed ratings"
    if groups:
        seen = "the other ratings" if spec.study.time is None else "earlier ratings"
        found.append(
            f"{missing} may depend on the predictors and on {seen}, but not on the unseen rating (missing at random)."
        )
    else:
        found.append(
            f"{missing} may depend on the predictors, but on no rating, seen or unseen (missing completely at random)."
        )
    return [*found, "An effect is causal only if the study's design makes it so."]


def methods(result: Result, prob: float) -> str:
    spec, groups = result.spec, _groups(result)
    kind = "marginal model" if result.is_marginal else "mixed model" if groups else "model"
    extras = [f", with {key} effects {spec.options[key]}" for key in ("nominal", "scale") if spec.options[key]]
    targets = "All effects are population-averaged." if result.is_marginal else ""
    if groups:
        targets = (
            f"Conditional effects hold the {groups} effects fixed; population-averaged ones average the probabilities "
            "over their distribution and over the reference population that each table names."
        )
    software = ", ".join(f"{name} {number}" for name, number in versions(result).items())
    sentences = [
        f"Ratings of {spec.outcome} ({level_order(spec)}) were analysed with a cumulative {spec.link.name} {kind}, "
        f"{spec.formula}{''.join(extras)}, with {spec.options['thresholds']} thresholds.",
        f"Reference levels: {references(spec)}. Rows: {rows_used(spec)}.",
        result.estimation(prob),
        targets,
        f"Software: {software}.",
    ]
    return " ".join(filter(None, sentences))
