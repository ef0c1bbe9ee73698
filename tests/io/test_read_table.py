"""Text files as people save them: each must give the clean table, or a message that names the cause."""

import csv

import numpy as np
import pandas as pd
import pytest
from clean_table import CLEAN, notes
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes_ordinal as bo

CSV = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CSV.split("\n", 1)
EUROPEAN = CLEAN.to_csv(index=False, sep=";", decimal=",")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "trial.CSV"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return bo.read_table(path, **options)

    return read


SAVED = {
    "clean": (CSV, ""),
    "byte-order mark": (CSV.encode("utf-8-sig"), ""),
    "windows": (CSV.replace("\n", "\r\n").encode("cp1252"), "windows-1252"),
    "unicode text": (CSV.replace(",", "\t").encode("utf-16"), ""),
    "old mac": (CSV.replace("\n", "\r"), ""),
    "european": (EUROPEAN, "decimal comma in 'weight'"),
    "european with title": ("Pain, by week\n\n" + EUROPEAN, "Skipped above it: row 1"),
    "separator line": ("sep=;\n" + EUROPEAN, ""),
    "quoted": (CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL), ""),
    "spaces": (CSV.replace(",", " , "), ""),
    "padded": (CSV.replace("Severe", "Severe\0\xa0"), ""),
    "empty rows and columns": ("\n" + CSV.replace("\n", ",\n,,,,,\n  \n"), ""),
    "details above": ("Study,X\nExported,2024\n" + CSV, "rows 1, 2"),
    "group names above": ("who,,when,what,\n" + CSV, "Row 2 holds"),
    "units": (f"{HEADER}\n,,-,kg,\n{BODY}", "below it: row 2"),
    "questions": (f"{HEADER}\nWho?,Where?,Which week?,How heavy?,How bad?\n{BODY}", "below it: row 2"),
    "total and footnote": (CSV + "Total,,12,345.25,\n\nSource: the clinic\n", "rows 8, 10"),
    "joined files": (CSV.replace("\n7,", f"\n{HEADER}\n7,", 1), "repeat the column names: 6"),
    "R's missing number": (CSV.replace("0,,", "0,NA,"), "In 'weight', 1 value was read as missing: 'NA'"),
    "failed look-up": (CSV.replace("80.0,", "80.0,#N/A"), "'#N/A'"),
    "no last separator": (CSV.replace("80.0,", "80.0"), "fewer fields than the header"),
}


@pytest.mark.parametrize(("content", "note"), SAVED.values(), ids=SAVED)
def test_saved_forms_give_the_clean_table(read, content, note):
    frame = read(content)
    pd.testing.assert_frame_equal(frame, CLEAN)
    assert note in notes(frame)


def test_spellings_of_a_word_are_one_level(read):
    frame = read("id,pain\n1,mild \n2,Mild\n3,MILD\n4,Mild\n5,none\n")
    assert frame["pain"].tolist() == ["Mild"] * 4 + ["none"]
    assert "spellings were merged: 'Mild', 'mild ', 'MILD' as 'Mild'" in notes(frame)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("genotype", ["AA", "Aa", "aa"]),
        ("genotype", ["AABB", "Aabb", "aabb"]),
        ("patient", ["abc", "ABC", "Abc"]),
        ("unit", ["p01", "P01", "p02"]),
        ("token", ["xYzw7", "XyZw7", "q"]),
        ("patient_id", ["1.1", "1.10", "2E3"]),
        ("patient", ["1", "NA", "2"]),
        ("unit", ["12345678901234567", "12345678901234568", "1"]),
        ("symptoms", ["None", "1", "2"]),
        ("stain", ["-", "+", "++"]),
        ("label", ["<script>", "=1+1", "$5 to $10", "a/b"]),
    ],
)
def test_values_that_must_survive(read, name, values):
    frame = read(f"{name},y\n" + "".join(f"{value},{i}\n" for i, value in enumerate(values)))
    assert frame[name].tolist() == values


def test_a_bare_na_among_quoted_labels_is_missing_as_in_r(read):
    frame = read('"","sex","y"\n"1","F",1\n"2",NA,2\n"3","M",NA\n')
    assert frame.isna().sum().to_dict() == {"column_1": 0, "sex": 1, "y": 1}


def test_rows_that_only_resemble_units_or_totals_are_kept(read):
    rows = ["P 1,absent,absent", *(f"P {i},{i},2" for i in range(2, 12)), "P 12,,"]
    assert len(read("id,a,b\n" + "\n".join(rows))) == 12
    assert len(read("scale,y\nsleep,1\ntotal,2\nsleep,3\ntotal,4\n")) == 4


def test_headers_with_numbers_or_a_gap(read):
    assert list(read("id,0,2,4\nP1,0,2,3\nP2,1,2,4\n")) == ["id", "0", "2", "4"]
    frame = read("id,,y\n1,a,2\n2,a,3\n3,b,1\n")
    assert list(frame) == ["id", "column_2", "y"] and len(frame) == 3
    assert read("1,2\n3,4\n5,6\n", header=1).to_dict("list") == {"1": [3, 5], "2": [4, 6]}


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x,y\n1.234,1\n2.500,2\n", {}, [1.234, 2.5]),
        ("x;y\n1.234;1\n2.5;2\n", {}, [1.234, 2.5]),
        ("x;y\n1.234;1,5\n900;2\n", {}, [1234, 900]),
        ("x;y\n1,234;1\n0,5;2\n", {}, [1.234, 0.5]),
        ("x;y\n1.234,5;1\n1\xa0000;2\n", {}, [1234.5, 1000]),
        ('x,y\n"1,234",1.5\n900,2\n', {}, [1234, 900]),
        ("x;y\n1,234;1\n900;2\n", {"decimal": ","}, [1.234, 900]),
        ("x;y\n1,234;1\n900;2\n", {"decimal": "."}, [1234, 900]),
        ("x,y\n\u22121e+03,1\n+.5,2\n", {}, [-1000, 0.5]),
        ("x,y\n999.0,1\nask,2\n3,3\n", {"missing": [999, "ask"]}, [np.nan, np.nan, 3]),
    ],
)
def test_numbers(read, content, options, expected):
    np.testing.assert_array_equal(read(content, **options)["x"], expected)


def test_a_word_among_numbers_is_named(read):
    assert "'age' was read as text, not numbers, because row 3 holds '<18'" in notes(read("age,y\n40,1\n<18,2\n51,1\n"))


def test_dates_sort_by_time_unless_ambiguous(read):
    assert read("day,y\n31/01/2024,1\n01/02/2024,2\n")["day"].tolist() == ["2024-01-31", "2024-02-01"]
    frame = read("day,y\n03/01/2024,1\n01/02/2024,2\n")
    assert frame["day"].tolist() == ["03/01/2024", "01/02/2024"] and "day or the month first" in notes(frame)


def test_named_encoding_and_separator(read):
    frame = read("id боль\n1 нет\n".encode("cp1251"), encoding="cp1251", separator=" ")
    assert frame.to_dict("list") == {"id": [1], "боль": ["нет"]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x;y\n900;1\n1.234;2\n", {}, "'x', row 3 holds 1.234, which can mean 1.234 or 1234"),
        ('x,y\n"1,234",1\n900,2\n', {}, "decimal="),
        ('x,y\n1.234,"1,2"\n2.345,3\n', {}, "decimal="),
        (CSV.replace("72.5", "72,5"), {}, "Row 6 has 6 fields"),
        ('"x" , "y"\n1,2\n', {}, "Row 1"),
        ("x,y\nr1,1,2\nr2,3,4\n", {"separator": ","}, "Row 2 has 3 fields"),
        (CSV.replace("Severe", '"Severe'), {}, "Row 4 .* quotation marks"),
        (BODY, {}, "looks like data"),
        ("x,x\n1,2\n", {}, "Several columns are called 'x'"),
        (HEADER, {}, "no rows"),
        ("Title\nSubtitle\n" + HEADER, {}, "no rows"),
        ("\n \n", {}, "no rows"),
        ("", {}, "empty"),
        (b"PK\x03\x04abc", {}, "not a text file"),
        (CSV, {"sheet": "a"}, "sheet= does not apply"),
        (CSV, {"header": 0}, "counted from 1"),
        (CSV, {"header": 50}, "Row 50 is empty"),
        (CSV, {"decimal": ";"}, "decimal="),
        (CSV, {"separator": "tab"}, "one character"),
        (CSV, {"encoding": "ascii"}, "encoding='ascii'"),
    ],
)
def test_refusals_name_the_file_and_the_cause(read, content, options, message):
    with pytest.raises(bo.InputError, match=f"trial.CSV.*{message}"):
        read(content, **options)


def test_paths_that_are_no_table(tmp_path):
    (tmp_path / "a.pdf").write_text("x")
    for path, message in ((tmp_path, "folder"), (tmp_path / "b.csv", "no such file"), (tmp_path / "a.pdf", "end in")):
        with pytest.raises(bo.InputError, match=message):
            bo.read_table(path)


def test_oversized_files(read, tmp_path):
    with pytest.raises(bo.InputError, match="5,000,000 rows"):
        read("x,y\n" + "1,2\n" * 5_001_000)
    with pytest.raises(bo.InputError, match="20,000 columns"):
        read(("1," * 20_001 + "\n") * 2, separator=",")
    with open(tmp_path / "big.csv", "wb") as file:
        file.truncate(600_000_000)
    with pytest.raises(bo.InputError, match="600 MB"):
        bo.read_table(tmp_path / "big.csv")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    rows=st.lists(
        st.tuples(
            st.sampled_from(["None", "NA", "a;b", "x, y", 'say "so"', "don't", "two\nlines", "é"]),
            st.floats(-1e6, 1e6),
            st.integers(0, 9),
        ),
        max_size=8,
    ),
    form=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), (",", ",")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_what_pandas_writes_is_read_back(tmp_path_factory, rows, form, encoding):
    frame = pd.DataFrame([*rows, ("mild", 0.5, 1)], columns=["level", "dose", "y"])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    frame.to_csv(path, sep=form[0], decimal=form[1], encoding=encoding, index=False)
    pd.testing.assert_frame_equal(bo.read_table(path), frame, check_exact=True)


def test_real_files(shared):
    trolley = bo.read_table(shared / "data" / "trolley.csv")
    assert (len(trolley), trolley["id"].nunique()) == (9930, 331)
    for name in ("galo", "schizophrenia", "arthritis", "shoulder"):
        path = shared / "data" / f"{name}.csv"
        pd.testing.assert_frame_equal(bo.read_table(path), pd.read_csv(path))
