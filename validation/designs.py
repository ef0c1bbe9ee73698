"""Thirteen shapes of study, simulated with NumPy alone so that they owe nothing to the package.

In each, logit P(y <= k | effects) = thresholds[k] - eta(rows) - the row's group effects, which are independent normal
intercepts. So the population's P(y <= k) for a row is the mean of that over one normal with the sd `group_sd(rows)`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

# The chance of leaving after each rating, which loses about 30% of patients over three chances.
LEAVING = np.array([0.03, 0.08, 0.16, 0.30])
WEEKS = np.array([0, 2, 4, 6])

type Rows = Callable[[np.random.Generator], pd.DataFrame]
# From the planned rows to what is added to eta, by row or by row and cut.
type Fault = Callable[[pd.DataFrame, np.random.Generator], np.ndarray]


class Trial(NamedTuple):
    """Both have the rating `y`, from 1 to 4. `planned` also has the rows that were lost to dropout."""

    seen: pd.DataFrame
    planned: pd.DataFrame


@dataclass(frozen=True)
class Design:
    name: str
    formula: str  # the true model, as a user would write it
    variable: str  # of interest; its first level in sorted order is the reference
    rows: Rows  # the planned rows, by subject and then time
    eta: Callable[[pd.DataFrame], pd.Series]
    sds: Mapping[str, float]  # by grouping column
    time: str | None = None
    dropout: bool = False  # whether a patient may leave after each rating, more often after a high one
    thresholds: tuple[float, ...] = (-1.2, 0.0, 1.2)

    def group_sd(self, rows: pd.DataFrame) -> np.ndarray:
        """By row: the sd of the sum of its group effects."""
        return np.full(len(rows), np.sqrt(sum(sd**2 for sd in self.sds.values())))

    def simulate(self, rng: np.random.Generator, fault: Fault | None = None) -> Trial:
        rows = self.rows(rng)
        latent = self.eta(rows).to_numpy(float) + rng.logistic(size=len(rows))
        for column, sd in self.sds.items():
            latent += rng.normal(0, sd, rows[column].max() + 1)[rows[column]]
        shift = 0 if fault is None else fault(rows, rng).reshape(len(rows), -1)
        codes = (latent[:, None] + shift > self.thresholds).sum(axis=1)
        rows = rows.assign(y=codes + 1)
        if not self.dropout:
            return Trial(rows, rows)
        leaves = pd.Series(rng.random(len(rows)) < LEAVING[codes], dtype=int)
        has_left = leaves.groupby(rows["patient"]).cumsum() > leaves
        return Trial(rows[~has_left].reset_index(drop=True), rows)


def _grid(**sizes: int) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(sizes, np.indices(list(sizes.values())).reshape(len(sizes), -1), strict=True)))


def _arm(is_treated: pd.Series) -> np.ndarray:
    return np.where(is_treated, "treated", "control")


def _treated(rows: pd.DataFrame) -> pd.Series:
    return (rows["arm"] == "treated").astype(float)


def _fixed_visits(rng: np.random.Generator) -> pd.DataFrame:
    grid = _grid(patient=150, visit=len(WEEKS))
    return pd.DataFrame({"patient": grid.patient, "arm": _arm(grid.patient % 2), "week": WEEKS[grid.visit]})


def _actual_days(rng: np.random.Generator) -> pd.DataFrame:
    """A visit after baseline falls within two days of `planned_day`."""
    rows = _fixed_visits(rng)
    planned = 7 * rows.pop("week")
    return rows.assign(planned_day=planned, day=planned + (planned > 0) * rng.integers(-2, 3, len(rows)))


def _with_covariate(rng: np.random.Generator) -> pd.DataFrame:
    """Stress has a level for each patient, and varies around it."""
    rows = _fixed_visits(rng)
    own = rng.normal(0, 0.6, rows.patient.max() + 1)[rows.patient]
    return rows.assign(stress=own + rng.normal(0, 0.8, len(rows)))


def _crossover(rng: np.random.Generator) -> pd.DataFrame:
    grid = _grid(patient=120, period=2)
    return grid.assign(arm=_arm((grid.patient + grid.period) % 2), period=grid.period + 1)


def _sites(sites: int, rng: np.random.Generator) -> pd.DataFrame:
    grid = _grid(site=sites, patient=30)
    return grid.assign(arm=_arm(grid.site % 2), patient=np.arange(len(grid)))


def _stepped_wedge(rng: np.random.Generator) -> pd.DataFrame:
    """Two of 12 sites start the treatment in each period after the first. Each period has ten new patients a site."""
    grid = _grid(site=12, period=7, patient=10)
    return grid.assign(arm=_arm(grid.period > grid.site // 2), period=grid.period + 1, patient=np.arange(len(grid)))


def _crossed(rng: np.random.Generator) -> pd.DataFrame:
    """Each item is seen in both conditions, by different people."""
    grid = _grid(person=48, item=32)
    return grid.assign(condition=np.where((grid.person + grid.item) % 2, "primed", "neutral"))


def _questionnaire(rng: np.random.Generator) -> pd.DataFrame:
    grid = _grid(person=150, item=6)
    return grid.assign(item="q" + (grid["item"] + 1).astype(str), group=np.where(grid.person % 2, "young", "old"))


_ITEMS = {"q1": 0.0, "q2": -0.6, "q3": 0.4, "q4": -0.2, "q5": 0.3, "q6": -0.9}

_FOLLOWED = [
    Design(
        "fixed visits", "y ~ arm * week + (1 | patient)", "arm", _fixed_visits,
        lambda rows: 0.4 - (0.05 + 0.15 * _treated(rows)) * rows["week"], {"patient": 1.5}, "week",
    ),
    Design(
        "actual days", "y ~ arm * day + (1 | patient)", "arm", _actual_days,
        lambda rows: 0.4 - (0.05 + 0.15 * _treated(rows)) * rows["day"] / 7, {"patient": 1.5}, "day",
    ),
    Design(
        "time-varying covariate", "y ~ arm * week + stress + (1 | patient)", "arm", _with_covariate,
        lambda rows: 0.4 - (0.05 + 0.15 * _treated(rows)) * rows["week"] + 0.5 * rows["stress"], {"patient": 1.5},
        "week",
    ),
]  # fmt: skip
_OTHERS = [
    Design(
        "crossover", "y ~ arm + period + (1 | patient)", "arm", _crossover,
        lambda rows: 0.6 - 0.8 * _treated(rows) - 0.2 * rows["period"], {"patient": 1.5}, "period",
    ),
    *(
        Design(
            f"{sites} sites randomised whole", "y ~ arm + (1 | site)", "arm", partial(_sites, sites),
            lambda rows: 0.3 - 0.6 * _treated(rows), {"site": 0.5},
        )
        for sites in (8, 12, 20)
    ),
    Design(
        "stepped wedge", "y ~ arm + factor(period) + (1 | site)", "arm", _stepped_wedge,
        lambda rows: 0.6 - 0.6 * _treated(rows) - 0.08 * rows["period"], {"site": 0.5}, "period",
    ),
    Design(
        "people crossed with items", "y ~ condition + (1 | person) + (1 | item)", "condition", _crossed,
        lambda rows: 0.5 * (rows["condition"] == "primed") - 0.25, {"person": 1.0, "item": 0.6},
    ),
    Design(
        "questionnaire", "y ~ group + item + (1 | person)", "group", _questionnaire,
        lambda rows: 0.6 * (rows["group"] == "young") + rows["item"].astype(str).map(_ITEMS), {"person": 1.5},
    ),
]  # fmt: skip
_WITH_DROPOUT = [replace(design, name=f"{design.name}, dropout", dropout=True) for design in _FOLLOWED]
DESIGNS = {design.name: design for design in (*_FOLLOWED, *_WITH_DROPOUT, *_OTHERS)}
