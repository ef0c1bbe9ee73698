import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import bayes_ordinal as bo
from bayes_ordinal.cli import main

MODELS = Path(__file__).parents[2] / "models"
FORMULA = "pain ~ treatment + (1 | patient)"
LEVELS = ("--levels", "none,mild,moderate,severe")
QUICK = ("--engine", "gee")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bo.datasets.load("pain").to_csv("trial.csv", index=False)

    def invoke(*arguments, status=0):
        done = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    return invoke


def rows(name, file="out.json"):
    return pd.DataFrame(json.loads(Path(file).read_text())[name]["rows"])


def test_help_loads_no_numerical_library():
    code = (
        "import sys; from bayes_ordinal.cli import main\n"
        "for command in ('fit', 'power', 'report'): main([command, '--help'], standalone_mode=False)\n"
        "assert not {'numpy', 'pandas', 'rich'} & set(sys.modules)"
    )
    assert "--levels" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_a_run_prints_and_writes_what_the_library_gives(run):
    files = ("--save", "fit.nc", "--csv", "tables", "--json", "out.json", "--out", "pain.html")
    done = run("fit", "trial.csv", FORMULA, *LEVELS, "--seed", 4, "--prior", "treatment=normal(0, 1)", *files)
    model = bo.Model(FORMULA, bo.datasets.load("pain"), priors={"treatment": "normal(0, 1)"})
    fit = model.fit(seed=4, progress=False)
    assert repr(fit) in done.stdout and repr(bo.check(fit)) in done.stdout and "Sampling" in done.stderr
    np.testing.assert_array_equal(bo.load("fit.nc").draws, fit.draws)
    for target in ("conditional", "population"):
        table, written = bo.contrast(fit, "treatment", target=target), pd.read_csv(f"tables/contrast-1-{target}.csv")
        assert repr(table.copy().captioned(table.attrs["caption"])) in done.stdout
        assert rows(f"contrast-1-{target}")["upper"].tolist() == table["upper"].tolist()
        np.testing.assert_allclose(written["estimate"], table["estimate"], rtol=1e-12)
        assert set(written["target"]) == {target} and set(written["scale"]) == {"odds_ratio"}
    assert done.stdout.count("logit link; reference levels") == 1
    assert "with seed 4." in Path("pain.html").read_text("utf-8")
    again = run("report", "fit.nc", "--quiet")
    assert (again.stdout, again.stderr) == (done.stdout, "")


@pytest.mark.parametrize("file", sorted(set(MODELS.glob("*.toml")) - set(MODELS.glob("*power*"))), ids=lambda f: f.stem)
def test_every_shipped_analysis_runs(run, file):
    printed = run("fit", file, "--engine", "wald").stdout
    assert "conditional on" in printed and "population-averaged over" in printed and "CHECKS" in printed


def test_options_override_the_file(run):
    run("fit", MODELS / "wine.toml", "--engine", "wald", "--reference", "temp=warm", "--json", "out.json")
    # R's clmm with adaptive quadrature gives 3.06 for warm and 1.83 for contact.
    estimates = rows("summary").set_index("parameter")["estimate"]
    assert estimates[["temp[cold]", "contact[yes]"]].tolist() == pytest.approx([-3.06, 1.83], abs=0.01)


def test_the_study_and_a_responder_cut_can_be_stated(run):
    data = bo.datasets.load("pain")
    data.assign(day=14 * data["visit"].cat.codes + data["patient"] % 3).to_csv("days.csv", index=False)
    Path("days.toml").write_text(
        'data = "days.csv"\nformula = "pain ~ treatment * day"\n'
        '[[contrasts]]\nvariable = "treatment"\ncut = "mild|moderate"\nmargin = 1.25\n'
    )
    options = ("days.toml", *LEVELS, "--engine", "wald", "--subject", "patient", "--schedule", "0,14,28")
    printed = " ".join(run("fit", *options, "--absorbing", "", "--json", "out.json").stdout.split())
    table = rows("contrast-1-population")
    assert table["day"].tolist() == [0, 14, 28] and set(table["cut"]) == {"mild|moderate"}
    assert "At day = 28, the chance of pain being “moderate” or higher" in printed
    assert "all 60 patients" in printed and "the margin of 1.25" in printed
    assert "nobody leaves 'severe'" in run("fit", *options, "--absorbing", "severe", status=1).stderr


def test_power(run):
    done = run(
        "power", MODELS / "pain-power.toml", "--groups", "20,600", "--trials", 6, "--json", "out.json", "--out", "p.svg"
    )
    table = rows("power")
    assert table["groups"].tolist() == [20, 600] and np.allclose(table["truth"], -0.7)
    assert table["estimate"][0] < table["estimate"][1] == 1 and "Power for pain ~" in done.stdout
    assert "<svg" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("trial.csv", FORMULA), "levels= is --levels"),
        (("trial.csv",), "Give a formula"),
        (("nothing.csv", FORMULA), "no such file"),
        (("nothing.toml",), "no such file"),
        (("fit.nc",), "bayes-ordinal report"),
        (("trial.csv", "pain ~ treatmnt", *LEVELS), "Did you mean 'treatment'"),
        (("trial.csv", FORMULA, "--levels", "none,mild"), "not among the levels"),
        (("pain", FORMULA, "--engine", "walt"), "Did you mean 'wald'"),
        (("pain", FORMULA, "--contrast", "visit2"), "no predictor"),
        (("pain", FORMULA, "--draws", 10**9), "limit is"),
        (("pain", FORMULA, *QUICK, "--save", "fit.nc"), "keeps a posterior"),
        (("pain", FORMULA, *QUICK, "--ids", "--out", "a.html"), "--ids"),
        (("pain", FORMULA, "--out", "no/report.html"), "folder does not exist"),
        (("pain", FORMULA, "--out", "report.pdf"), "is HTML"),
        (("pain", FORMULA, "--csv", "trial.csv"), "takes a folder"),
        (("pain", FORMULA, "--json", "a.html", "--out", "./a.html"), "Two outputs"),
        (("trial.csv", FORMULA, *LEVELS, "--json", "trial.csv"), "would replace"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(run, arguments, message):
    before = Path("trial.csv").read_bytes()
    done = run("fit", *arguments, status=1)
    assert not done.stdout and done.stderr.count("\n") == 1 and message in done.stderr
    assert [(file.name, file.read_bytes()) for file in Path().iterdir()] == [("trial.csv", before)]


def test_labels_stay_text(run):
    levels, arms = ["=1+1", "<script>", "$5 to $10", "a/b, c"], ["[bold]x\x1b[2J", "@SUM(1)"]
    data = bo.datasets.load("pain")
    data = data.assign(
        pain=data["pain"].cat.rename_categories(levels), treatment=data["treatment"].cat.rename_categories(arms)
    )
    data.to_parquet("odd.parquet")
    options = ("--levels", '=1+1,<script>,$5 to $10,"a/b, c"', "--csv", ".", "--json", "out.json")
    printed = run("fit", "odd.parquet", FORMULA, *QUICK, *options).stdout
    assert " < ".join(levels) in printed and "[bold]x\\x1b[2J" in printed
    assert rows("probabilities-population")["category"].tolist() == levels * 2
    assert pd.read_csv("probabilities-population.csv")["category"].tolist()[:4] == ["'=1+1", *levels[1:]]
    for file in set(Path().glob("*.csv")) - {Path("trial.csv")}:
        texts = pd.read_csv(file).select_dtypes(exclude="number").stack().dropna().astype(str)
        assert not texts.str.match("[=+@-]").any()


def _respelt(data):
    spellings = np.resize(["Mild", "mild ", "MILD"], len(data))
    return data.assign(pain=data["pain"].astype(str).mask(data["pain"] == "mild", spellings))


SAVED_AS = {
    "none.csv": lambda d, f: d.assign(pain=d["pain"].astype(str).replace("none", "None")).to_csv(f, index=False),
    "ids.csv": lambda d, f: d.assign(patient=d["patient"].replace({1: "NA", 2: "007"})).to_csv(f, index=False),
    "spellings.csv": lambda d, f: _respelt(d).to_csv(f, index=False),
    "windows.csv": lambda d, f: d.to_csv(f, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"),
    "unicode.txt": lambda d, f: d.to_csv(f, sep="\t", encoding="utf-16", index=False),
    "capitals.csv": lambda d, f: d.rename(columns=str.upper).to_csv(f, index=False),
    "margin.xlsx": lambda d, f: d.to_excel(f, startrow=2, startcol=1, index=False),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_files_as_people_save_them_give_the_clean_result(run, name):
    data = bo.datasets.load("pain").assign(age=lambda d: d["patient"] * 37 % 41 + 30.5)
    SAVED_AS[name](data, name)
    formula = "pain ~ treatment + age + (1 | patient)"
    printed = run("fit", name, formula, *LEVELS, *QUICK).stdout
    expected = repr(bo.gee(bo.Model(formula, data)))
    assert expected[: expected.index("Rows: 180 used") + 14] in printed and "over 60 patients" in printed
    assert ("merged" in printed) == (name in ("none.csv", "spellings.csv"))


def test_a_message_gives_the_row_of_the_file(run):
    Path("typo.csv").write_text("Pain study\n\npatient,pain\n1,none\n1,mild\n2,sever\n2,mild\n")
    assert "'sever' (row 6)" in run("fit", "typo.csv", "pain ~ (1 | patient)", *LEVELS, status=1).stderr


def test_wide_data_run_from_the_file_to_the_tables(run):
    data = bo.datasets.load("pain")
    data.pivot(index=["patient", "treatment"], columns="visit", values="pain").to_csv("wide.csv")
    wide = '[wide]\ncolumns = ["baseline", "week 2", "week 4"]\noutcome = "pain"\n'
    Path("wide.toml").write_text(
        (MODELS / "pain.toml").read_text().replace('data = "pain"', 'data = "wide.csv"') + wide
    )
    for name, source in (("long", MODELS / "pain.toml"), ("wide", "wide.toml")):
        run("fit", source, "--engine", "wald", "--json", f"{name}.json")
    assert Path("wide.json").read_text() == Path("long.json").read_text()


def test_trolley(run, shared):
    printed = run("fit", shared / "data" / "trolley.csv", "response ~ action + (1 | id)", *QUICK).stdout
    assert "Rows: 9,930 used" in printed and "over 331 groups (id)" in printed


@pytest.mark.parametrize(
    ("name", "formula", "order", "left_out"),
    [
        ("galo", "advice ~ 1", "no subsequent school < lowest < 2 < 4 < 5 < highest", "7 with missing advice"),
        ("manager", "item6 ~ 1", "low < 2 < 3 < high", "76 with missing item6"),
    ],
)
def test_spss_files(run, shared, name, formula, order, left_out):
    printed = run("fit", shared / "data" / f"{name}.sav", formula, *QUICK).stdout
    assert order in printed and left_out in printed


def test_a_missing_code_is_no_category_unless_listed(run, shared):
    command = ("fit", shared / "data" / "galo.csv", "advice ~ 1", *QUICK)
    assert "holds 999" in run(*command, status=1).stderr
    assert "7 with missing advice" in run(*command, "--missing", 999).stdout
    assert "6|999" in run(*command, "--levels", "0,1,2,4,5,6,999").stdout


def test_a_folder_holds_the_tables_of_one_run(run):
    run("fit", "pain", "pain ~ treatment + visit", "--engine", "wald", "--csv", ".")
    Path("contrast-9-population.csv").write_text("my own\n")
    assert "Removed contrast-2-population.csv" in run("fit", "pain", FORMULA, *QUICK, "--csv", ".").stderr
    left = {file.stem for file in Path().glob("contrast*")}
    assert left == {"contrast-1-population", "contrast-9-population"} and Path("trial.csv").exists()
