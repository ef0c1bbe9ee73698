"""The level of Wald's and GEE's tests when groups are few: `python -m validation.few_groups [TRIALS [DESIGN...]]`.

Trials are simulated from the latent variable, without the package's own simulator. With no effect, a test should
reject in 5% of them. With one, the interval of the population contrast should cover it in 95%.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import bayes_ordinal as bo

TRIALS, THRESHOLDS, EFFECT = 2000, (-1.0, 0.3, 1.5), 0.8
NODES, MASS = special.roots_hermitenorm(40)


class Trial(NamedTuple):
    """`noise` is by row, the group effects and the error. `sd` is the effects', where a contrast is judged."""

    rows: pd.DataFrame
    formula: str
    noise: np.ndarray
    sd: float = np.nan

    def model(self, effect: float) -> bo.Model:
        y = np.digitize(effect * self.rows["x"] + self.noise, THRESHOLDS)
        return bo.Model(self.formula, self.rows.assign(y=y), levels=range(len(THRESHOLDS) + 1))


def by_site(rng: np.random.Generator, sites: int, sd: float = 0.5, sizes: tuple = (30,)) -> Trial:
    site = np.repeat(np.arange(sites), np.resize(np.repeat(sizes, 2), sites))
    noise = rng.normal(0, sd, sites)[site] + rng.logistic(size=len(site))
    return Trial(pd.DataFrame({"site": site, "x": site % 2}), "y ~ x + (1 | site)", noise, sd)


def with_visits(rng: np.random.Generator, sites: int) -> Trial:
    patient = np.arange(sites * 30 * 3) // 3
    site = patient // 30
    noise = rng.normal(0, 0.5, sites)[site] + rng.normal(0, 1, sites * 30)[patient] + rng.logistic(size=len(site))
    rows = pd.DataFrame({"site": site, "patient": patient, "x": site % 2})
    return Trial(rows, "y ~ x + (1 | site) + (1 | patient)", noise)


def within_sites(rng: np.random.Generator, sites: int, slope_sd: float) -> Trial:
    site, x = np.arange(sites * 40) // 40, np.arange(sites * 40) % 2
    effects = rng.normal(0, 0.5, sites)[site] + (x - 0.5) * rng.normal(0, slope_sd, sites)[site]
    formula = "y ~ x + (1 + x | site)" if slope_sd else "y ~ x + (1 | site)"
    return Trial(pd.DataFrame({"site": site, "x": x}), formula, effects + rng.logistic(size=len(x)))


def crossed(rng: np.random.Generator, people: int, items: int) -> Trial:
    person, item = np.divmod(np.arange(people * items), items)
    noise = rng.normal(0, 1, people)[person] + rng.normal(0, 0.5, items)[item] + rng.logistic(size=len(item))
    rows = pd.DataFrame({"person": person, "item": item, "x": item % 2})
    return Trial(rows, "y ~ x + (1 | person) + (1 | item)", noise)


DESIGNS: dict[str, Callable[[np.random.Generator], Trial]] = {
    **{f"{sites} sites": partial(by_site, sites=sites) for sites in (8, 12, 20)},
    **{f"{sites} sites, sd {sd}": partial(by_site, sites=sites, sd=sd) for sites in (8, 20) for sd in (0.2, 1)},
    "12 unequal sites": partial(by_site, sites=12, sizes=(8, 22, 60)),
    "8 sites, 3 visits": partial(with_visits, sites=8),
    "within 8 sites": partial(within_sites, sites=8, slope_sd=0),
    "slopes of 8 sites": partial(within_sites, sites=8, slope_sd=0.8),
    "8 items": partial(crossed, people=30, items=8),
}

CONTRASTED = ("8 sites", "12 sites", "20 sites", "12 unequal sites")


def _covers(result: bo.WaldFit | bo.GeeFit, sd: float) -> bool:
    """The population odds ratio at the middle cut. A trial without an interval counts as a miss."""
    below = special.expit(THRESHOLDS[1] - np.array([[0], [EFFECT]]) - sd * NODES) @ MASS / MASS.sum()
    row = bo.contrast(result, "x", target="population").set_index("cut").loc["1|2"]
    return bool(row["lower"] <= np.exp(-np.diff(special.logit(below))[0]) <= row["upper"])


def outcomes(trial: Trial, contrast: bool) -> dict[str, bool]:
    found = {}
    engines = {"Wald": bo.wald} if "item" in trial.rows else {"Wald": bo.wald, "GEE": bo.gee}
    null = trial.model(0)
    for name, engine in engines.items():
        result = engine(null)
        values = result.vectors[:, result.spec.layout.names.index("x")]
        found[f"{name} rejects"] = result.test(values, "identity", 0).values < 0.05
        if name == "Wald":
            found["z alone rejects"] = abs(values[0]) > special.ndtri(0.975) * result.summarise(values).std_error
    if contrast:
        model = trial.model(EFFECT)
        found |= {f"{name} covers": _covers(engine(model), trial.sd) for name, engine in engines.items()}
    return found


def rates(design: str, trials: int) -> pd.Series:
    rng = np.random.default_rng([1, list(DESIGNS).index(design)])
    with warnings.catch_warnings(action="ignore", category=bo.FitWarning):
        return pd.DataFrame(
            [outcomes(DESIGNS[design](rng), design in CONTRASTED) for _ in range(trials)], dtype=float
        ).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else TRIALS
    for design in sys.argv[2:] or DESIGNS:
        print(f"{design}: {', '.join(f'{key} {rate:.1%}' for key, rate in rates(design, count).items())}", flush=True)
