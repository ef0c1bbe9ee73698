"""Small data sets that come with the package."""

from importlib.resources import files

import pandas as pd

from bayes_ordinal.errors import unknown

__all__ = ["load"]

# The outcome is ordered, lowest first. A factor's first level is its reference.
_COLUMNS = {
    "pain": {
        "pain": pd.CategoricalDtype(["none", "mild", "moderate", "severe"], ordered=True),
        "treatment": pd.CategoricalDtype(["control", "treatment"]),
        "visit": pd.CategoricalDtype(["baseline", "week 2", "week 4"]),
    },
    "respiratory": {
        "status": pd.CategoricalDtype(["poor", "good", "excellent"], ordered=True),
        "treatment": pd.CategoricalDtype(["placebo", "active"]),
        "visit": pd.CategoricalDtype([1, 2, 3, 4]),
    },
    "inhaler": {"rating": pd.CategoricalDtype([1, 2, 3, 4], ordered=True)},
    "wine": {
        "rating": pd.CategoricalDtype([1, 2, 3, 4, 5], ordered=True),
        "temp": pd.CategoricalDtype(["cold", "warm"]),
        "contact": pd.CategoricalDtype(["no", "yes"]),
        "bottle": pd.CategoricalDtype(list(range(1, 9))),
        "judge": pd.CategoricalDtype(list(range(1, 10))),
    },
}


def load(name: str) -> pd.DataFrame:
    """A fresh copy of a bundled data set, a row per rating, with the outcome as an ordered Categorical.

    `"pain"`
        Simulated: 60 patients at 3 visits, from `pain ~ treatment + visit + (1 | patient)` with the logit link,
        thresholds -0.5, 1.0 and 2.3, treatment -0.7, week 2 -0.2, week 4 -0.4, and a patient sd of 1.
    `"respiratory"`
        A trial of 111 patients at 4 visits (Miller, Davis and Landis, 1993): `respdis` of the R package geepack.
    `"inhaler"`
        A crossover trial of 286 patients (Ezzet and Whitehead, 1991), from the R package brms.
    `"wine"`
        The bitterness of 8 bottles, rated by 9 judges (Randall, 1989), from the R package ordinal.

    >>> data = bo.datasets.load("pain")
    >>> data.shape, list(data["pain"].cat.categories)
    ((180, 4), ['none', 'mild', 'moderate', 'severe'])
    """
    if not isinstance(name, str) or name not in _COLUMNS:
        raise unknown("data set", name, _COLUMNS)
    with files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file).astype(_COLUMNS[name])
