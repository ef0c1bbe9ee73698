import json
import os
import re
import shutil
import subprocess
import warnings

import numpy as np
import pytest
from bs4 import BeautifulSoup
from scipy.special import expit

import bayes_ordinal as bo
from bayes_ordinal.data.notes import Note
from bayes_ordinal.reporting import pictures as report_pictures
from bayes_ordinal.reporting.findings import gather
from bayes_ordinal.reporting.headline import headline

LEVELS = ["<script>alert(1)</script>", "=1+1", "$5 to $10", "a/b"]
SECTIONS = ["answer", "data", "model", "effects", "comparison", "checks", "methods"]
pytestmark = pytest.mark.filterwarnings("ignore::bayes_ordinal.FitWarning")


def pain():
    return bo.datasets.load("pain").assign(week=lambda d: 2 * d["visit"].cat.codes, rater=np.arange(180) * 7 % 5)


def words(node):
    return " ".join(node.get_text(" ").split())


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A short fit with odd labels, ids that can be searched for, and missing ratings; and its report."""
    data = pain().assign(
        pain=lambda d: d["pain"].cat.rename_categories(LEVELS).mask(d.index % 30 == 2),
        treatment=lambda d: d["treatment"].cat.rename_categories(["$x^$", '"><img src=x>']),
        patient=lambda d: d["patient"].map("SECRET{}".format),
    )
    data.attrs["notes"] = [Note("kept marker", "patient", kept=["SECRET1"]), Note("merged", "visit", merges="none")]
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", bo.FitWarning)
        fit = bo.Model("pain ~ treatment + visit + (1 | patient)", data).fit(draws=60, seed=7, progress=False)
        path = bo.report(fit, tmp_path_factory.mktemp("report") / "report.html", title="<b>Trial</b>")
    return fit, path, BeautifulSoup(path.read_text("utf-8"), "html.parser")


@pytest.fixture
def page(tmp_path, monkeypatch):
    """Makes the text of a report. Only its first picture is drawn, as drawing takes most of the time."""
    wanted = report_pictures._wanted
    monkeypatch.setattr(report_pictures, "_wanted", lambda findings: list(wanted(findings))[:1])
    return lambda result, **options: BeautifulSoup(
        bo.report(result, tmp_path / "report.html", **options).read_text("utf-8"), "html.parser"
    )


def test_it_states_all_that_a_report_must(written):
    fit, _, page = written
    assert [section["id"] for section in page("section")] == SECTIONS
    stated = {
        "answer": ["percentage points", "Population-averaged", fit.problems[0], "conditional odds ratio"],
        "data": [" < ".join(LEVELS), "174 used; 6 left out (6 with missing pain)", "spellings were merged"],
        "model": ["logit", "(1 | patient)", "visit = baseline", "half_student_t(3, 2.5)", "are normal", "Dropout"],
        "effects": ["Conditional", "Population-averaged", "Reference population: all 60 patients", "95% credible"],
        "comparison": ["NUTS, conditional", "Wald, conditional", "GEE, population-averaged"],
        "checks": [" ".join(finding.split()) for finding in bo.check(fit).table["finding"]],
        "methods": ["seed 7", f"bayes_ordinal {bo.__version__}", "PyMC 6"],
    }
    for name, phrases in stated.items():
        assert not [phrase for phrase in phrases if phrase not in words(page.find(id=name))]


def test_each_target_stands_under_its_own_heading(written):
    fit, _, page = written
    table = page.find(id="effects").table
    headings = [words(cell) for cell in table.thead("th")]
    cells = [[words(cell) for cell in row(["th", "td"])] for row in table.select("tbody tr:not(.band)")]
    for heading, target in (("Conditional", "conditional"), ("Population-averaged", "population")):
        shown = [re.findall(r"[\d.]+", row[headings.index(heading)]) for row in cells]
        expected = bo.contrast(fit, "treatment", target=target)[["estimate", "lower", "upper"]]
        np.testing.assert_allclose(np.array(shown, float), expected, atol=0.00501)


def test_it_is_self_contained_and_labels_stay_text(written):
    _, path, page = written
    assert not page(["script", "link", "iframe"]) and page.h1.get_text() == page.title.get_text() == "<b>Trial</b>"
    assert all(tag["src"].startswith("data:image/png") for tag in page(src=True))
    assert all(tag["href"].startswith("#") for tag in page(href=True))
    assert set(LEVELS) <= {words(cell) for cell in page("th")}
    assert "SECRET" not in path.read_text("utf-8") and "left out. " not in words(page.find(id="checks"))


def test_notes_on_a_subject_without_a_group_term_stay_out(page):
    data = pain()
    data.attrs["notes"] = [Note("kept marker", "patient", kept=["SECRET1"])]
    model = bo.Model("pain ~ treatment + visit", data, subject="patient")
    assert any("SECRET" in note for note in model.spec.notes)
    assert "SECRET" not in str(page(bo.gee(model)))


def test_ids_are_listed_when_asked(written, page):
    listed = page(bo.wald(written[0].model), ids=True).find(id="individuals")
    assert [words(cell) for cell in listed("th", scope="row")] == [f"SECRET{n}" for n in range(1, 61)]


def test_the_headline_of_a_saturated_model_is_the_observed_shares():
    data = pain().assign(sore=lambda d: d["pain"] > "none")
    shares = data.groupby(["visit", "treatment"])["sore"].mean()
    sentences, _ = headline(
        bo.wald(bo.Model("sore ~ treatment * visit", data, time="visit")), {"variable": "treatment"}, 0.95
    )
    for sentence, visit in zip(sentences, data["visit"].cat.categories, strict=True):
        old, new = shares[visit]
        assert sentence.startswith(
            f"At visit = {visit}, the chance of sore being “True” is {new:.0%} when treatment is “treatment” and "
            f"{old:.0%} when it is “control”: "
        )
        reach = 1.96 * np.sqrt((new * (1 - new) + old * (1 - old)) / 30)
        assert ("uncertain" in sentence) == (abs(new - old) < reach)
        assert ("points lower" in sentence) == (new - old < -reach)
        assert ("points higher" in sentence) == (new - old > reach)


@pytest.mark.parametrize(("variable", "by"), [("treatment", "treatment"), ("visit", "week")])
def test_the_headline_gives_no_shares_within_groups_of_the_moved_variable(variable, by):
    result = bo.wald(bo.Model("pain ~ treatment + week + (1 | patient)", pain(), time="visit"))
    sentence = headline(result, {"variable": variable, "by": by}, 0.95).sentences[0]
    assert "rather than" in sentence and "% when" not in sentence


def test_the_headline_of_a_number_moves_it_by_one():
    result = bo.wald(bo.Model("pain ~ week", pain()))
    threshold, slope = result.estimate[[0, 3]]
    eta = slope * np.array([0, 2, 4]) - threshold
    change = 100 * (expit(eta + slope) - expit(eta)).mean()
    (sentence,) = headline(result, {"variable": "week"}, 0.95).sentences
    shown = re.search(
        r"“mild” or higher is, with one unit more of week, not clearly different \(\u2212([\d.]+)", sentence
    )
    assert float(shown[1]) == pytest.approx(-change, abs=0.5)


@pytest.mark.parametrize(
    ("engine", "formula", "options", "present", "absent"),
    [
        (bo.gee, "pain ~ treatment + (1 | patient)", {}, "completely at random", "effects are normal"),
        (bo.wald, "pain ~ treatment + week", {"link": "probit"}, "on the probit scale", "dds ratio"),
        (bo.wald, "pain ~ (1 | patient)", {}, "No predictor's effect", "The effect of"),
        (bo.wald, "pain ~ treatment * week + (1 + week | patient)", {}, "At week = 4, the chance", "student_t"),
        (bo.wald, "pain ~ treatment + (1 | patient) + (1 | rater)", {}, "GEE is left out", "GEE, population"),
        (bo.wald, "pain ~ (1 | patient)", {"nominal": "~ treatment"}, "except for the terms ~ treatment", "NUTS"),
        (bo.wald, "pain ~ (1 | patient)", {"scale": "~ treatment"}, "widen or narrow", "(proportional odds)"),
        (bo.wald, "pain ~ week", {"levels": ["none", "gap", "mild", "moderate", "severe"]}, "No row has", "none|gap"),
    ],
)
def test_every_engine_and_model(page, engine, formula, options, present, absent):
    made = page(engine(bo.Model(formula, pain(), **options)))
    assert present in words(made.main) and absent not in words(made.main)
    assert not re.search(r"\b(nan|inf)\b", words(made.main))


def test_separation_is_the_first_thing_said(page):
    data = pain().assign(pain=lambda d: d["pain"].mask(d["treatment"] == "treatment", "none"))
    first, second, *_ = page(bo.wald(bo.Model("pain ~ treatment", data))).select("#answer .box")
    assert "separation" in words(first) and "cannot be compared" in words(second)


def test_refusals_leave_the_earlier_report(written, tmp_path):
    fit, path = written[0], tmp_path / "report.html"
    path.write_text("earlier")
    for result, options, message in (
        (fit.model, {}, "takes a fitted result"),
        (fit, {"contrasts": "treatmnt"}, "Did you mean 'treatment'"),
        (fit, {"contrasts": [{"variable": "visit", "scael": "ratio"}]}, "Did you mean 'scale'"),
        (fit, {"contrasts": [{"variable": "visit", "values": ["baseline", "week 9"]}]}, "week 9"),
        (fit, {"prob": 95}, "prob="),
    ):
        with pytest.raises(bo.InputError, match=message):
            bo.report(result, path, **options)
    assert path.read_text() == "earlier"


# A report runs no script, so a page around it measures it, in frames as wide as a desktop and a phone.
FRAMES = """<iframe src="report.html" width="1280"></iframe><iframe src="report.html" width="360"></iframe><pre></pre>
<script>onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    tables: [...page.querySelectorAll("table")].filter(table => table.offsetHeight > 30).length,
    pictures: [...page.images].filter(image => image.naturalWidth > 500 && image.offsetWidth > 280).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    title: page.querySelector("h1").innerText,
  })))</script>"""


def test_chromium_shows_its_tables_and_pictures(written, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    (frames := written[1].with_name("frames.html")).write_text(FRAMES)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}", frames.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    found = json.loads(BeautifulSoup(shown, "html.parser").pre.get_text())
    assert found == [{"tables": 9, "pictures": 7, "overflow": 0, "title": "<b>Trial</b>"}] * 2


def test_a_narrow_interval_keeps_its_ends_apart():
    result = bo.wald(bo.Model("pain ~ score", pain().assign(score=lambda d: 8 * d["pain"].cat.codes + d.index % 19)))
    shown = re.search(
        r"about ([\d.]+) .* ([\d.]+) to ([\d.]+)", headline(result, {"variable": "score"}, 0.95).sentences[0]
    )
    assert float(shown[2]) < float(shown[1]) < float(shown[3])


def test_arms_coded_far_apart_are_compared_with_each_other(page):
    result = bo.wald(bo.Model("pain ~ dose", pain().assign(dose=lambda d: 50 * d["treatment"].cat.codes)))
    assert "When dose is 50 rather than 0" in words(page(result).main)


def test_its_probabilities_differ_by_the_adjusted_effect():
    data = pain().assign(age=lambda d: 3 * d["treatment"].cat.codes + d["pain"].cat.codes + d.index % 5)
    result = bo.wald(bo.Model("pain ~ treatment + age", data))
    control, treated = gather(result).tables()["probabilities-population"]["estimate"].to_numpy().reshape(2, 4)
    effect = bo.contrast(result, "treatment", target="population", scale="difference")
    np.testing.assert_allclose(treated - control, effect["estimate"], atol=1e-8)
