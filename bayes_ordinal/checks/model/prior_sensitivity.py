"""Power-scaling: how far each parameter moves when the prior or the likelihood counts a little more or less."""

import numpy as np

from bayes_ordinal.checks.calls import fit_call
from bayes_ordinal.checks.predictive.replicates import thinned
from bayes_ordinal.checks.verdict import Verdict, judged, skipped
from bayes_ordinal.errors import listing
from bayes_ordinal.inference.nuts.empty_levels import merge_empty_runs
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.priors.prior import Assigned
from bayes_ordinal.model.priors.standardise import prior_rules
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.delta import DeltaResult
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.group_effects import integrate_groups, of_sets
from bayes_ordinal.results.guards import has_covariance, has_draws
from bayes_ordinal.results.result import Result
from bayes_ordinal.simulation.calibration.prior import log_prior

# ArviZ's own defaults.
_MOST, _POWERS = 0.05, (0.99, 1.01)
_WIDER = 4
_COEFFICIENTS = ("beta", "nominal", "log_scale")
_FEWEST_DRAWS, _MOST_DRAWS = 200, 4000
# Rows times nodes times draws for the likelihood, and rows times draws at a time.
_BUDGET, _CHUNK = 60_000_000, 2**20

type Weighed = tuple[np.ndarray, np.ndarray]  # draw x parameter, and draw x the parts of a log density


def _sensitivity(draws: np.ndarray, parts: np.ndarray) -> np.ndarray:
    from arviz_stats.base import array_stats

    log_density = parts.sum(axis=1)
    if np.ptp(log_density) < 1e-6:
        return np.zeros(draws.shape[1])
    # Powers this near 1 give weights that need no smoothing.
    weights = [np.exp((power - 1) * (log_density - log_density.mean()))[None] for power in _POWERS]
    with np.errstate(all="ignore"):
        return np.nan_to_num([array_stats.power_scale_sense(x[None], *weights, *_POWERS) for x in draws.T])


def _log_priors(spec: Spec, parameters: Parameters) -> np.ndarray:
    """By draw and each of `spec.priors`, which come in the order of the blocks."""
    # Thresholds inside a run of empty levels reach no coefficient, and would only add noise.
    merged, parts = merge_empty_runs(spec), []
    cuts = [spec.levels.index(level) - 1 for level in merged.levels[1:]]
    for name, values in log_prior(merged, parameters._replace(thresholds=parameters.thresholds[:, cuts])).items():
        if name in ("standard_beta", "standard_log_scale"):
            parts.append(values)
        elif name == "standard_nominal":
            parts.append(values.reshape(len(values), spec.design.nominal.shape[1], -1).sum(axis=2))
        else:
            parts.append(values.sum(axis=1, keepdims=True))
    return np.hstack(parts)


def _of_posterior(fit: Fit) -> tuple[Weighed, Weighed]:
    spec, total = fit.spec, len(fit.parameters.thresholds)
    prior = thinned(fit, min(total, _MOST_DRAWS))[0]
    plan, effects = fit.plan, fit.plan.integrated_effects
    nodes = fit.sampling.nodes or 11
    count = min(total, np.clip(_BUDGET // (len(plan.blocks.rows) * nodes**effects), _FEWEST_DRAWS, _MOST_DRAWS))
    (parameters, known), size = thinned(fit, count), max(1, _CHUNK // len(spec.y))
    copies = spec.frequency if plan.integrated is None else spec.group_copies(plan.integrated)
    loglik = [
        integrate_groups(plan, parameters.take(sets), of_sets(known, sets), nodes)[0] @ copies
        for sets in (slice(start, start + size) for start in range(0, count, size))
    ]
    return (
        (spec.layout.flatten(prior), _log_priors(spec, prior)),
        (spec.layout.flatten(parameters), np.concatenate(loglik)[:, None]),
    )


def _of_mode(result: DeltaResult) -> tuple[Weighed, Weighed]:
    """From the normal approximation. Correlations stay put, as normal draws would leave their range."""
    spec, z = result.spec, np.random.default_rng(0).standard_normal((_MOST_DRAWS, result.root.shape[1]))
    draws = result.estimate + z @ result.root.T * (spec.layout.kinds != "cor")
    with np.errstate(all="ignore"):
        priors = _log_priors(spec, spec.layout.unflatten(draws))
    priors[:, [item.kind == "cor" for item in spec.priors]] = 0
    return (draws, priors), (draws, (-(z * z).sum(axis=1) / 2 - priors.sum(axis=1))[:, None])


def _at_fault(draws: np.ndarray, log_priors: np.ndarray) -> np.ndarray:
    """Parameter by prior: whether scaling that prior alone moves its mean and sd at least half as far as any does."""
    z, logs = (draws - draws.mean(axis=0)) / draws.std(axis=0), log_priors - log_priors.mean(axis=0)
    moves = np.hypot(z.T @ logs, (z * z).T @ logs / 2)
    return moves >= moves.max(axis=1, keepdims=True) / 2


def _column_sds(spec: Spec) -> dict[str, float]:
    """By the name of a prior, the sd of the column that its parameter multiplies; 1 for a group's intercept."""
    encoder, design = spec.encoder, spec.design
    fixed = np.array(encoder.fixed.names, str)
    found = dict(zip(fixed[~encoder.is_nominal], design.x.std(axis=0), strict=True))
    for place, column in enumerate(fixed[encoder.is_nominal]):
        found[column] = found[f"nominal({column})"] = design.nominal[:, place].std()
    for place, column in enumerate(encoder.scale.names):
        found[f"log_scale({column})"] = design.scale[:, place].std()
    for group, z in zip(spec.groupings, design.z, strict=True):
        for effect, sd in zip(group.effects, z.std(axis=0), strict=True):
            found[f"sd({effect} | {group.name})"] = sd or 1.0
    return found


def _looser(spec: Spec, blamed: list[Assigned], draws: np.ndarray) -> dict[str, str]:
    """The user's priors, with those at fault four times as wide as the default. Other thresholds get the default."""
    priors, sds = dict(spec.options["priors"]), _column_sds(spec)
    for item in blamed:
        default = prior_rules(spec.encoder)[item.kind].default
        width = _WIDER * default.numbers[2] / sds.get(item.name, 1.0)
        if item.kind == "cor":
            priors[item.name] = "lkj(1)"
        elif item.kind == "sd":
            priors[item.name] = f"half_student_t(3, {width:.2g})"
        elif item.kind != "thresholds":
            priors[item.name] = f"normal(0, {width:.2g})"
        elif item.by_user or item.prior != default:
            priors.pop("thresholds", None)
        else:
            # A user's prior is not at the mean of the predictors, so it must span wherever they put the thresholds.
            middle = np.median(draws[:, : len(spec.levels) - 1], axis=1)
            width = max(width, _WIDER * middle.std())
            priors["thresholds"] = f"induced_dirichlet(1, {np.median(middle):.0f}, {width:.2g})"
    return priors


def prior_sensitivity(result: Result) -> Verdict:
    if has_draws(result):
        parts = _of_posterior(result)
    elif has_covariance(result) and result.uses_priors:
        parts = _of_mode(result)
    else:
        return skipped("This result uses no prior.")
    prior, likelihood = (_sensitivity(*part) for part in parts)
    names, coefficient = np.array(result.spec.layout.names), np.isin(result.spec.layout.kinds, _COEFFICIENTS)
    sentences = []
    for chosen, what in ((coefficient, "coefficients"), (~coefficient, "other parameters")):
        if chosen.any():
            worst = np.flatnonzero(chosen)[prior[chosen].argmax()]
            sentences.append(
                f"Among the {what}, {names[worst]} is the most sensitive: {prior[worst]:.3f} to the prior and "
                f"{likelihood[worst]:.3f} to the likelihood."
            )
    finding = " ".join([*sentences, f"From {_MOST} on, a parameter counts as sensitive."])
    if not (flagged := coefficient & (prior >= _MOST)).any():
        return judged(finding, [])
    spec, (draws, log_priors) = result.spec, parts[0]
    faults = _at_fault(draws[:, flagged], log_priors).any(axis=0)
    blamed = [item for item, at_fault in zip(spec.priors, faults, strict=True) if at_fault]
    culprits = [item.name for item in blamed]
    which = "the prior" if culprits == names[flagged].tolist() else f"the prior on {listing(culprits, 4)}"
    if (likelihood[flagged] >= _MOST).all():
        cause = f"{which} pulls against the data"
    else:
        cause = f"the data say little, so {which} decides"
    call = fit_call(result, priors=_looser(spec, blamed, draws))
    advice = f"For {listing(names[flagged], 4)}, {cause}. Justify the priors, and report a fit with looser ones too:"
    return judged(finding, [f"{advice}\n{call}"])
