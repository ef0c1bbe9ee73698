"""Whether the computation itself can be trusted."""

from bayes_ordinal.checks.verdict import Verdict, judged
from bayes_ordinal.results.delta import DeltaResult
from bayes_ordinal.results.fit import LEAST_ESS, Fit

_LEAST_BFMI = 0.3


def sampling(fit: Fit) -> Verdict:
    from arviz_stats.base import array_stats

    (chains, draws, _), error = fit.draws.shape, fit.sampling.quadrature_error
    bfmi = array_stats.bfmi(fit.idata["sample_stats"]["energy"].values).min()
    finding = (
        f"{fit.divergences:,} of {chains * draws:,} draws diverged, and {fit.at_max_depth:,} reached the greatest tree "
        f"depth. R-hat is at most {fit.r_hat.max():.3f}; ESS is at "
        f"least {fit.ess_bulk.min():,.0f} in the bulk and {fit.ess_tail.min():,.0f} in the tails; the energy's "
        f"E-BFMI is at least {bfmi:.2f}{'' if error is None else f'; the log-density is off by {error:.1g}'}."
    )
    advice = list(fit.sampling_problems)
    if not advice and not fit.ess_tail.min() >= LEAST_ESS:
        advice.append(f"The tail ESS is below {LEAST_ESS}, so interval limits are noisy. Fit with draws={4 * draws}.")
    if not bfmi >= _LEAST_BFMI:
        advice.append(f"E-BFMI below {_LEAST_BFMI} means poorly explored tails. Tighten priors or simplify the model.")
    return judged(finding, advice)


def convergence(result: DeltaResult) -> Verdict:
    """In the place of `sampling`, for the engines that search for one estimate."""
    outcome = "converged" if result.converged else "did not converge"
    return judged(f"Nothing was sampled; the {result.engine} search {outcome}.", list(result.findings))
