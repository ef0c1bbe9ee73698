"""Workbooks, SPSS, Stata and Parquet files, and reshaping."""

import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlwt
from clean_table import CLEAN, notes

import bayes_ordinal as bo

ROWS = [list(CLEAN), *CLEAN.astype(object).where(CLEAN.notna(), None).to_numpy().tolist()]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_workbook_with_title_margin_and_notes(tmp_path):
    rows = [["Pain study"], [], *([None, *row] for row in ROWS), [], [None, "Total", None, 12, 345.25]]
    workbook(tmp_path / "a.xlsx", Notes=[["by", "me"], ["on", "Monday"]], Data=rows, Blank=[])
    frame = bo.read_table(tmp_path / "a.xlsx")
    pd.testing.assert_frame_equal(frame, CLEAN)
    assert "Read the sheet 'Data'" in notes(frame)


def test_several_tables_need_a_sheet(tmp_path):
    path = tmp_path / "a.xlsx"
    workbook(path, Pilot=ROWS[:3], Main=ROWS)
    with pytest.raises(bo.InputError, match=r"'Pilot', 'Main'.*sheet="):
        bo.read_table(path)
    with pytest.raises(bo.InputError, match="Did you mean 'Main'"):
        bo.read_table(path, sheet="main")
    pd.testing.assert_frame_equal(bo.read_table(path, sheet="Main"), CLEAN)


SHOWN = {"id": ["007", "007"], "day": ["2024-01-31"] * 2, "dose": [1.234, 2.345], "typed": [1.5, 2.0]}


def test_cells_are_read_as_the_sheet_shows_them(tmp_path):
    path, day = tmp_path / "a.xlsx", date(2024, 1, 31)
    book = workbook(path, Data=[list(SHOWN), [7, day, 1.234, "1,5"], [None, day, 2.345, 2]])
    book["Data"]["A2"].number_format = "000"
    book["Data"].merge_cells("A2:A3")
    book.save(path)
    assert bo.read_table(path).to_dict("list") == SHOWN


def test_old_excel_format(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for column, name in enumerate(SHOWN):
        sheet.write(0, column, name)
    sheet.write_merge(1, 2, 0, 0, 7, xlwt.easyxf(num_format_str="000"))
    for row, dose, typed in ((1, 1.234, "1,5"), (2, 2.345, 2)):
        sheet.write(row, 1, date(2024, 1, 31), xlwt.easyxf(num_format_str="DD/MM/YYYY"))
        sheet.write(row, 2, dose)
        sheet.write(row, 3, typed)
    book.save(tmp_path / "a.xls")
    assert bo.read_table(tmp_path / "a.xls").to_dict("list") == SHOWN


def test_a_formula_without_a_result_is_not_a_blank(tmp_path):
    workbook(tmp_path / "a.xlsx", Data=[["x", "y"], [1, "=A2+1"]])
    with pytest.raises(bo.InputError, match="cell B2"):
        bo.read_table(tmp_path / "a.xlsx")


def test_oversized_workbook_and_parquet(tmp_path):
    workbook(tmp_path / "a.xlsx", Data=ROWS)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b"<row/>" * 3_000_000)
    with pytest.raises(bo.InputError, match="unpacks to 18 MB"):
        bo.read_table(tmp_path / "a.xlsx")
    pd.DataFrame({"y": np.zeros(5_000_001, "int8")}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(bo.InputError, match="5,000,000 rows"):
        bo.read_table(tmp_path / "a.parquet")


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "sav", "dta", "sas7bdat", "xpt", "parquet"])
def test_damaged_files(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_text("patient,pain\n1,2\n")
    with pytest.raises(bo.InputError, match="damaged"):
        bo.read_table(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize(("suffix", "write"), [("sav", pyreadstat.write_sav), ("dta", pyreadstat.write_dta)])
def test_value_labels_give_levels_in_code_order(tmp_path, suffix, write):
    codes = {"id": ["007", "NA", "", "7"], "pain": [3, 0, 1, 0], "ends": [11, 9, 10, 8], "asked": [1, 2, 3, 99]}
    labels = {
        "pain": {0: "None", 1: "Mild", 2: "Moderate", 3: "Severe"},
        "ends": {8: "low", 11: "high"},
        "asked": {1: "bad", 2: "fair", 3: "good", 99: "away"},
    }
    path = tmp_path / f"a.{suffix}"
    write(pd.DataFrame(codes), path, variable_value_labels=labels)
    frame = bo.read_table(path)
    assert frame["id"].fillna("blank").tolist() == ["007", "NA", "blank", "7"]
    assert frame["pain"].tolist() == ["Severe", "None", "Mild", "None"]
    assert list(frame["pain"].cat.categories) == ["None", "Mild", "Moderate", "Severe"] and frame["pain"].cat.ordered
    assert list(frame["ends"].cat.categories) == ["low", "9", "10", "high"] and frame["ends"].cat.ordered
    assert not frame["asked"].cat.ordered
    asked = bo.read_table(path, missing=99)["asked"]
    assert asked.cat.ordered and asked.cat.codes.tolist() == [0, 1, 2, -1]


def test_spss_missing_ranges_and_labelled_measurements(tmp_path):
    codes = pd.DataFrame({"y": [1, 2, 3, 8, 9] * 4, "age": [*range(72, 91), 999]})
    labels = {"y": {1: "low", 2: "mid", 3: "mid", 8: "away"}, "age": {90: "90 or over"}}
    ranges = {"y": [{"lo": 8, "hi": 9}], "age": [999]}
    pyreadstat.write_sav(codes, tmp_path / "a.sav", variable_value_labels=labels, missing_ranges=ranges)
    frame = bo.read_table(tmp_path / "a.sav")
    assert frame["y"].value_counts(sort=False).to_dict() == {"low": 4, "mid (2)": 4, "mid (3)": 4}
    np.testing.assert_array_equal(frame["age"], [*range(72, 91), np.nan])
    assert "In 'y', 8 values were read as missing: '8', '9'" in notes(frame)


def test_stata_lettered_missing_codes(tmp_path):
    codes, labels = pd.DataFrame({"y": [1, "a", 2]}), {"y": {1: "low", 2: "high", "a": "away"}}
    pyreadstat.write_dta(codes, tmp_path / "a.dta", variable_value_labels=labels, missing_user_values={"y": ["a"]})
    y = bo.read_table(tmp_path / "a.dta")["y"]
    assert list(y.cat.categories) == ["low", "high"] and y.cat.codes.tolist() == [0, -1, 1]


def test_parquet_keeps_level_order_and_a_named_index(tmp_path):
    pain = bo.datasets.load("pain")
    pain.set_index("patient").to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(bo.read_table(tmp_path / "a.parquet"), pain)
    assert "severe" not in bo.read_table(tmp_path / "a.parquet", missing="severe")["pain"].cat.categories


@pytest.mark.parametrize(
    ("name", "column", "codes", "levels", "missing"),
    [
        ("galo", "advice", [0, 1, 2, 4, 5, 6], ["no subsequent school", "lowest", "2", "4", "5", "highest"], 7),
        ("manager", "item6", [1, 2, 3, 4], ["low", "2", "3", "high"], 76),
    ],
)
def test_real_spss_files(shared, name, column, codes, levels, missing):
    read = bo.read_table(shared / "data" / f"{name}.sav")[column]
    expected = pd.read_csv(shared / "data" / f"{name}.csv")[column].map(dict(zip(codes, levels, strict=True)))
    pd.testing.assert_series_equal(read, expected.astype(pd.CategoricalDtype(levels, ordered=True)))
    assert read.isna().sum() == missing


def test_to_long_undoes_a_pivot():
    pain = bo.datasets.load("pain")
    wide = pain.pivot(index=["patient", "treatment"], columns="visit", values="pain").rename_axis(columns=None)
    pd.testing.assert_frame_equal(bo.to_long(wide, ["baseline", "week 2", "week 4"], outcome="pain"), pain)


def test_to_long_merges_spellings_and_keeps_missed_visits_and_notes():
    wide = pd.DataFrame({"a": ["Mild", "Mild"], "b": ["mild", None], "c": [np.nan, np.nan]})
    wide.attrs["notes"] = ["Earlier."]
    long = bo.to_long(wide, {"a": 0, "b": 2, "c": 10}, time="week", row_id="patient")
    expected = {"patient": [1, 1, 1, 2, 2, 2], "week": [0, 2, 10] * 2, "rating": ["Mild", "Mild", "", "Mild", "", ""]}
    assert long.fillna("").to_dict("list") == expected
    assert notes(long).startswith("Earlier. In 'rating', spellings were merged") and notes(wide) == "Earlier."


def test_to_long_never_picks_between_conflicting_orders():
    up, down = (pd.Categorical(["low"], levels, ordered=True) for levels in (["low", "high"], ["high", "low"]))
    assert bo.to_long(pd.DataFrame({"a": up, "b": down}), ["a", "b"])["rating"].dtype == "str"


def test_to_long_takes_polars():
    assert bo.to_long(pl.DataFrame({"a": [1, 2], "b": [3, 4]}), ["a", "b"])["rating"].tolist() == [1, 3, 2, 4]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (["week", "wieght"], {}, "Did you mean 'weight'"),
        ("week", {}, "must list"),
        (["week", "week"], {}, "listed twice"),
        (["week"], {"outcome": "pain"}, "two columns called 'pain'"),
    ],
)
def test_to_long_refusals(columns, options, message):
    with pytest.raises(bo.InputError, match=message):
        bo.to_long(CLEAN, columns, **options)
