"""The `[power]` table of an analysis file."""

from typing import Any

import pandas as pd

from bayes_ordinal.errors import InputError
from bayes_ordinal.io.analysis.analysis import Analysis
from bayes_ordinal.io.analysis.keys import POWER
from bayes_ordinal.io.load import load
from bayes_ordinal.results.table import Table
from bayes_ordinal.simulation.designs import crossover_trial, parallel_trial
from bayes_ordinal.simulation.dropout import Dropout
from bayes_ordinal.simulation.power.power import power
from bayes_ordinal.simulation.shares import trial_parameters


def _design(analysis: Analysis, plan: dict[str, Any]) -> pd.DataFrame:
    """One patient for each arm or sequence, or else the data's own patients."""
    if "design" not in plan:
        if "data" not in analysis.settings:
            raise InputError("Say what a trial looks like: add [power.design] with visits and arms, or name data.")
        return analysis.data()
    design = plan["design"]
    if "sequences" not in design:
        return parallel_trial(max(1, len(design.get("arms", "ab"))), **design)
    if len(design) > 1:
        raise InputError("[power.design] takes sequences for a crossover, or visits and arms, but not both.")
    return crossover_trial(max(1, len(design["sequences"])), **design)


def _parameters(analysis: Analysis, plan: dict[str, Any]) -> Any:
    if ("fit" in plan) == ("parameters" in plan or "protocol" in plan):
        raise InputError(
            "State the truth in one way: by [power.protocol] and [power.parameters], or by a saved pilot as fit under "
            "[power]."
        )
    if "fit" in plan:
        return load(analysis.located(plan["fit"]))
    stated = trial_parameters(**plan["protocol"], **analysis.chosen(["link"])) if "protocol" in plan else {}
    if twice := stated.keys() & plan.get("parameters", {}).keys():
        raise InputError(f"[power.protocol] already fixes {min(twice)!r}. Take it out of [power.parameters].")
    return stated | plan.get("parameters", {})


def planned_power(analysis: Analysis, progress: bool) -> Table:
    plan = analysis.settings.get("power", {})
    if "groups" not in plan:
        raise InputError("Add a [power] table to the analysis file, with the sizes to try, such as groups = [60, 120].")
    for key, value in analysis.chosen(["weights", "group_weights", "thresholds"]).items():
        if value != "flexible":
            raise InputError(f"Power is for unweighted ratings and flexible thresholds. Take {key!r} out of the file.")
    if analysis.settings.get("absorbing"):
        raise InputError("Simulated subjects can leave any level, so power cannot be found with 'absorbing'.")
    options = {key: plan[key] for key in POWER if key in plan}
    options |= analysis.chosen(
        ["levels", "link", "subject", "time", "schedule", "reference", "nominal", "scale", "seed"]
    )
    if options.get("engine") == "nuts":
        options |= analysis.chosen(["priors"])
    if isinstance(dropout := plan.get("dropout"), dict):
        options["dropout"] = Dropout(**dropout)
    formula = analysis.settings["formula"]
    return power(formula, _design(analysis, plan), _parameters(analysis, plan), progress=progress, **options)
