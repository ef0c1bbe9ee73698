"""What the polynomial does to the posterior, on random trials: `python -m validation.interpolation [TRIALS]`.

Weights take each run's draws to the posterior under four times the nodes, so the gaps hold next to no sampling noise.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

import bayes_ordinal as bo
from bayes_ordinal.compute.threads import serial_blas
from bayes_ordinal.inference.density.mode import evaluate
from bayes_ordinal.inference.density.problem import parameters_at
from bayes_ordinal.inference.nuts.fast_path import choose_coordinates, find_rough_mode
from bayes_ordinal.inference.nuts.interpolation import interpolated
from bayes_ordinal.inference.nuts.sampler import Run, run_nuts
from bayes_ordinal.inference.nuts.whitened import Whitened
from bayes_ordinal.results.plan import choose_plan

GROUPS = ("(1 | patient)",) * 3 + ("", "(1 + visit | patient)", "(1 | patient) + (1 | rater)")


class Gaps(NamedTuple):
    """The largest over the parameters."""

    error: float  # the sd of the error in the log-density
    mean: float  # in posterior sds
    sd: float  # as a share of itself
    tail: float  # in the probability beyond a limit of the 95% interval


def gaps(sampled: Whitened) -> Gaps:
    density, spec = sampled.density, sampled.density.spec
    x = run_nuts(sampled.for_nutpie(), Run(1000, 4, 1, False, 150, 0.8)).variables["x"].reshape(4000, -1)
    exact = Whitened(density.with_nodes(4 * density.nodes), sampled.frame)
    error = evaluate(exact, x, density.plan)[0] - evaluate(sampled, x, density.plan)[0]
    weights, draws = softmax(error), spec.layout.flatten(parameters_at(sampled.frame.at(x), density.problem)[0])
    z = (draws - draws.mean(axis=0)) / draws.std(axis=0)
    low, high = np.quantile(z, [0.025, 0.975], axis=0)
    beyond = np.hstack([z < low, z > high])
    means, tails = weights @ z, weights @ beyond - beyond.mean(axis=0)
    return Gaps(error.std(), *(abs(gap).max() for gap in (means, np.sqrt(weights @ z**2 - means**2) - 1, tails)))


def random_model(rng: np.random.Generator) -> bo.Model:
    """From 6 to 2,000 patients, with sds from 0 to 5, and often with a rare category or a strong effect."""
    groups, patients = rng.choice(GROUPS), int(np.exp(rng.uniform(np.log(6), np.log(2000))))
    visits = int(rng.choice([2, 3, 6] if patients > 40 else [5, 30, 200]))
    patient, visit = np.divmod(np.arange(patients * visits), visits)
    rater, age = rng.integers(0, rng.choice([3, 6, 15]), len(visit)), rng.normal(size=patients)[patient]
    sds = rng.choice([0, 0.3, 1, 2, 5], 3) * [1, "visit" in groups, "rater" in groups]
    effects = sds[:, None] * rng.normal(size=(3, max(patients, 15)))
    latent = effects[0, patient] + effects[1, patient] * visit / visits + effects[2, rater] / 2
    latent += rng.normal(0, 1.5) * (patient % 2) + 0.3 * age + rng.logistic(size=len(visit))
    y = np.searchsorted(np.quantile(latent, np.cumsum(rng.dirichlet([2] * rng.integers(2, 7)))[:-1]), latent)
    columns = {"patient": patient, "visit": visit, "rater": rater, "age": age, "treatment": patient % 2, "y": y}
    formula = " + ".join(filter(None, ["y ~ treatment + visit + age", groups]))
    link = rng.choice(["logit", "logit", "probit", "cloglog"])
    return bo.Model(formula, pd.DataFrame(columns), link=str(link), levels=range(y.max() + 1))


def main(trials: int = 200) -> None:
    found: dict[str, list[Gaps]] = {"polynomial": [], "quadrature": []}
    for trial in range(trials):
        with serial_blas(), np.errstate(all="ignore"):
            plan = choose_plan(random_model(np.random.default_rng(trial)).spec)
            density, frame = choose_coordinates(find_rough_mode(plan))
            if sampled := interpolated(density, frame, 18_400):
                found["polynomial"].append(gaps(sampled))
                found["quadrature"].append(gaps(Whitened(density, frame)))
    print(f"{len(found['polynomial'])} of {trials} trials were interpolated.")
    for name, rows in found.items():
        print(name, pd.DataFrame(rows).agg(["median", "max"]).round(4), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
