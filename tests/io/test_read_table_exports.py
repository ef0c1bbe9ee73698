"""Files as Excel, survey tools, old Stata, SPSS and SAS write them."""

import csv
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlwt
from click.testing import CliRunner

import bayes_ordinal as bo
from bayes_ordinal.cli import main

WORDS = ["Disagree", "Neutral", "Agree"]
BODY = [
    [f"R_{i}x", "MF"[i % 2], WORDS[i % 3], WORDS[i // 3 % 3], WORDS[i // 2 % 3], WORDS[i // 4 % 3]] for i in range(24)
]
QUESTIONS = ["Response ID", "What is your sex?", "Is the food good?", "Is the staff kind?", "Was it clean?", "Again?"]
SHORT = ["ResponseId", "Q1", "Q2_1", "Q2_2", "Q3_1", "Q3_2"]
HEADERS = {
    "one column a question": ([QUESTIONS, ["", *["Response"] * 5]], QUESTIONS),
    "in Spanish": ([QUESTIONS, ["", *["Respuesta"] * 5]], QUESTIONS),
    "matrix": (
        [["id", "Sex", "Rate", "", "", ""], ["", "Antwort", "Food", "Staff", "Room", "Price"]],
        ["id", "Sex", "Food", "Staff", "Room", "Price"],
    ),
    "matrix after a plain column": (
        [["id", "Sex", "Rate", "", "", "Again"], ["", "", "Food", "Staff", "Room", "Response"]],
        ["id", "Sex", "Food", "Staff", "Room", "Again"],
    ),
    "the same items twice": (
        [["id", "Sex", "Then", "", "Now", ""], ["", "Response", "Food", "Staff", "Food", "Staff"]],
        ["id", "Sex", "Then - Food", "Then - Staff", "Now - Food", "Now - Staff"],
    ),
    "groups above whole names": (
        [["", "", "Then", "", "Now", ""], ["id", "Sex", "Food", "Staff", "Food", "Staff"]],
        ["id", "Sex", "Then - Food", "Then - Staff", "Now - Food", "Now - Staff"],
    ),
    "three rows": (
        [["id", "Sex", "Rate", "", "", ""], ["", "", "Then", "", "Now", ""], ["", "", "a", "b", "a", "b"]],
        ["id", "Sex", "Rate - Then - a", "Rate - Then - b", "Rate - Now - a", "Rate - Now - b"],
    ),
    "numbered items": (
        [["id", "Sex", "Rate", "", "", ""], ["", "Response", "1", "2", "3", "4"]],
        ["id", "Sex", "Rate - 1", "Rate - 2", "Rate - 3", "Rate - 4"],
    ),
    "question texts": ([SHORT, QUESTIONS], SHORT),
    "import ids": ([SHORT, SHORT[:1] + QUESTIONS[1:], [f'{{"ImportId":"{name}"}}' for name in SHORT]], SHORT),
}


def written(path, rows):
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    return bo.read_table(path)


@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.parametrize(("suffix", "title"), [("csv", []), ("xlsx", [["Guest survey"], []])])
@pytest.mark.parametrize(("header", "names"), HEADERS.values(), ids=HEADERS)
def test_survey_exports(tmp_path, header, names, suffix, title, coded):
    body = [[WORDS.index(cell) + 5 if coded and cell in WORDS else cell for cell in row] for row in BODY]
    frame = written(tmp_path / f"a.{suffix}", title + header + body)
    pd.testing.assert_frame_equal(frame, pd.DataFrame(body, columns=names))


def test_an_export_whose_columns_were_moved_or_added_to(tmp_path):
    header = HEADERS["in Spanish"][0]
    assert len(written(tmp_path / "a.csv", [row[::-1] for row in header + BODY])) == 24
    assert len(written(tmp_path / "a.csv", [[*header[0], "Wave"], *([*row, 1] for row in header[1:] + BODY)])) == 24


def test_tick_boxes_hold_their_own_names(tmp_path):
    body = [[i, WORDS[i % 3], "Bus" * (i % 2), "Car" * (i % 3 == 0), "on foot" * (i == 4)] for i in range(20)]
    header = [["id", "Happy", "Travel", "", ""], ["", "Response", "Bus", "Car", "Other (please specify)"]]
    frame = written(tmp_path / "a.csv", header + body)
    assert frame.count().to_dict() == {"id": 20, "Happy": 20, "Bus": 10, "Car": 7, "Other (please specify)": 1}


@pytest.mark.parametrize("first", [["", "F", *["Agree"] * 4], ["", "", "", "", "", "Never"], ["R_a", "X", *"abcd"]])
def test_an_unusual_first_respondent_is_no_header(tmp_path, first):
    assert len(written(tmp_path / "a.csv", [SHORT, first, *BODY])) == 25


def test_a_real_survey_export(shared):
    path = shared / "data" / "steak-risk-survey.csv"
    frame = bo.read_table(path)
    assert len(frame) == 550
    pd.testing.assert_frame_equal(frame, pd.read_csv(path, skiprows=[1]))


@pytest.mark.parametrize(("sheet", "ages"), [("arts", 729), ("other", 754)])
def test_a_real_workbook_with_remarks_above_and_below(shared, sheet, ages):
    frame = bo.read_table(shared / "data" / "deaths.xls", sheet=sheet)
    assert frame.shape == (10, 6) and frame["Age"].sum() == ages
    assert frame["Date of death"].str.match("201[67]-").all()


def test_an_old_workbook_that_holds_a_zip(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for row, values in enumerate([("id", "y"), (1, 2)]):
        for column, value in enumerate(values):
            sheet.write(row, column, value)
    book.save(path := tmp_path / "a.xls")
    with zipfile.ZipFile(path, "a") as theme:
        theme.writestr("theme/theme1.xml", "<theme/>")
    assert bo.read_table(path).to_dict("list") == {"id": [1], "y": [2]}


@pytest.mark.parametrize("version", [114, 117])
def test_old_stata_encodings(tmp_path, version):
    def stored(text):
        return text.encode("cp1250").decode("latin-1")

    path, levels = tmp_path / "a.dta", ["žádná", "střední"]
    frame = pd.DataFrame({"town": [stored("Łódź"), "Brno"], "y": [1, 0]})
    frame.to_stata(path, version=version, write_index=False, value_labels={"y": dict(enumerate(map(stored, levels)))})
    assert bo.read_table(path, encoding="cp1250").to_dict("list") == {"town": ["Łódź", "Brno"], "y": levels[::-1]}
    assert "pass encoding=" in bo.read_table(path).attrs["notes"][0]
    for encoding in ("utf8", "klingon"):
        with pytest.raises(bo.InputError, match="encoding="):
            bo.read_table(path, encoding=encoding)


@pytest.mark.parametrize(("code", "declared"), [(0, True), (-9, True), (99, True), (99, False)])
def test_an_spss_date_with_a_labelled_missing_code(tmp_path, code, declared):
    seconds = (date(2024, 1, 31) - date(1582, 10, 14)).days * 86400.0
    pyreadstat.write_sav(
        pd.DataFrame({"seen": [seconds, code, np.nan]}), tmp_path / "a.sav", variable_format={"seen": "DATE11"},
        variable_value_labels={"seen": {code: "never came"}}, missing_ranges={"seen": [code]} if declared else None,
    )  # fmt: skip
    seen = bo.read_table(tmp_path / "a.sav")["seen"]
    assert seen[0] == date(2024, 1, 31) and seen.isna().tolist() == [False, True, True]


@pytest.mark.parametrize("version", [5, 8])
def test_sas_transport_files(tmp_path, version):
    frame = pd.DataFrame(
        {"USUBJID": ["007", "NA", "7"], "AVAL": [0, 1, 2], "BMI": [21.5, np.nan, 0], "ADT": [date(2024, 1, 31)] * 3}
    )
    pyreadstat.write_xport(frame, path := tmp_path / "a.xpt", file_format_version=version)
    pd.testing.assert_frame_equal(bo.read_table(path), frame)
    content = path.read_bytes()
    for damaged, message in ((content[:-50], "cut short"), (content + content[240:], "several data sets")):
        path.write_bytes(damaged)
        with pytest.raises(bo.InputError, match=message):
            bo.read_table(path)


def test_sas_through_an_analysis_file_and_the_command_line(tmp_path):
    data = bo.datasets.load("pain").assign(pain=lambda d: d.pain.cat.codes).astype({"treatment": str, "visit": str})
    pyreadstat.write_xport(data.rename(columns=str.upper), tmp_path / "a.xpt")
    formula = "pain ~ treatment + (1 | patient)"
    plan = f'data = "a.xpt"\nformula = "{formula}"\nengine = "gee"\n[read]\nencoding = "latin-1"\n'
    (tmp_path / "a.toml").write_text(plan)
    expected = repr(bo.gee(bo.Model(formula, data)))
    for arguments in (
        [f"{tmp_path}/a.toml"],
        [f"{tmp_path}/a.xpt", formula, "--engine", "gee", "--encoding", "cp1250"],
    ):
        assert expected[: expected.index("Rows: 180 used")] in CliRunner().invoke(main, ["fit", *arguments]).stdout
