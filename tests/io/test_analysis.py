import inspect
from pathlib import Path

import pandas as pd
import pytest

import bayes_ordinal as bo
from bayes_ordinal.io.analysis import keys
from bayes_ordinal.io.analysis.analysis import read_analysis
from bayes_ordinal.io.analysis.planning import planned_power

MODELS = Path(__file__).parents[2] / "models"
PAIN = 'data = "pain"\nformula = "pain ~ treatment + (1 | patient)"\n'
PLAN = (
    'formula = "y ~ treatment + (1 | patient)"\nlevels = ["low", "high"]\nseed = 3\n[power]\ngroups = 30\ntrials = 8\n'
)
TRUTH = '[power.parameters]\n"low|high" = 0\n"treatment[treatment]" = 1\n"sd(Intercept | patient)" = 1\n'


@pytest.fixture
def analysis(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return read_analysis(tmp_path / "study.toml")

    return write


@pytest.mark.parametrize(
    ("table", "function", "others"),
    [
        (keys.MODEL, bo.Model, {"formula", "data"}),
        (keys.ENGINES["nuts"], bo.Model.fit, {"self", "progress"}),
        (keys.ENGINES["gee"], bo.gee, {"model"}),
        (keys.READ, bo.read_table, {"path"}),
        (keys.WIDE, bo.to_long, {"data"}),
        (keys.CONTRAST, bo.contrast, {"result", "newdata", "prob"}),
    ],
)
def test_every_argument_has_a_key(table, function, others):
    assert set(table) == set(inspect.signature(function).parameters) - others


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "loglog"])
def test_the_pain_study_ships_with_each_link(link):
    assert read_analysis(MODELS / f"pain-{link}.toml".replace("-logit", "")).model().link == link


def test_paths_are_relative_to_the_file_and_wide_data_are_stacked(analysis, tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw" / "é.csv").write_text("id;arm;w0;w4\n1;a;1;2\n2;a;2;9\n3;b;3;1\n4;b;2;3\n", "utf-8")
    model = analysis(
        "data = 'raw\\é.csv'\nformula = 'y ~ arm + week + (1 | id)'\nlevels = [3, 2, 1]\n[reference]\narm = 'b'\n"
        "[read]\nmissing = 9\n[wide]\ncolumns = { w0 = 0, w4 = 4 }\noutcome = 'y'\ntime = 'week'\n"
    ).model()
    assert model.data["y"].tolist() == [1, 2, 2, 3, 1, 2, 3]
    assert model.parameter_names[:4] == ["3|2", "2|1", "arm[a]", "week"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_as_windows_saves_it(analysis, encoding):
    assert analysis(f'title = "Étude"\n{PAIN}'.replace("\n", "\r\n"), encoding).settings["title"] == "Étude"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PAIN + "levles = [1, 2]", "no key 'levles'. Did you mean 'levels'"),
        (PAIN + "[[contrast]]\nvariable = 'x'", "Did you mean 'contrasts'"),
        (PAIN + "[[contrasts]]\nvaraible = 'x'", r"under \[contrasts\].*Did you mean 'variable'"),
        (PAIN + "[[contrasts]]\nscale = 'ratio'", "'variable' is missing"),
        (PAIN + "[[contrasts]]\nvariable = 'treatment'\nseed = 1", "above the first"),
        (PAIN + "[priors]\ntreatment = 'normal(0, 1)'\nseed = 1", "above the first"),
        (PAIN + "sheet = 'a'", r"belongs under \[read\]"),
        (PAIN + "levels = 'none, mild'", "takes a list"),
        (PAIN + "seed = '1'", "whole number without quotes"),
        (PAIN + "read = 3", "as a heading"),
        (PAIN + "link = logit", "not valid TOML.*line 3"),
        (PAIN + "[read]\nsheet = 'a'", "bundled"),
        (PAIN + "levels = " + "[" * 5000, "nested too deeply"),
        (PAIN + "#" * 1_000_000, "limit is 1,000,000"),
        ("", "'formula' is missing"),
        ("formula = 'y ~ x'", "names no data"),
        ("formula = 'y ~ x'\ndata = 'pian'", "Did you mean 'pain'"),
        ('formula = "y ~ x"\ndata = "raw\\trial.csv"', "backslash"),
    ],
    ids=lambda text: text[-24:],
)
def test_refusals(analysis, text, message):
    with pytest.raises(bo.InputError, match=message):
        analysis(text).model()


@pytest.mark.parametrize(
    "line",
    [
        "formula = \"pain ~ I(open('made', 'w').write('x'))\"",
        "formula = \"pain ~ {__import__('pathlib').Path('made').touch()}\"",
        "formula = \"pain ~ (I(patient.to_csv('made')) | patient)\"",
        "formula = \"pain ~ offset(np.savetxt('made', patient))\"",
        "formula = 'pain ~ 1'\nscale = \"~ I(open('made', 'w'))\"",
    ],
)
def test_a_formula_runs_no_code(analysis, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(bo.InputError, match="cannot use"):
        analysis(f'data = "pain"\n{line}').model()
    assert not (tmp_path / "made").exists()


def test_a_plan_is_the_call_that_it_spells_out(analysis):
    plan = analysis(
        f"{PLAN}alternative = 'greater'\ndropout = {{ rate = 0.1, odds = {{ y = {{ high = 3 }} }} }}\n"
        "[power.design]\nvisits = [0, 1, 2]\n"
        "[power.protocol]\nshares = { low = 0.6, high = 0.4 }\nodds_ratio = 3\ntarget = 'population'\nsd = 1\n"
    ).overridden({"time": "visit"})
    expected = bo.power(
        "y ~ treatment + (1 | patient)", bo.parallel_trial(2, [0, 1, 2]),
        bo.trial_parameters({"low": 0.6, "high": 0.4}, 3, target="population", sd=1), levels=["low", "high"],
        groups=30, trials=8, seed=3, alternative="greater", dropout=bo.Dropout(0.1, {"y": {"high": 3}}), time="visit",
    )  # fmt: skip
    pd.testing.assert_frame_equal(planned_power(plan, progress=False), expected)


def test_a_saved_pilot_gives_assurance(analysis, tmp_path):
    analysis(PAIN).model().fit(seed=1, progress=False).save(tmp_path / "pilot.nc")
    table = planned_power(analysis(f"{PAIN}[power]\ngroups = 60\ntrials = 4\nfit = 'pilot.nc'"), progress=False)
    assert table.attrs["measure"] == "Assurance"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PAIN, r"Add a \[power\] table"),
        (PLAN + TRUTH, r"power\.design"),
        (PLAN + "[power.design]\n", "State the truth"),
        (PLAN + "[power.design]\nsequences = ['AB']\narms = ['a']\n" + TRUTH, "not both"),
        (PLAN + "[power.design]\nvisit = [1]\n", "Did you mean 'visits'"),
        ("thresholds = 'symmetric'\n" + PLAN, "flexible thresholds"),
    ],
    ids=lambda text: text[-24:],
)
def test_refused_plans(analysis, text, message):
    with pytest.raises(bo.InputError, match=message):
        planned_power(analysis(text), progress=False)
