"""The report's assumptions, and a methods paragraph that can go into a paper."""

from bayes_ordinal.model.statement import level_order, references, rows_used
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.gee_fit import GeeFit
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.saved.write import versions


def uses_priors(result: Result) -> bool:
    return isinstance(result, Fit) or getattr(result, "prior", False)


def _groups(result: Result) -> str:
    """The grouping factors whose effects the result models."""
    return "" if isinstance(result, GeeFit) else " and ".join(group.name for group in result.spec.groupings)


def assumptions(result: Result) -> list[str]:
    spec, found = result.spec, []
    if spec.encoder.fixed.names:
        per_cut = f", except for the terms {spec.options['nominal']}" * bool(spec.options["nominal"])
        name = " (proportional odds)" * (spec.link.name == "logit" and spec.design.scale is None)
        found.append(f"Each predictor shifts every cut of the scale by the same amount{name}{per_cut}.")
    if spec.design.scale is not None:
        found.append(f"The terms {spec.options['scale']} widen or narrow the latent distribution, and no others do.")
    if groups := _groups(result):
        found.append(
            f"The {groups} effects are normal, and independent of the predictors. Given them, ratings are independent."
        )
    elif isinstance(result, GeeFit) and result.cluster:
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


def _estimation(result: Result, level: str) -> str:
    if isinstance(result, GeeFit):
        method = " ".join(result.method())
        return f"It was fitted by generalised estimating equations, with {level} confidence intervals. {method}"
    if not isinstance(result, Fit):
        how = "the posterior mode, under the priors above" if uses_priors(result) else "maximum likelihood"
        return (
            f"It was fitted by {how}, with {level} Wald confidence intervals, and the delta method for probabilities "
            f"and contrasts. {result.summary().attrs['notes'][0]} The estimates need no random seed."
        )
    run, (chains, draws, _), spec = result.sampling, result.draws.shape, result.spec
    integrated = ""
    if run.nodes is not None:
        integrated = (
            f" The {spec.groupings[spec.integrated or 0].name} effects were integrated out by adaptive quadrature "
            f"with {run.nodes} nodes, and drawn afterwards from their conditional distribution."
        )
    if run.interpolated:
        integrated += (
            " Over the bulk of the posterior, the log-density was interpolated by a polynomial; its error at the "
            f"draws had a standard deviation of {run.quadrature_error:.1g}."
        )
    return (
        f"The posterior, under the priors above, was sampled with the No-U-Turn sampler: {chains} "
        f"chain{'s' * (chains > 1)} of {draws:,} draws after {run.tune:,} warm-up steps, with seed {run.seed}."
        f"{integrated} R-hat was at most {result.r_hat.max():.3f}, the bulk effective sample size at least "
        f"{result.ess_bulk.min():,.0f}, and {result.divergences:,} draws diverged. Estimates are posterior means "
        f"(geometric means for ratios), with equal-tailed {level} credible intervals."
    )


def methods(result: Result, prob: float) -> str:
    spec, groups = result.spec, _groups(result)
    kind = "marginal model" if isinstance(result, GeeFit) else "mixed model" if groups else "model"
    extras = [f", with {key} effects {spec.options[key]}" for key in ("nominal", "scale") if spec.options[key]]
    targets = "All effects are population-averaged." if isinstance(result, GeeFit) else ""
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
        _estimation(result, f"{prob * 100:g}%"),
        targets,
        f"Software: {software}.",
    ]
    return " ".join(filter(None, sentences))
