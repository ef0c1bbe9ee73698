"""Power-scaling: how far each parameter moves when the prior or the likelihood counts a little more or less."""

import numpy as np

from bayes_ordinal.checks.calls import fit_call
from bayes_ordinal.checks.replicates import thinned
from bayes_ordinal.checks.verdict import Verdict, judged, skipped
from bayes_ordinal.errors import listing
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.group_effects import integrate_groups, of_sets
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.wald_fit import WaldFit
from bayes_ordinal.simulation.prior import log_prior
from bayes_ordinal.spec.priors import DEFAULTS
from bayes_ordinal.spec.spec import Spec

# ArviZ's own defaults.
_MOST, _POWERS = 0.05, (0.99, 1.01)
_COEFFICIENTS = ("beta", "nominal", "log_scale")
_FEWEST_DRAWS, _MOST_DRAWS = 200, 4000
# Rows times nodes times draws for the likelihood, and rows times draws at a time.
_BUDGET, _CHUNK = 60_000_000, 2**20

type Weighed = tuple[np.ndarray, np.ndarray]  # draw x parameter, and a log density by draw


def _sensitivity(draws: np.ndarray, log_density: np.ndarray) -> np.ndarray:
    from arviz_stats.base import array_stats

    if np.ptp(log_density) < 1e-6:
        return np.zeros(draws.shape[1])
    # Powers this near 1 give weights that need no smoothing.
    weights = [np.exp((power - 1) * (log_density - log_density.mean()))[None] for power in _POWERS]
    with np.errstate(all="ignore"):
        return np.nan_to_num([array_stats.power_scale_sense(x[None], *weights, *_POWERS) for x in draws.T])


def _of_posterior(fit: Fit) -> tuple[Weighed, Weighed]:
    spec, total = fit.spec, len(fit.parameters.thresholds)
    prior = thinned(fit, min(total, _MOST_DRAWS))[0]
    effects = 0 if spec.integrated is None else len(spec.groupings[spec.integrated].effects)
    nodes = fit.sampling.nodes or 11
    count = min(total, np.clip(_BUDGET // (len(spec.blocks.rows) * nodes**effects), _FEWEST_DRAWS, _MOST_DRAWS))
    (parameters, known), size = thinned(fit, count), max(1, _CHUNK // len(spec.y))
    copies = spec.frequency if spec.integrated is None else spec.group_copies(spec.integrated)
    loglik = [
        integrate_groups(spec, parameters.take(sets), of_sets(known, sets), nodes)[0] @ copies
        for sets in (slice(start, start + size) for start in range(0, count, size))
    ]
    return (
        (spec.layout.flatten(prior), np.hstack(list(log_prior(spec, prior).values())).sum(axis=1)),
        (spec.layout.flatten(parameters), np.concatenate(loglik)),
    )


def _of_mode(result: WaldFit) -> tuple[Weighed, Weighed]:
    """From the normal approximation. Correlations stay put, as normal draws would leave their range."""
    spec, z = result.spec, np.random.default_rng(0).standard_normal((_MOST_DRAWS, result.root.shape[1]))
    draws = result.estimate + z @ result.root.T * (spec.layout.kinds != "cor")
    with np.errstate(all="ignore"):
        blocks = log_prior(spec, spec.layout.unflatten(draws))
    prior = np.hstack([values for name, values in blocks.items() if "_cor_" not in name]).sum(axis=1)
    return (draws, prior), (draws, -(z * z).sum(axis=1) / 2 - prior)


def _looser(spec: Spec, names: list[str]) -> dict[str, str]:
    """Four times the default's width for the named coefficients, in the place of any priors of the user's own."""
    encoder, design = spec.encoder, spec.design
    wider: dict[str, tuple[str, float]] = {}
    fixed = np.array(encoder.fixed.names, str)
    for columns, values in ((fixed[~encoder.is_nominal], design.x), (fixed[encoder.is_nominal], design.nominal)):
        for column, sd in zip(map(str, columns), [] if values is None else values.std(axis=0), strict=True):
            per_cut = any(f"{column} at {cut}" in names for cut in spec.layout.cuts)
            if per_cut or column in names:
                wider[column] = ("beta", sd)
            if per_cut:
                wider[f"nominal({column})"] = ("nominal", sd)
    for place, column in enumerate(encoder.scale.names):
        if (name := f"log_scale({column})") in names:
            wider[name] = ("log_scale", design.scale[:, place].std())
    return {key: f"normal(0, {4 * DEFAULTS[kind].numbers[2] / sd:.2g})" for key, (kind, sd) in wider.items()}


def prior_sensitivity(result: Result) -> Verdict:
    if isinstance(result, Fit):
        parts = _of_posterior(result)
    elif isinstance(result, WaldFit) and result.prior:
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
    cause = "the prior pulls against the data" if (likelihood[flagged] >= _MOST).all() else "the data say little"
    call = fit_call(result, priors=_looser(result.model.spec, names[flagged].tolist()))
    advice = f"For {listing(names[flagged], 4)}, {cause}. Justify the priors, and report a fit with looser ones too:"
    return judged(finding, [f"{advice}\n{call}"])
