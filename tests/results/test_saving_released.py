"""Fits that earlier releases saved, beside the numbers that they gave. See scripts/save_released_fits.py."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_ordinal as bo
from bayes_ordinal.model import build, columns
from bayes_ordinal.model.formula import bases, codings

FOLDER = Path(__file__).parents[1] / "data" / "released"
TERMS = [
    "ns(x, df=3) is now written cr(x, df=3)",
    "I(smoker + diabetic + obese) is now written I(smoker | diabetic | obese)",
    "is now written I((x > 3) | (z > 3))",
    "is now written I(sev in ['none', 'moderate', 'severe'])",
    "log(age, spare) is now written log(age)",
    "ignored - offset(z)",
]
NOTES = {
    "terms": TERMS,
    "terms-version-1": TERMS,
    "quoted": ["gave scale(`CD4+`) and scale(`CD4-`) the same centre"],
    "codings": [
        "C(sev, contr.poly, levels=['moderate', 'none', 'mild', 'severe'])",
        "C(week, contr.sum, levels=[2, 0, 4, 6])",
        "levels=['x 10', 'x 9']",
        "compare with 'placebo', and contrasts with 'drug'",
        "compare with 'c', and contrasts with 'a'",
    ],
    "weights": ["ignored the weights in the centres and knots of scale(age), bs(x, df=4)"],
    "long-scale": [],
    "labels": [],
    "visits": [],
}


def assert_gives(fit, then, by=None):
    new = pd.DataFrame(then["new"])
    tables = {"summary": fit.summary(), "probabilities": bo.probabilities(fit, new, by="arm", target="population")}
    tables |= {name: bo.contrast(fit, name, newdata=new, by=by, target="population") for name in then["contrasts"]}
    for key, table in tables.items():
        np.testing.assert_allclose(table[["estimate", "lower", "upper"]], then["tables"][key], 1e-7, 1e-12, err_msg=key)
    assert [group.labels.tolist() for group in fit.spec.groupings] == then["groups"]
    assert list(fit.idata["posterior"].indexes["term"]) == list(fit.spec.encoder.fixed.names)


@pytest.mark.parametrize("name", NOTES)
def test_a_released_fit_gives_the_numbers_that_it_gave(name, tmp_path, monkeypatch):
    monkeypatch.delattr(build, "read_rows")
    fit, then = bo.load(FOLDER / f"{name}.nc"), json.loads((FOLDER / f"{name}.json").read_text())
    assert_gives(fit, then)
    notes = [note for note in fit.spec.notes if "earlier release" in note]
    assert len(notes) == len(NOTES[name]) and all(part in " ".join(notes) for part in NOTES[name])
    if not any("now written" in note for note in notes):
        assert fit.model.parameter_names == then["names"]
    fit.save(tmp_path / "fit.nc")
    again = bo.load(tmp_path / "fit.nc")
    assert_gives(again, then)
    assert repr(again.model) == repr(fit.model)


def test_a_fit_says_when_its_default_prior_is_no_longer_the_default():
    spec = bo.load(FOLDER / "long-scale.nc").spec
    then, now = spec.priors[0].prior, bo.Model(spec.formula, spec.source, **spec.options).spec.priors[0].prior
    assert str(then) == "student_t(3, 0, 2.5)"
    assert any(f"thresholds ~ {then}. A new model would take {now}" in note for note in spec.notes) == (then != now)


def test_version_3_still_opens_and_fits_nothing_again(monkeypatch):
    monkeypatch.delattr(build, "read_rows")
    monkeypatch.delattr(bases, "_quantiles")
    monkeypatch.delattr(codings, "_matrix")
    monkeypatch.delattr(columns, "_full_rank")
    fit, then = bo.load(FOLDER / "version-3.nc"), json.loads((FOLDER / "version-3.json").read_text())
    assert_gives(fit, then, by=[])
    assert fit.model.parameter_names == then["names"]


def test_a_rewritten_formula_builds_the_model_that_was_sampled():
    spec = bo.load(FOLDER / "terms.nc").spec
    fresh = bo.Model(spec.formula, spec.source, **spec.options).spec
    np.testing.assert_allclose(fresh.design.x, spec.design.x)
    assert [p for p in fresh.priors if p.by_user] == [p for p in spec.priors if p.by_user] != []
    assert spec.left_out == fresh.left_out == {"missing y": 1}
