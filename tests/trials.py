"""The one generator of simulated trials for the tests. It uses nothing from the package."""

import numpy as np
import pandas as pd
from twins import ERRORS


def trial(
    patients=60, visits=3, *, seed=0, sd=1.0, effect=-0.7, trend=-0.5, cuts=(-0.5, 1.0, 2.3), link="logit",
    columns=None, shift=None, leaving=0.0,
):  # fmt: skip
    """Columns patient, treatment, week, age and y (codes from 0). Age has no effect unless `shift` gives it one.

    `effect` is the drug's, and `trend` the change over `visits` weeks. `columns` maps further names, or those above,
    to functions of the rows and the random generator. `shift` is such a function too, added to the latent score.
    `leaving` is the chance of dropping out after a rating in the top category.
    """
    rng = np.random.default_rng(seed)
    patient, week = np.divmod(np.arange(patients * visits), visits)
    data = pd.DataFrame({"patient": patient, "treatment": np.where(patient % 2, "drug", "control"), "week": week})
    for name, column in (columns or {}).items():
        data[name] = column(data, rng)

    latent = effect * (patient % 2) + trend * week / visits + sd * rng.normal(size=patients)[patient]
    if shift is not None:
        latent += np.asarray(shift(data, rng))
    y = np.searchsorted(cuts, latent + ERRORS[link].rvs(size=len(data), random_state=rng))
    leaves = np.zeros(len(data), bool)
    if leaving:
        leaves = (y == len(cuts)) & (rng.random(len(data)) < leaving)
    if "age" not in data:
        data["age"] = rng.normal(50, 10, patients)[patient]
    return until_leaving(data.assign(y=y), leaves)


def until_leaving(data, leaves):
    """Each patient's rows up to and including the first that `leaves` marks."""
    leaves = pd.Series(leaves, data.index).astype(int)
    return data[leaves.groupby(data["patient"]).cumsum() - leaves == 0]


def arm(data, rng):
    """A column: the treatment as 0 or 1."""
    return data["patient"] % 2


def normal_by_row(data, rng):
    return rng.normal(size=len(data))


def normal_by_patient(data, rng):
    return rng.normal(size=data["patient"].nunique())[data["patient"]]


def choice_by_patient(values):
    """A column that gives each patient one of the values."""
    return lambda data, rng: rng.choice(values, data["patient"].nunique())[data["patient"]]
