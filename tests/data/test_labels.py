"""One rule for spellings, non-answers and amounts written as text, whether the data are a file or a DataFrame."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import bayes_ordinal as bo
from bayes_ordinal.data.levels import visit_order
from bayes_ordinal.data.notes import notes_without
from bayes_ordinal.io.analysis.analysis import Analysis

ROWS = 120
RATINGS = ["poor", "fair", "good", "great"]
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


def table(**columns):
    return pd.DataFrame({"y": np.arange(ROWS) // 7 % 4} | {k: np.resize(v, ROWS) for k, v in columns.items()})


@pytest.fixture(params=["frame", *WRITERS])
def through(request, tmp_path):
    """A table as it is, or written in some format and read back."""

    def through(frame):
        if request.param == "frame":
            return frame
        WRITERS[request.param](frame, path := tmp_path / f"a.{request.param}")
        return bo.read_table(path)

    return through


@pytest.fixture(params=["sav", "dta"])
def labelled(request, tmp_path):
    def labelled(codes, labels):
        path = tmp_path / f"a.{request.param}"
        WRITERS[request.param](table(y=codes, x=np.arange(7)), path, variable_value_labels={"y": labels})
        return bo.read_table(path)

    return labelled


def test_spellings_give_the_same_levels_from_any_source(through):
    written = {
        "smoker": (["Yes", "No", "Yes", "No", "yes", "no "], ["No", "Yes"]),
        "gene": (["AABB", "AaBb", "aabb"], ["AABB", "AaBb", "aabb"]),
        "rh": (["CcDee", "ccdee", "CCDee"], ["CcDee", "ccdee", "CCDee"]),
        "sex": (["M", "F", "M", "F", "m", "f"], ["F", "M"]),
        "arm": (["Placebo", "Placebo", "PLacebo", "placebo.", "Drug"], ["Drug", "Placebo"]),
        "age": (["18-29", "18-29", "18\u201329", "30-44"], ["18-29", "30-44"]),
        "lot": (["p01", "P01", "p02"], ["p01", "P01", "p02"]),
    }
    data = through(table(**{name: values for name, (values, _) in written.items()}))
    for name, (_, levels) in written.items():
        assert bo.Model(f"y ~ {name}", data).spec.encoder.factors[name] == levels


def test_amounts_and_dates_are_no_factor_unless_written_so(through):
    forms = {"weight": "{} kg", "cost": "${}5", "share": "{}%", "rent": "1.0{} EUR", "height": "1.{}m", "at": "8:{}"}
    days = pd.date_range("2024-01-01", periods=25, freq="5D")
    columns = {name: [form.format(value) for value in range(30, 55)] for name, form in forms.items()}
    columns |= {"day": days.date, "iso": days.strftime("%Y-%m-%d"), "us": days.strftime("%m/%d/%y %H:%M")}
    data = through(table(**columns))
    for name in columns:
        with pytest.raises(bo.InputError, match=rf"'{name}' holds (numbers as text|dates).*factor\({name}\)"):
            bo.Model(f"y ~ {name}", data)
        assert len(bo.Model(f"y ~ factor({name})", data).parameter_names) == 3 + 24


@pytest.mark.parametrize(
    "levels",
    [
        ["10 mg", "20 mg", "40 mg"],
        [f"{age}-{age + 4}" for age in range(20, 90, 5)],
        [f"Day {day}" for day in range(20)],
        [f"{year}{letter}" for year in range(5, 10) for letter in "ABC"],
        ["2024-01-31", "2024-06-30"],
    ],
)
def test_ordinary_factors_with_numbers_in_their_labels(levels):
    assert bo.Model("y ~ x", table(x=levels)).spec.encoder.factors["x"] == levels


@pytest.mark.parametrize("negative", ["(2)", "2-"])
def test_negative_numbers_as_accountants_write_them(negative):
    with pytest.raises(bo.InputError, match="leading minus"):
        bo.Model("y ~ x", table(x=["0", "1", negative]))


NON_ANSWERS = [
    "Don't know/Refused", "DK/NA", "No opinion", "5. Don\u2019t know", "(VOL) Refused", "N/A", "Not sure",
    "Can't choose", "Prefer not to say", "Does not apply", "Weiß nicht", "NS/NC", "Not assessed", "Skipped",
    "Don't know or no answer",
]  # fmt: skip


@pytest.mark.parametrize("code", [0, 5])
def test_a_labelled_non_answer_is_a_rating_only_if_levels_says_so(labelled, code):
    for label in NON_ANSWERS:
        labels = dict(sorted({**dict(enumerate(RATINGS, 1)), code: label}.items()))
        data, levels = labelled(list(labels), labels), list(labels.values())
        for frame in (data, data.assign(y=data.y.cat.as_ordered())):
            with pytest.raises(bo.InputError, match="no answer"):
                bo.Model("y ~ x", frame)
        assert bo.Model("y ~ x", data, levels=levels).levels == tuple(levels)
    assert bo.Model("y ~ x", labelled([1, 2, 3, 4], labels)).levels == tuple(RATINGS)
    unused = table(x=range(7)).assign(y=lambda d: pd.Categorical(np.resize(RATINGS, ROWS), levels, ordered=True))
    assert bo.Model("y ~ x", unused).levels == tuple(RATINGS)


@pytest.mark.parametrize(
    "levels",
    [
        ["None", "Mild", "Severe"],
        ["Disagree", "No opinion", "Agree"],
        ["No response", "Partial response", "Complete response"],
        ["Does not apply at all", "Applies somewhat", "Applies fully"],
        ["Not sure", "Fairly sure", "Very sure"],
        ["Declined", "Stable", "Improved"],
    ],
)
def test_ratings_that_resemble_non_answers(labelled, levels):
    assert bo.Model("y ~ x", labelled([1, 2, 3], dict(enumerate(levels, 1)))).levels == tuple(levels)


def test_a_non_answer_on_a_long_scale_without_other_labels(labelled):
    model = bo.Model("y ~ x", labelled(range(12), {11: "Don't know"}))
    assert model.levels == tuple(range(11)) and model.spec.left_out == {"missing y": 10}
    with pytest.raises(bo.InputError, match="not known"):
        bo.Model("y ~ x", labelled(range(12), {11: "Not sure"}))


@pytest.mark.parametrize(("top", "stray"), [(7, [9]), (5, [7]), (5, [8, 9]), (6, [8]), (5, [7, 8, 9]), (4, [-2, -1])])
def test_usual_codes_for_no_answer_after_a_gap(top, stray):
    data = table(y=[*range(1, top + 1)] * 4 + stray, x=range(7))
    with pytest.raises(bo.InputError, match=f"holds {', '.join(map(str, stray))} .*no answer"):
        bo.Model("y ~ x", data)


@pytest.mark.parametrize(
    ("codes", "labels", "levels"),
    [
        (range(8), {0: "none", 10: "worst"}, ["none", *"1234567", "worst"]),
        ([0, 1, 2, 3, 10], {0: "none", 10: "worst"}, ["none", *"123", "worst"]),
        (range(5), {0: "none", 5: "some", 10: "worst", 99: "away"}, ["none", *"1234", "some", "worst"]),
        ([0, 1, 2, 7, 9], {0: "none", 10: "worst"}, ["none", *"1279", "worst"]),
    ],
)
def test_a_scale_labelled_at_its_ends_keeps_its_order(labelled, codes, labels, levels):
    assert bo.Model("y ~ x", labelled(codes, labels)).levels == tuple(levels)


def test_orders_that_nobody_chose(labelled):
    encoded = labelled([1, 2, 3], {1: "Baseline", 2: "Week 10", 3: "Week 2"})
    assert visit_order(encoded.y) == ["Baseline", "Week 2", "Week 10"] and encoded.y[1] == "Week 10"
    met = pl.from_pandas(table(x=["Week 6", "Week 2"])).with_columns(pl.col("x").cast(pl.Categorical))
    assert bo.Model("y ~ x", met).spec.encoder.factors["x"] == ["Week 2", "Week 6"]
    assert visit_order(bo.to_long(pd.DataFrame({"a": [1], "b": [2]}), ["a", "b"]).visit) == ["a", "b"]


@pytest.mark.parametrize(
    "formula", ["pain ~ treatment * visit + (1 | patient)", "pain ~ treatment + (1 | patient)", "pain ~ treatment"]
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_an_arm_on_baseline_rows_only(formula, shuffled):
    whole = bo.datasets.load("pain").sample(frac=1, random_state=0) if shuffled else bo.datasets.load("pain")
    data = whole.assign(treatment=whole.treatment.where(whole.visit == "baseline"))
    with pytest.raises(bo.InputError, match=r"120 of 180 rows lack 'treatment'.*Fill it down") as refusal:
        bo.Model(formula, data)
    assert "data['treatment'] = data.groupby('patient')['treatment'].transform('first')" in str(refusal.value)
    pd.testing.assert_series_equal(data.groupby("patient")["treatment"].transform("first"), whole.treatment)


def test_an_arm_on_baseline_rows_only_at_one_site():
    data = bo.datasets.load("pain")
    data["treatment"] = data.treatment.where((data.visit == "baseline") | (data.patient > 20))
    with pytest.raises(bo.InputError, match="40 of 180 rows lack 'treatment'"):
        bo.Model("pain ~ treatment + (1 | patient)", data)


def test_ids_on_first_rows_only():
    data = bo.datasets.load("pain").assign(patient=lambda d: d.patient.where(d.visit == "baseline"))
    with pytest.raises(bo.InputError, match=r"120 of 180 rows lack 'patient'.*ffill"):
        bo.Model("pain ~ treatment + (1 | patient)", data)


def test_values_missing_here_and_there_only_leave_rows_out():
    data = bo.datasets.load("pain").assign(treatment=lambda d: d.treatment.mask(d.index % 5 < 2))
    assert bo.Model("pain ~ treatment + (1 | patient)", data).spec.left_out == {"missing treatment": 72}


def test_only_notes_on_the_models_columns_travel(tmp_path):
    path = tmp_path / "a.csv"
    wide = table(arm=["Drug", "Drug", "drug", "None"], name=["Secret", "Secret", "SECRET"], later=["1", "NA", "2"])
    path.write_text("Title\n" + wide.to_csv(index=False))
    data = bo.read_table(path)
    assert "SECRET" in " ".join(data.attrs["notes"]) and all(isinstance(note, str) for note in data.attrs["notes"])
    kept = [data, data[["y", "arm"]], data.rename(columns={"name": "who"}), copy.deepcopy(data)]
    for frame in [*kept, pickle.loads(pickle.dumps(data))]:
        notes = bo.Model("y ~ arm", frame).spec.notes
        assert [note.kind for note in notes] == ["skipped", "merged"] and "SECRET" not in " ".join(notes)
    assert notes_without(notes, ["arm"]) == notes_without(map(str, notes), ["arm"]) == [notes[0]]
    data.to_parquet(tmp_path / "a.parquet")
    assert bo.Model("y ~ arm", pd.read_parquet(tmp_path / "a.parquet")).spec.notes == ()
    assert "In 'later', 40 values" in repr(bo.Model("rating ~ arm", bo.to_long(data, ["y", "later"])))


def test_notes_follow_a_column_that_an_analysis_renames(tmp_path):
    table(ARM=["Drug", "Drug", "drug", "None"]).to_csv(tmp_path / "a.csv", index=False)
    notes = Analysis({"data": "a.csv", "formula": "y ~ arm"}, tmp_path).model().spec.notes
    assert notes == (
        "In 'arm', spellings were merged: 'Drug', 'drug' as 'Drug'.",
        "The column 'ARM' was read as 'arm'.",
    )


def test_not_evaluable_is_no_top_rating():
    ratings = pd.Categorical(["CR", "PR", "SD", "PD", "NE"] * 4, ["CR", "PR", "SD", "PD", "NE"], ordered=True)
    with pytest.raises(bo.InputError, match="'NE'"):
        bo.Model("y ~ 1", pd.DataFrame({"y": ratings}))
