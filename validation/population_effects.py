"""How often default population effects cover the truth: `python -m validation.population_effects`.

Each trial is fitted with its formula and no other option. The truth is found by dense integration over the rows that
were planned, seen or not. Arguments are the number of trials, then `wald`, `gee` or `nuts`, then any designs' names.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import special

import bayes_ordinal as bo
from validation.designs import DESIGNS, Design

PASSES = (0.93, 0.97)
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(61)
ENGINES = {"wald": bo.wald, "gee": bo.gee, "nuts": lambda model: model.fit(draws=500, seed=1, progress=False)}


def true_odds(design: Design, rows: pd.DataFrame) -> np.ndarray:
    """By cut: the population's odds of a higher rating."""
    latent = design.eta(rows).to_numpy(float)[:, None] + design.group_sd(rows)[:, None] * NODES
    above = special.expit(latent[..., None] - design.thresholds).mean(axis=0).T @ WEIGHTS / WEIGHTS.sum()
    return above / (1 - above)


def covered(design: Design, engine: str, rng: np.random.Generator) -> np.ndarray:
    """By cut, at the last visit if the effect is given by visit. No interval counts as a miss."""
    seen, rows = design.simulate(rng)
    table = bo.contrast(ENGINES[engine](bo.Model(design.formula, seen)), design.variable, target="population")
    if design.time in table:
        last = table[design.time].iloc[-1]
        table = table[table[design.time] == last]
        rows = rows.groupby("patient").tail(1).assign(**{design.time: last})
    old, new = (true_odds(design, rows.assign(**{design.variable: arm})) for arm in np.unique(rows[design.variable]))
    return (table["lower"].to_numpy() <= new / old) & (new / old <= table["upper"].to_numpy())


def main(trials: str = "1000", engine: str = "wald", *names: str) -> int:
    warnings.simplefilter("ignore", bo.FitWarning)
    passed = True
    for place, (name, design) in enumerate(DESIGNS.items()):
        if names and name not in names:
            continue
        rng = np.random.default_rng([1, place])
        rates = np.mean([covered(design, engine, rng) for _ in range(int(trials))], axis=0)
        passed &= PASSES[0] <= rates.min() and rates.max() <= PASSES[1]
        print(
            f"| {name} | `{design.formula.replace('|', r'\|')}` | {rates.min():.1%} to {rates.max():.1%} |", flush=True
        )
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
