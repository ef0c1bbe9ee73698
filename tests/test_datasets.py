"""The bundled data sets, against tables printed by R from the source packages."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_ordinal as bo


@pytest.mark.parametrize(
    ("name", "outcome", "levels", "group", "shape", "references"),
    [
        ("pain", "pain", ["none", "mild", "moderate", "severe"], "patient", (60, 3), {"visit": "baseline"}),
        ("respiratory", "status", ["poor", "good", "excellent"], "patient", (111, 4), {"treatment": "placebo"}),
        ("inhaler", "rating", [1, 2, 3, 4], "subject", (286, 2), {}),
        ("wine", "rating", [1, 2, 3, 4, 5], "judge", (9, 8), {"temp": "cold", "contact": "no"}),
    ],
)
def test_design_and_level_order(name, outcome, levels, group, shape, references):
    data = bo.datasets.load(name)
    assert data[outcome].cat.ordered and list(data[outcome].cat.categories) == levels
    assert data.groupby(group).size().tolist() == [shape[1]] * shape[0]
    assert {column: data[column].cat.categories[0] for column in references} == references
    assert data.notna().all(axis=None)


def test_respiratory_matches_geepack():
    data = bo.datasets.load("respiratory")
    counts = pd.crosstab([data["visit"], data["treatment"]], data["status"])
    assert counts.loc[1].to_numpy().tolist() == [[10, 31, 16], [4, 32, 18]]
    assert counts.loc[4].to_numpy().tolist() == [[15, 26, 16], [9, 21, 24]]


def test_inhaler_matches_brms():
    data = bo.datasets.load("inhaler")
    assert pd.crosstab(data["treat"], data["rating"]).to_numpy().tolist() == [[147, 118, 15, 6], [211, 71, 2, 2]]


def test_wine_ratings_are_bands_of_the_score():
    data = bo.datasets.load("wine")
    assert data["rating"].tolist() == np.digitize(data["response"], [0, 20, 40, 60, 80]).tolist()


def test_pain_is_what_its_script_simulates():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "simulate_pain.py"))
    assert bo.datasets.load("pain").to_dict("list") == script["simulate"](seed=574).to_dict("list")


def test_unknown_name_suggests_one():
    with pytest.raises(bo.InputError, match="Did you mean 'wine'"):
        bo.datasets.load("wines")
