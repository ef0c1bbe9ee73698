"""Narrow, heavy-tailed priors against the data, compared with a grid: `python -m validation.conflict [SEEDS]`."""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import bayes_ordinal as bo


class Case(NamedTuple):
    """Two arms of patients with binary ratings. An arm has its count of patients by their number of events."""

    control: tuple[int, ...]
    treated: tuple[int, ...]
    df: float
    scale: float
    on_sd: bool = False

    @property
    def visits(self) -> int:
        return len(self.control) - 1

    def model(self) -> bo.Model:
        patients = [
            (arm, events)
            for arm, counts in enumerate((self.control, self.treated))
            for events in np.repeat(np.arange(len(counts)), counts)
        ]
        rows = [(i, arm, int(k < events)) for i, (arm, events) in enumerate(patients) for k in range(self.visits)]
        priors = {"arm": f"student_t({self.df}, 0, {self.scale})"}
        if self.on_sd:
            priors = {"arm": "student_t(3, 0, 10)", "sd": f"half_student_t({self.df}, {self.scale})"}
        formula = "y ~ arm" if self.visits == 1 else "y ~ arm + (1 | patient)"
        return bo.Model(formula, pd.DataFrame(rows, columns=["patient", "arm", "y"]), priors=priors)

    def exact(self) -> tuple[np.ndarray, np.ndarray]:
        """The values and the posterior shares of the parameter that has the narrow prior."""
        beta, of_beta = _axis(3, 10, -8, 8, 41) if self.on_sd else _axis(self.df, self.scale, -3, 9, 240)
        sd, of_sd = _axis(self.df, self.scale, 0, 6, 150) if self.on_sd else _axis(3, 2.5, 0, 6, 30)
        if self.visits == 1:
            sd, of_sd = np.zeros(1), np.zeros(1)
        cut, of_cut = _axis(3, 2.5, -3, 3, 41)
        nodes, weights = np.polynomial.hermite_e.hermegauss(24)
        heights = of_beta[:, None, None] + of_cut[:, None] + of_sd
        for arm, counts in enumerate((self.control, self.treated)):
            eta = (arm - 0.5) * beta[:, None, None, None] - cut[:, None, None] + sd[:, None] * nodes
            chance = special.expit(eta)
            for events, count in enumerate(counts):
                heights += count * np.log((chance**events * (1 - chance) ** (self.visits - events)) @ weights + 1e-300)
        shares = special.softmax(heights)
        return (sd, shares.sum(axis=(0, 1))) if self.on_sd else (beta, shares.sum(axis=(1, 2)))

    def draws(self, fit: bo.Fit) -> np.ndarray:
        return fit.draws[..., -1 if self.on_sd else 1]


def _axis(df: float, scale: float, low: float, high: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points that crowd into a Student-t prior's centre, and the log of the prior mass that each stands for."""
    edges = np.linspace(*np.arcsinh(np.array([low, high]) / scale), count + 1)
    x = (edges[1:] + edges[:-1]) / 2
    return scale * np.sinh(x), stats.t.logpdf(np.sinh(x), df) + np.log(np.cosh(x))


CASES = {
    "9 of 46 against 37": Case((37, 9), (9, 37), 4, 0.02),
    "a narrower prior": Case((37, 9), (9, 37), 4, 0.01),
    "Cauchy": Case((34, 12), (12, 34), 1, 0.0001),
    "30 degrees of freedom": Case((77, 3), (3, 77), 30, 0.06),
    "no conflict": Case((26, 20), (20, 26), 3, 0.02),
    "a group term": Case((20, 11, 6, 3), (3, 6, 11, 20), 4, 0.035),
    "a group term, Cauchy": Case((17, 11, 7, 5), (5, 7, 11, 17), 1, 0.001),
    "few groups": Case((4, 3, 2, 1, 0, 0, 0), (0, 0, 0, 1, 2, 3, 4), 3, 0.06),
    "on the sd": Case((14, 9, 7, 10), (10, 7, 9, 14), 4, 0.01, on_sd=True),
}


def run(name: str, seeds: int) -> bool:
    """Print a row of the table, and say whether every seed's mean is within 0.15 posterior sds."""
    case = CASES[name]
    (values, shares), model = case.exact(), case.model()
    fits = [model.fit(seed=seed, progress=False) for seed in range(seeds)]
    mean, means = shares @ values, np.array([case.draws(fit).mean() for fit in fits])
    gap = abs(means - mean).max() / np.sqrt(shares @ (values - mean) ** 2)
    figures = [f"{value:.3f}" for value in (shares @ (values < 0.5), mean, means.mean(), gap)]
    print(name, *figures, sum(bool(fit.problems) for fit in fits), sep="\t", flush=True)
    return bool(gap < 0.15)


if __name__ == "__main__":
    print("case\tshare below 0.5\texact mean\tsampled\tlargest gap in sds\tfits with a warning")
    right = [run(name, int(sys.argv[1]) if sys.argv[1:] else 20) for name in CASES]
    sys.exit(not all(right))
