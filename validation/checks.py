"""How often each model check warns on simulated trials, with and without a planted fault.

Run `python -m validation.checks` for parallel trials, and add `--designs` for each shape of study in `designs.py`.
The trials come from NumPy alone, so that they owe nothing to the package.
"""

import argparse
import warnings
import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import bayes_ordinal as bo
from bayes_ordinal.compute.threads import one_thread
from validation.designs import DESIGNS, Design, Fault

FORMULA = "pain ~ treatment + visit + (1 | patient)"
LEVELS = ["none", "mild", "moderate", "severe"]
CHECKS = ["category_fit", "proportional_odds", "group_slopes", "group_normality", "prior_sensitivity"]
# The chance of leaving after each rating, which loses about 30% of patients over three chances.
LEAVING = np.array([0.04, 0.10, 0.20, 0.35])


class Scenario(NamedTuple):
    patients: int
    visits: int
    treatment: tuple[float, ...] = (-0.7, -0.7, -0.7)  # by cut
    interaction: float = 0  # what treatment adds from the first visit to the last
    slope_sd: float = 0  # over the whole study
    two_kinds: bool = False  # patient effects of -2 or 2
    dropout: bool = False


CORRECT = {
    "60 x 3": Scenario(60, 3),
    "300 x 4": Scenario(300, 4),
    "1,000 x 4, dropout": Scenario(1000, 4, dropout=True),
}
FAULTY = {
    "category_fit": Scenario(300, 4, interaction=2),
    "proportional_odds": Scenario(300, 4, treatment=(-1.2, -0.4, 0.4)),
    "group_slopes": Scenario(300, 6, slope_sd=2.5),
    "group_normality": Scenario(300, 8, two_kinds=True),
}


def trial(scenario: Scenario, seed: int) -> pd.DataFrame:
    """The pain study's parameters with a patient sd of 1.5, and a fall of 0.4 over the visits."""
    rng, shape = np.random.default_rng([seed, *scenario[:2]]), (scenario.patients, scenario.visits)
    patient, visit = np.indices(shape)
    treated, time = patient % 2, visit / (scenario.visits - 1)
    u = rng.choice([-2, 2], (shape[0], 1)) if scenario.two_kinds else rng.normal(0, 1.5, (shape[0], 1))
    eta = u + (rng.normal(0, scenario.slope_sd, (shape[0], 1)) + scenario.interaction * treated - 0.4) * time
    cumulative = special.expit([-0.5, 1.0, 2.3] - treated[..., None] * np.array(scenario.treatment) - eta[..., None])
    y = (rng.random((*shape, 1)) > cumulative).sum(axis=-1)
    leaves = scenario.dropout & (rng.random(shape) < LEAVING[y])
    seen = leaves.cumsum(axis=1) - leaves == 0
    columns = {
        "patient": patient[seen],
        "treatment": np.array(["control", "treatment"])[treated[seen]],
        "visit": np.char.add("week ", (2 * visit[seen]).astype(str)),
    }
    return pd.DataFrame(columns).assign(pain=pd.Categorical.from_codes(y[seen], LEVELS, ordered=True))


def warning_rates(scenario: Scenario, trials: int, engine: str, draws: int) -> pd.Series:
    warned = []
    for seed in range(trials):
        model = bo.Model(FORMULA, trial(scenario, seed))
        result = model.fit(draws=draws, seed=seed, progress=False) if engine == "nuts" else getattr(bo, engine)(model)
        warned.append(bo.check(result).table.loc[CHECKS, "status"] == "warn")
    return pd.DataFrame(warned).mean()


def varying_effect(predictor: str, group: str, sd: float) -> Fault:
    """Each group gets its own effect, with a mean of 0, of a predictor's range from its least value to its greatest."""

    def fault(rows: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
        x, groups = rows[predictor].rank(method="dense").to_numpy(), rows[group].to_numpy()
        return rng.normal(0, sd, groups.max() + 1)[groups] * (x - x.mean()) / np.ptp(x)

    return fault


# Design, predictor, group and sd.
SLOPES = [
    ("people crossed with items", "condition", "person", 1.0),
    ("people crossed with items", "condition", "item", 1.0),
    ("stepped wedge", "arm", "site", 1.0),
]


def design_statuses(design: Design, trials: int, fault: Fault | None = None) -> pd.DataFrame:
    """Trial by check, from Wald fits. Each design has its own random numbers."""
    rng, found = np.random.default_rng(zlib.crc32(design.name.encode())), []
    with one_thread():
        for _ in range(trials):
            model = bo.Model(design.formula, design.simulate(rng, fault).seen)
            found.append(bo.check(bo.wald(model)).table["status"].drop("prior_sensitivity"))
    return pd.DataFrame(found)


def print_designs(names: list[str], trials: int, faulty: int) -> None:
    """A Markdown table of the share of trials that warn, and then how often a planted slope is found."""
    for place, name in enumerate(names):
        statuses = design_statuses(DESIGNS[name], trials)
        if not place:
            print("| design |", " | ".join(f"`{check}`" for check in statuses), "|")
            print("|---" * (1 + statuses.shape[1]) + "|")
        shares = [
            "-" if (found == "skipped").all() else f"{(found == 'warn').mean():.1%}" for _, found in statuses.items()
        ]
        print(f"| {name} |", " | ".join(shares), "|", flush=True)
    for name, predictor, group, sd in (planted for planted in SLOPES if planted[0] in names):
        found = design_statuses(DESIGNS[name], faulty, varying_effect(predictor, group, sd))["group_slopes"]
        print(f"{name}, {predictor} by {group} with an sd of {sd:g}: {(found == 'warn').mean():.0%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=["nuts", "wald", "gee"], default="nuts")
    parser.add_argument("--correct", type=int, default=300, help="trials of each correct model")
    parser.add_argument("--faulty", type=int, default=50, help="trials of each fault")
    parser.add_argument("--draws", type=int, default=1000, help="for each of four chains")
    parser.add_argument("--designs", nargs="*", choices=list(DESIGNS), help="these shapes of study, or all; by Wald")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bo.FitWarning)
    if options.designs is not None:
        print_designs(options.designs or list(DESIGNS), options.correct, options.faulty)
        return
    print(f"{'share of trials that warn':<28}", *CHECKS)
    for scenarios, trials, label in ((CORRECT, options.correct, "correct"), (FAULTY, options.faulty, "fault")):
        for name, scenario in scenarios.items():
            with one_thread():
                rates = warning_rates(scenario, trials, options.engine, options.draws)
            print(f"{f'{label}: {name}':<28}", *(f"{rates[c]:>{len(c)}.1%}" for c in CHECKS), flush=True)


if __name__ == "__main__":
    main()
