"""The report, `describe` and the pictures in each shape of study. Only the schizophrenia data are not simulated."""

import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy.special import expit
from trials import choice_by_patient, normal_by_patient, trial

import bayes_ordinal as bo
from bayes_ordinal.reporting.findings import gather

pytestmark = pytest.mark.filterwarnings("ignore::bayes_ordinal.FitWarning")
LEVELS = ["none", "mild", "moderate", "severe"]


def study():
    choices = {"baseline": [1, 2, 3], "sex": ["f", "m"], "trt": ["control", "drug"], "dose": [0, 10, 25, 100]}
    choices |= {"region": list("NESW"), "unit": [f"u{number}" for number in range(30)]}
    columns = {name: choice_by_patient(values) for name, values in choices.items()}
    columns["age"] = lambda d, rng: (50 + 10 * normal_by_patient(d, rng)).round()
    columns["time"] = lambda d, rng: 2 ** d["week"]
    columns["day"] = lambda d, rng: 7 * d["time"] + rng.integers(-2, 3, len(d))
    rows = trial(
        240, 4, effect=0, trend=0, cuts=(-1.5, -0.3, 1), columns=columns,
        shift=lambda d, rng: -0.25 * d["time"] * (d["trt"] == "drug"),
    )  # fmt: skip
    return rows.drop(columns=["patient", "treatment", "week"]).assign(
        id=rows["patient"],
        y=pd.Categorical.from_codes(rows["y"], LEVELS, ordered=True),
        item=rows["week"] + 1,
        curve=(rows["age"] - 50) ** 2,
    )


def fitted(formula, **options):
    return bo.wald(bo.Model(formula, study(), **options))


def told(result, contrasts=None, main=None):
    return [sentence for one in gather(result, contrasts).headlines(main=main) for sentence in one.sentences]


def page_of(result, folder, **options):
    return BeautifulSoup(bo.report(result, folder / "report.html", **options).read_text("utf-8"), "html.parser")


def test_the_treatment_leads_and_no_predictor_is_missing():
    findings = gather(fitted("y ~ baseline + sex + age + region + unit + trt * time + (1 | id)"))
    (main,), others = findings.headlines(main=True), findings.headlines(main=False)
    assert [re.match(r"At time = (\d), .* when trt is", sentence)[1] for sentence in main.sentences] == list("1248")
    rest = " ".join(sentence for one in others for sentence in one.sentences)
    assert all(name in rest for name in ("baseline", "sex", "age")) and "region" not in rest and "unit is" not in rest
    assert "adjusts for region (4 levels), unit (30 levels)." in findings.adjustments[0]


def test_time_is_told_where_no_other_effect_shows_it():
    (sentence,) = told(fitted("y ~ trt + day + (1 | id)", schedule=[7, 14, 28, 56]), main=False)
    assert "when day is 56" in sentence and "when it is 7" in sentence


@pytest.mark.parametrize(
    ("terms", "when"), [("TxDrug * sqrt(day)", "day = 42"), ("TxDrug * sqrt(Week) + noise", "Week = 6")]
)
def test_schizophrenia_is_headlined_by_time(shared, terms, when):
    data, rng = pd.read_csv(shared / "data" / "schizophrenia.csv"), np.random.default_rng(0)
    data["day"] = 7 * data["Week"] + (data["Week"] > 0) * rng.integers(-2, 3, len(data))
    data["noise"] = rng.normal(size=len(data))
    *earlier, last = told(bo.wald(bo.Model(f"imps79o ~ {terms} + (1 | id)", data)), main=True)
    assert len(earlier) == 3 and last.startswith(f"At {when},") and "about 43 percentage points lower" in last


def test_a_dose_is_compared_at_the_doses_given():
    result = fitted("y ~ dose")
    sentences, slope = told(result), result.estimate[3]
    for sentence, dose in zip(sentences, (10, 25, 100), strict=True):
        shown = float(re.search(rf"([\d.]+)% when dose is {dose} and .* when it is 0:", sentence)[1])
        assert shown == pytest.approx(100 * expit(slope * dose - result.estimate[1]), abs=0.501)
    assert "When dose is 100 rather than 0" in bo.describe(result, "dose")


def test_a_spline_is_in_the_answer():
    assert "when age is" in told(fitted("y ~ bs(age, df=4)"))[0]


@pytest.mark.parametrize("scale", ["odds_ratio", "link", "difference", "ratio"])
@pytest.mark.parametrize("target", ["population", "conditional"])
def test_a_cut_keeps_its_row(scale, target):
    result, options = fitted("y ~ trt * time + (1 | id)"), {"target": target, "scale": scale}
    whole = bo.contrast(result, "trt", cumulative="above", **options)
    for cuts in ("mild|moderate", ["none|mild", "moderate|severe"]):
        part, wanted = bo.contrast(result, "trt", cut=cuts, **options), whole[whole["cut"].isin(np.atleast_1d(cuts))]
        assert part["cut"].tolist() == wanted["cut"].tolist()
        np.testing.assert_allclose(part[["estimate", "lower", "p"]], wanted[["estimate", "lower", "p"]], rtol=1e-6)


def test_a_cut_beside_an_empty_level_and_bad_cuts():
    result = bo.wald(bo.Model("y ~ trt", study().query("y != 'mild'"), levels=LEVELS))
    assert bo.contrast(result, "trt", target="population", cut="mild|moderate")["cut"].tolist() == ["none|moderate"]
    for options, message in (
        ({"cut": "mild"}, "Choose from 'none|mild'"),
        ({"cut": []}, "no cut"),
        ({"cut": "moderate|severe", "scale": "superiority"}, "Leave cut= out"),
    ):
        with pytest.raises(bo.InputError, match=re.escape(message)):
            bo.contrast(result, "trt", target="population", **options)


@pytest.mark.parametrize("lower", [False, True])
def test_the_headline_has_the_named_cut_and_the_margin(lower):
    data = study()
    result = bo.wald(bo.Model("y ~ 1", data, nominal="~ trt"))  # saturated, so the shares are the observed ones
    old, new = (data["y"] <= "moderate" if lower else data["y"] > "moderate").groupby(data["trt"]).mean()
    for step, verdict in ((0.2, "lies wholly below"), (0.001, "includes"), (-0.2, "lies wholly above")):
        margin = round(new - old + step, 3)
        request = {"variable": "trt", "cut": "moderate|severe", "scale": "difference", "cumulative": lower}
        shares, judged = told(result, request | {"margin": margin})
        event = "y being “moderate” or lower" if lower else "y being “severe”"
        assert shares.startswith(f"The chance of {event} is {new:.0%} when trt is “drug” and {old:.0%}")
        assert f"{event} is {new - old:.2f}" in judged and f"{verdict} the margin of {margin:g}" in judged


def test_a_caption_is_one_line_and_the_reference_population():
    result = fitted("y ~ trt * time + (1 | id)")
    for target in ("population", "conditional"):
        for scale in ("odds_ratio", "difference", "superiority"):
            table = bo.contrast(result, "trt", target=target, scale=scale)
            title, population = table.attrs["caption"]
            assert len(title) <= 110 and target in title and population.startswith("Reference population")
            assert repr(table).count("logit link") == 1


def daily():
    """A random walk over three levels, from which some die."""
    rng, states = np.random.default_rng(0), [np.full(200, 2)]
    for _ in range(14):
        moved = np.clip(states[-1] + rng.choice([-1, 0, 0, 0, 1], 200), 1, 3)
        states.append(np.where((states[-1] == 4) | (rng.random(200) < 0.02), 4, moved))
    person, day = np.tile(np.arange(200), 14), np.repeat(np.arange(1, 15), 200)
    columns = {"y": np.concatenate(states[1:]), "before": np.concatenate(states[:-1])}
    return pd.DataFrame(columns | {"person": person, "day": day, "arm": np.where(person % 2, "b", "a")})


@pytest.mark.parametrize(
    ("engine", "terms", "rows", "reason"),
    [
        (bo.wald, "arm * day", "y > 0", "absorbing level"),
        (bo.gee, "arm * day", "y > 0", "absorbing level"),
        (bo.wald, "arm + day + before", "y < 4", "holds an earlier rating"),
    ],
)
def test_refused_population_effects_are_explained_and_not_shown(tmp_path, engine, terms, rows, reason):
    result = engine(bo.Model(f"y ~ {terms} + (1 | person)", daily().query(rows)))
    page, text = page_of(result, tmp_path), bo.describe(result, "arm")
    assert sum(reason in box.get_text() for box in page.find(id="answer")("p")) == 1 and reason in text
    assert not page.find(id="answer")("img") and not page.find(id="comparison")(["img", "table"])
    assert "when arm is “b” and" not in page.get_text() and "Probabilities P(" not in page.get_text()
    assert "population-averaged odds" not in text and ("conditional odds ratio" in text) == (engine is bo.wald)
    for draw in (bo.plot.stacked, bo.plot.latent, lambda result, target: bo.describe(result, "arm", target=target)):
        with pytest.raises(bo.InputError, match=reason):
            draw(result, target="population")
    for draw in (bo.plot.curves, bo.plot.attenuation) if engine is bo.wald else ():
        with pytest.raises(bo.InputError, match=reason):
            draw(result)


def test_a_variable_is_not_moved_without_its_function():
    result = fitted("y ~ trt + age + curve + (1 | id)")
    for contrasts in (None, ["trt", "age"]):
        findings = gather(result, contrasts)
        assert [effect.request.variable for effect in findings.effects if effect.tables] == ["trt"]
        assert "'curve' is a function of age" in findings.omitted[0]
    assert bo.describe(result, "age").startswith("No effect of age is given.")
    for draw in (lambda: bo.plot.latent(result, "age", target="conditional"), lambda: bo.plot.curves(result, "age")):
        with pytest.raises(bo.InputError, match="function of age"):
            draw()


def test_actual_days_are_drawn_at_the_planned_visits():
    visits = [7, 14, 28, 56]
    result = fitted("y ~ sex + trt * day + (1 | id)", schedule=visits)
    table = bo.probabilities(result, target="population", by=["trt", "day"], cumulative="above")
    for axes, arm in zip(bo.plot.curves(result, above="mild").axes, ("control", "drug"), strict=True):
        x, y = axes.lines[-1].get_data()
        assert x.tolist() == visits
        np.testing.assert_allclose(y, table.query(f"trt == '{arm}' and cut == 'mild|moderate'")["estimate"])
    shares = (study()["y"] == "none").groupby(study()["time"]).mean()
    axes = bo.plot.observed(result, by="day").axes[0]
    assert [tick.get_text() for tick in axes.get_xticklabels()] == [*map(str, visits)]
    np.testing.assert_allclose([bar.get_height() for bar in axes.containers[0]], shares)


def test_a_crossover_has_whole_curves_under_each_treatment():
    data = study().query("time < 4").assign(trt=lambda d: np.where((d["id"] + d["time"]) % 2, "drug", "control"))
    figure = bo.plot.curves(bo.wald(bo.Model("y ~ trt + time + (1 | id)", data)))
    for axes in figure.axes:
        assert np.isfinite([line.get_ydata() for line in axes.lines]).sum() == 2 * (200 + 2)


def test_days_are_drawn_at_the_visits_where_nobody_is_followed():
    result = fitted("y ~ day", time="day", schedule=[7, 14, 28, 56])
    x, y = bo.plot.probabilities(result, target="population").axes[0].lines[0].get_data()
    assert x.tolist() == [7, 14, 28, 56]
    np.testing.assert_allclose(y, expit(result.estimate[0] - result.estimate[3] * x))


def test_a_questionnaire_has_no_time_and_no_patients(tmp_path):
    result = bo.wald(bo.Model("y ~ sex + factor(item) + (1 | person)", study().rename(columns={"id": "person"})))
    figures = [bo.plot.probabilities(result, target="population"), bo.plot.curves(result), bo.plot.trajectories(result)]
    assert {line.get_linestyle() for figure in figures for line in figure.axes[0].lines} == {"None"}
    assert "new people" in [text.get_text() for text in bo.plot.predictive(result).legends[0].get_texts()]
    page = page_of(result, tmp_path)
    page.find(id="checks").decompose()
    assert "240 people" in page.header.get_text() and not re.search("patient|dropout", page.main.get_text(), re.I)
