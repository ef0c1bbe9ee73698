import datetime
import json
import os
import subprocess
import sys
import uuid
import warnings
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from twins import dense

import bayes_ordinal as bo
from bayes_ordinal.model.formula import evaluate
from bayes_ordinal.model.terms.location import Location
from bayes_ordinal.results.saved.columns import pack_column, unpack_column
from scripts.simulate_pain import simulate

FORMULA = "pain ~ treatment + visit + (1 | patient)"
VERSION_1 = Path(__file__).parents[1] / "data" / "fit-version-1.nc"


def quick(formula, data, **options):
    with warnings.catch_warnings(action="ignore", category=bo.FitWarning):
        return bo.Model(formula, data, **options).fit(draws=50, chains=2, seed=1, progress=False)


def again(fit, folder):
    """The fit after saving and loading, which must be the same in all that can be seen."""
    fit.save(folder / "fit.nc")
    loaded = bo.load(folder / "fit.nc")
    assert repr(loaded) == repr(fit) and repr(loaded.model) == repr(fit.model)
    assert loaded.spec.options == fit.spec.options and loaded.sampling == fit.sampling
    for name in fit.idata.children:
        xr.testing.assert_identical(loaded.idata[name].to_dataset(), fit.idata[name].to_dataset())
    np.testing.assert_array_equal(loaded.spec.design.all_columns(), fit.spec.design.all_columns())
    return loaded


@pytest.fixture
def pain():
    return bo.datasets.load("pain").assign(week=lambda d: 2 * d["visit"].cat.codes, rater=np.arange(180) * 7 % 5)


@pytest.fixture(scope="module")
def fit():
    return quick(FORMULA, bo.datasets.load("pain"))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("pain ~ (1 | patient)", {"link": "cloglog", "time": "visit"}),
        ("pain ~ treatment * poly(week, 2)", {"reference": {"treatment": "treatment"}}),
        ("pain ~ treatment + week + (1 + week | patient)", {}),
        ("pain ~ treatment + (1 | patient) + (1 | rater)", {}),
        ("pain ~ visit + (1 | patient)", {"nominal": "~ treatment"}),
        ("pain ~ visit + (1 | patient)", {"scale": "~ treatment"}),
        ("pain ~ week + (1 | patient)", {"weights": "rater", "priors": {"week": "normal(0, 0.1)"}}),
        ("pain ~ week + (1 | patient)", {"levels": ["none", "mild", "unseen", "moderate", "severe"]}),
    ],
)
def test_every_kind_of_model_comes_back(pain, tmp_path, formula, options):
    fit = quick(formula, pain, **options)
    pd.testing.assert_frame_equal(again(fit, tmp_path).model.data, fit.model.data, check_index_type=False)


IDS = {
    "padded": lambda n: f"{n:03}",
    "mixed": lambda n: n if n % 2 else f"p{n}",
    "float": lambda n: n / 4,
    "huge": lambda n: 10**20 + n if n % 2 else f"{n}",
    "date": lambda n: datetime.date(2024, 1, 1) + datetime.timedelta(n),
    "timestamp": lambda n: pd.Timestamp("2024-03-01") + pd.Timedelta(days=n),
    "zoned": lambda n: pd.Timestamp("2024-03-01", tz="Europe/Oslo") + pd.Timedelta(days=n),
    "period": lambda n: pd.Period("2020-01") + n,
    "uuid": lambda n: uuid.UUID(int=n),
}


@pytest.mark.parametrize("kind", IDS)
def test_ids_keep_their_type(pain, tmp_path, kind):
    fit = quick(FORMULA, pain.assign(patient=[IDS[kind](n) for n in pain["patient"]]))
    assert again(fit, tmp_path).model.data["patient"].tolist() == fit.model.data["patient"].tolist()


def test_columns_of_any_type_and_the_rows_left_out(pain, tmp_path):
    rng = np.random.default_rng(0)
    data = pain.assign(
        pain=pd.cut(pain["pain"].cat.codes, [-np.inf, 0, 1, 3]),
        smoker=pd.array(rng.choice([True, False, None], 180, p=[0.5, 0.45, 0.05]), "boolean"),
        age=pd.array([None, *rng.integers(20, 80, 179)], "Int64"),
        dose=pd.cut(rng.random(180), 3),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(pain["week"], "W"),
        patient=pain["patient"].astype("string").mask(pain.index == 7),
    ).iloc[::-1]
    data.loc[[3, 4, 5], "pain"] = np.nan
    fit = quick("pain ~ smoker + age + dose + C(day) + (1 | patient)", data, reference={"smoker": True}, time="day")
    loaded = again(fit, tmp_path)
    assert len(loaded.spec.source) == 180 > len(loaded.model.data)
    pd.testing.assert_frame_equal(loaded.spec.source, fit.spec.source, check_index_type=False)


LABELS = st.one_of(
    *(st.text(), st.integers(), st.floats(allow_nan=False), st.dates(), st.times(), st.binary(), st.timedeltas()),
    *(st.decimals(allow_nan=False), st.tuples(st.integers(), st.text()), st.none()),
)


@given(st.lists(LABELS, max_size=8))
def test_any_labels_survive_json(labels):
    labels = ["text", Decimal("0.1"), *labels]
    values, about = pack_column(pd.Series(labels, dtype=object))
    back = unpack_column(values, json.loads(json.dumps(about)))
    assert [None if pd.isna(value) is True else value for value in back] == labels


def test_labels_stay_text(pain, tmp_path):
    levels = ["<script>", "=1+1", "$5 to $10", "a/b"]
    data = pain.assign(pain=pain["pain"].cat.rename_categories(levels), visit=pain["visit"].astype(str) + "/é")
    data = data.rename(columns={"pain": "a/b score", "patient": "site/id"})
    loaded = again(quick("`a/b score` ~ visit + (1 | `site/id`)", data), tmp_path)
    assert list(loaded.model.levels) == levels


def test_it_holds_no_other_column(pain, tmp_path):
    names = ["Quixote", "QUIXOTE"] * 90
    pain.assign(surname=names, patient="p" + pain["patient"].astype(str)).to_csv(tmp_path / "trial.csv", index=False)
    data = bo.read_table(tmp_path / "trial.csv")
    assert "Quixote" in str(data.attrs["notes"])
    data["patient"] = data["patient"].astype("category").cat.add_categories("Withdrawn")
    data.index = pd.Index(["Dulcinea"] * 180)
    quick(FORMULA, data, levels=pain["pain"].cat.categories).save(tmp_path / "fit.nc")
    content = (tmp_path / "fit.nc").read_bytes().lower()
    assert b"p17" in content
    assert not [word for word in (b"quixote", b"surname", b"withdrawn", b"dulcinea") if word in content]


def test_a_new_process_gets_the_same_fit_and_predictions(fit, tmp_path):
    idata = fit.idata.copy(deep=True)
    idata["sample_stats"]["diverging"].values[0, :3] = True
    diverged = replace(fit, idata=idata)
    diverged.save(tmp_path / "fit.nc")
    show = (
        "[fit.model.levels, fit.divergences, repr(fit), bo.predict(fit, target='group', seed=1).values.tolist(), "
        "bo.probabilities(fit, by='treatment', target='population').to_csv()]"
    )
    code = f"import bayes_ordinal as bo, json; fit = bo.load('fit.nc'); print(json.dumps({show}))"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == json.dumps(eval(show, {"bo": bo, "fit": diverged}))
    assert json.loads(done.stdout)[:2] == [["none", "mild", "moderate", "severe"], 3] and not done.stderr


def test_arviz_opens_it_and_added_groups_are_kept(fit, tmp_path):
    import arviz

    idata = fit.idata.copy()
    idata["mine"] = xr.Dataset({"score": ("patient", [0.5, 1.5])}, {"patient": [3, 4]})
    loaded = again(replace(fit, idata=idata), tmp_path)
    loaded.save(tmp_path / "fit.nc")
    with arviz.from_netcdf(tmp_path / "fit.nc") as tree:
        assert tree["posterior"]["beta"].sel(term="visit[week 4]").mean() == pytest.approx(fit.draws[..., 5].mean())
        assert tree["mine"]["score"].values.tolist() == [0.5, 1.5]


def test_effects_that_were_not_stored_are_drawn_alike(fit, tmp_path):
    idata = fit.idata.copy()
    idata["posterior"] = idata["posterior"].to_dataset().drop_vars(["u_patient", "patient"])
    (effects,) = again(replace(fit, idata=idata), tmp_path).effects(np.arange(100))
    np.testing.assert_allclose(effects, fit.stored_effects()[0])


def test_it_keeps_its_priors_when_the_defaults_change(fit, tmp_path, monkeypatch):
    fit.save(tmp_path / "fit.nc")
    rule = Location.prior_rules["beta"]._replace(default=bo.Prior("normal", (0, 0.01)))
    monkeypatch.setitem(Location.prior_rules, "beta", rule)
    model = bo.load(tmp_path / "fit.nc").model
    assert model.spec.priors == fit.spec.priors
    assert model.spec.notes == (
        "The fit keeps the default prior with which it was sampled, beta ~ normal(0, 2.5). "
        "A new model would take normal(0, 0.01).",
    )
    np.testing.assert_allclose(bo.wald(model, prior=True).estimate, bo.wald(fit.model, prior=True).estimate)


def test_a_formula_that_has_come_to_mean_something_else_is_refused(pain, tmp_path, monkeypatch):
    quick("pain ~ sqrt(week) + (1 | patient)", pain).save(tmp_path / "fit.nc")
    monkeypatch.setitem(evaluate._CALLABLE, "sqrt", lambda call, x: np.cbrt(x))
    with pytest.raises(bo.InputError, match="build another model"):
        bo.load(tmp_path / "fit.nc")


def test_damaged_newer_and_foreign_files(fit, tmp_path):
    path = tmp_path / "fit.nc"
    fit.save(path)
    whole = path.read_bytes()

    def flipped(part):
        place = whole.index(part)
        return whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]

    draw = fit.idata["posterior"]["beta"].values[1, 7, 0].tobytes()
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2], flipped(draw), flipped(b'logit", ')):
        path.write_bytes(content)
        with pytest.raises(bo.InputError, match=r"fit\.nc.*damaged"):
            bo.load(path)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file.attrs["bayes_ordinal_format"] = 99
    with pytest.raises(bo.InputError, match=r"newer release.*Upgrade"):
        bo.load(path)
    fit.idata.to_netcdf(path, engine="h5netcdf")
    for wrong, message in ((path, "arviz"), (tmp_path / "none.nc", "no such file"), (tmp_path, "folder"), (3, "path")):
        with pytest.raises(bo.InputError, match=message):
            bo.load(wrong)


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space"), bo.InputError)]
)
def test_an_interrupted_save_leaves_the_earlier_file_whole(fit, tmp_path, monkeypatch, failure, raised):
    def fail(_):
        raise failure

    (tmp_path / "fit.nc").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        fit.save(tmp_path / "fit.nc")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("fit.nc", b"earlier")]


def test_places_to_save(fit, tmp_path):
    for path, message in ((tmp_path, "folder"), (tmp_path / "no" / "fit.nc", "does not exist"), (None, "path")):
        with pytest.raises(bo.InputError, match=message):
            fit.save(path)
    (private := tmp_path / "private.nc").touch(0o600)
    (tmp_path / "link.nc").symlink_to(private)
    fit.save(tmp_path / "link.nc")
    assert private.stat().st_mode & 0o777 == 0o600 and bo.load(private).sampling.seed == 1


def test_version_1_still_opens():
    """The file must never be written again: it stands for what users have saved."""
    fit, data = bo.load(VERSION_1), simulate(seed=14).query("patient % 3 == 0")
    assert fit.model.levels == ("none", "mild", "moderate", "severe") and fit.model.time == "visit"
    assert fit.spec.references == {"treatment": "treatment", "visit": "baseline"}
    assert fit.spec.left_out == {"missing pain": 1} and "treatment[control] ~ normal(0, 1)" in repr(fit.model)
    assert fit.model.data["pain"].tolist() == data["pain"][:59].tolist()
    with h5py.File(VERSION_1) as file:
        np.testing.assert_allclose(fit.summary()["estimate"][3:6], file["posterior/beta"][:].mean(axis=(0, 1)))
        np.testing.assert_array_equal(fit.stored_effects()[0].ravel(), file["posterior/u_patient"][:].ravel())
    assert len(bo.contrast(fit, "treatment", target="population")) == 3


def test_version_2_still_opens():
    """The first 10 draws of each chain of an interpolated fit. Like version 1's, it must never be written again."""
    fit = bo.load(VERSION_1.with_name("fit-version-2.nc"))
    assert fit.sampling.interpolated and not bo.load(VERSION_1).sampling.interpolated
    assert fit.model.data["pain"].tolist() == bo.datasets.load("pain")["pain"].tolist()
    assert fit.draws.shape == (4, 10, 7) and fit.stored_effects()[0].shape == (40, 60, 1)


@pytest.fixture
def seed_only():
    """Version 1's fit as a large fit is stored, with only the seed of its effects, and the effects that it had."""
    fit = bo.load(VERSION_1)
    (stored,) = fit.stored_effects()
    del fit.idata["posterior"]["u_patient"]
    return fit, stored


def test_effects_drawn_from_a_stored_seed_follow_each_patients_posterior(seed_only):
    fit, _ = seed_only
    posterior, spec, ranks = fit.idata["posterior"], fit.spec, []
    cuts, beta, sd = (posterior[name].values[0] for name in ("thresholds", "beta", "sd_patient"))
    for draw, effects in enumerate(fit.effects(np.arange(min(30, len(sd))))[0]):
        edges, eta = np.r_[-1e100, cuts[draw], 1e100], spec.design.x @ beta[draw]
        for patient, (effect,) in enumerate(effects):
            rows = spec.codes[0] == patient
            lower, upper = edges[spec.y[rows]] - eta[rows], edges[spec.y[rows] + 1] - eta[rows]
            _, grid, shares = dense("logit", lower, upper, np.full((1, rows.sum()), sd[draw]), points=601)
            ranks.append(np.interp(effect, grid[0] * sd[draw], np.cumsum(shares) - shares / 2))
    assert len(ranks) >= 200 and stats.kstest(ranks, "uniform").pvalue > 1e-4


def test_a_stored_seed_gives_the_effects_that_it_gave_when_it_was_saved(seed_only):
    """The test above shows that they are right. This one keeps the numbers that users have reported from changing."""
    fit, stored = seed_only
    np.testing.assert_allclose(fit.effects(np.arange(len(stored)))[0], stored, atol=1e-9)
