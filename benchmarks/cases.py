"""The data sets and the model fitted to each. Ratings are coded 1..K."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


class Absent(Exception):
    """A peer or a data set that this machine lacks."""


@dataclass(frozen=True)
class Case:
    """A model, on a real `file` or else on a simulated trial of `patients` by `visits`."""

    patients: int = 0
    visits: int = 0
    fixed: str = "treatment + visit + age"
    groups: tuple[str, ...] = ("patient",)
    slope: str | None = None
    link: str = "logit"
    categories: int = 4
    outcome: str = "y"
    file: str | None = None

    @property
    def formula(self) -> str:
        return self.formula_with(self.outcome, self.fixed, self.slope)

    def formula_with(self, outcome: str, fixed: str, slope: str | None) -> str:
        effects = f"1 + {slope}" if slope else "1"
        return " + ".join([f"{outcome} ~ {fixed}", *(f"({effects} | {group})" for group in self.groups)])

    def data(self, seed: int) -> pd.DataFrame:
        return _read(self.file) if self.file else _simulate(self, seed)


def _read(file: str) -> pd.DataFrame:
    if not (REAL_DATA / file).exists():
        raise Absent(f"no {file}")
    # `class` is a Python keyword, which a formula would have to quote.
    return pd.read_csv(REAL_DATA / file, sep=None, engine="python").rename(columns={"class": "classroom"})


def _simulate(case: Case, seed: int) -> pd.DataFrame:
    """A two-arm trial with a patient sd of 1.5 on the logit scale, drawn without the package under test."""
    rng = np.random.default_rng(seed)
    patient, visit = np.divmod(np.arange(case.patients * case.visits), case.visits)
    age = rng.normal(50, 10, case.patients)[patient]
    dose = rng.normal(size=patient.size)
    latent = -0.7 * (patient % 2) - 0.8 * visit / case.visits
    latent += 0.03 * (age - 50) * ("age" in case.fixed) + 0.5 * dose * ("dose" in case.fixed)
    latent += 1.5 * rng.normal(size=case.patients)[patient] * bool(case.groups)
    # 1.7 is the usual ratio of logit to probit coefficients, so both links give like ratings.
    latent += rng.logistic(size=patient.size) if case.link == "logit" else rng.normal(0, 1.7, patient.size)
    return pd.DataFrame(
        {
            "y": 1 + np.searchsorted(np.linspace(-2, 1.5, case.categories - 1), latent),
            "patient": patient,
            "treatment": pd.Categorical.from_codes(patient % 2, ["control", "active"]),
            "visit": pd.Categorical.from_codes(visit, [f"v{number}" for number in range(case.visits)]),
            "age": age,
            "dose": dose,
        }
    )


SMALL = Case(60, 3, "treatment + visit")
MEDIUM = Case(600, 4)
LARGE = Case(5000, 6)
FACTORS = Case(10_000, 3, "treatment + visit")
FEW_GROUPS = Case(12, 400, "treatment + dose")
NO_GROUP = Case(600, 4, groups=())
# The simulated patients all have the same slope, so its sd is 0 and its correlation is unknown.
NULL_SLOPES = Case(5000, 6, "treatment + visit + age + dose", slope="dose")
MILLION = Case(100_000, 10)
SLOPES = Case(file="schizophrenia.csv", outcome="imps79o", fixed="TxDrug * SqrtWeek", groups=("id",), slope="SqrtWeek")
NESTED = Case(file="tvsfp.csv", outcome="thksord", fixed="thkspre + cc * tv", groups=("school", "classroom"))
CROSSED = Case(
    file="trolley.csv", outcome="response", fixed="action + intention + contact", groups=("id", "story"), categories=7
)
