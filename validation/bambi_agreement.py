"""Bambi's posterior for `model.to_bambi()` against ours: `python -m validation.bambi_agreement`."""

import sys
import warnings

import numpy as np
from arviz_stats.base import array_stats

import bayes_ordinal as bo

DRAWS = 5000
# In Monte Carlo standard errors of a difference.
MOST = 4.0


def errors_apart(model: bo.Model) -> dict[str, float]:
    """The largest difference in any parameter's posterior mean, and in its sd."""
    ours = model.fit(draws=DRAWS, seed=1, progress=False).draws
    bambi = model.to_bambi()
    posterior = bambi.fit(DRAWS, chains=4, random_seed=1, inference_method="nutpie", progressbar=False)["posterior"]
    terms = bambi.parameters["p"]
    names = ["threshold", *terms.common_terms, *(f"{name}_sigma" for name in terms.group_specific_terms)]
    theirs = np.concatenate([posterior[name].values.reshape(4, DRAWS, -1) for name in names], axis=-1)
    both, found = [np.ascontiguousarray(draws.transpose(2, 0, 1)) for draws in (ours, theirs)], {}
    for method, statistic in (("mean", np.mean), ("sd", np.std)):
        error = np.hypot(*(array_stats.mcse(draws, method=method) for draws in both))
        found[method] = abs(np.subtract(*(statistic(draws, axis=(1, 2)) for draws in both)) / error).max()
    return found


def main() -> int:
    warnings.filterwarnings("ignore", category=FutureWarning, module="bambi")
    respiratory, wine = bo.datasets.load("respiratory"), bo.datasets.load("wine")
    models = {
        "respiratory, logit, default priors": bo.Model("status ~ treatment * visit + (1 | patient)", respiratory),
        "wine, probit, stated priors": bo.Model(
            "rating ~ temp + contact + (1 | judge)", wine, link="probit",
            priors={"beta": "normal(0, 1)", "thresholds": "student_t(5, 0, 3)", "sd": "half_student_t(4, 1)"},
        ),
    }  # fmt: skip
    worst = 0.0
    for name, model in models.items():
        apart = errors_apart(model)
        worst = max(worst, *apart.values())
        print(f"{name}: means within {apart['mean']:.1f} and sds within {apart['sd']:.1f} Monte Carlo errors")
    return int(worst > MOST)


if __name__ == "__main__":
    sys.exit(main())
