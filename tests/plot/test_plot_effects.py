"""The pictures of effects: what they draw is compared with closed forms, integration and the tables."""

import gc
import io
import subprocess
import sys
import weakref

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import bayes_ordinal as bo
from bayes_ordinal.plot import style

PAIN = "pain ~ treatment + visit + (1 | patient)"
GRID = np.linspace(-8, 8, 801)
WEIGHTS = stats.norm.pdf(GRID) / stats.norm.pdf(GRID).sum()


@pytest.fixture(scope="module")
def model():
    return bo.Model(PAIN, bo.datasets.load("pain"))


@pytest.fixture(scope="module")
def wald(model):
    return bo.wald(model)


@pytest.fixture(scope="module", params=["nuts", "wald", "gee"])
def result(request, model):
    return model.fit(seed=1, progress=False) if request.param == "nuts" else getattr(bo, request.param)(model)


def words(figure):
    return " ".join(figure.get_suptitle().split()).lower()


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def areas(axes):
    """Of the filled regions, by the shoelace formula."""
    outlines = [fill.get_paths()[0].vertices.T for fill in axes.collections[:-1]]
    return [abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in outlines]


def test_category_colours_darken_in_order():
    for count in range(2, 31):
        lightness = mpl.colors.to_rgba_array(style.category_colours(count))[:, :3] ** 2.2 @ [0.2126, 0.7152, 0.0722]
        assert len(lightness) == count and (np.diff(lightness) < 0).all()
        assert len(set(style.arm_colours(count))) == count


@given(st.text("$\\_^{}a 5", max_size=60))
def test_a_label_is_never_a_formula_and_loses_nothing(label):
    shown, is_math = mpl.text.Text()._preprocess_math(style.text(label, 10))
    assert not is_math
    assert "".join(shown.split()) == "".join(label.split())


def test_a_notebook_can_show_a_figure_without_pyplot():
    script = (
        "import sys; from IPython.core.formatters import DisplayFormatter; from bayes_ordinal.plot import style;"
        "print(sorted(DisplayFormatter().format(style.panels()[0])[0]), 'matplotlib.pyplot' in sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert shown.strip() == "['image/png', 'text/plain'] False"


def test_plots_leave_no_trace(wald):
    before = dict(mpl.rcParams), plt.get_fignums()
    figure = weakref.ref(bo.plot.stacked(wald, target="population"))
    gc.collect()
    assert figure() is None
    assert (dict(mpl.rcParams), plt.get_fignums()) == before


@pytest.mark.parametrize("cumulative", [False, True])
def test_points_and_intervals_are_the_tables(result, cumulative):
    options = {"target": "population", "cumulative": cumulative, "prob": 0.8}
    figure = bo.plot.probabilities(result, **options)
    table = bo.probabilities(result, by=["treatment", "visit"], **options)
    column = table["cut" if cumulative else "category"]
    assert "population-averaged" in words(figure) and "80%" in words(figure)
    assert legend(figure) == ["control", "treatment"]
    for axes, name in zip(figure.axes, column.unique(), strict=True):
        assert [" ".join(tick.get_text().split()) for tick in axes.get_xticklabels()] == [
            "baseline",
            "week 2",
            "week 4",
        ]
        for arm, line, bars in zip(legend(figure), axes.lines, axes.collections, strict=True):
            rows = table[(column == name) & (table["treatment"] == arm)]
            np.testing.assert_allclose(line.get_ydata(), rows["estimate"])
            np.testing.assert_allclose(np.array(bars.get_segments())[:, :, 1], rows[["lower", "upper"]])


def test_numeric_visits_keep_their_distances():
    data = bo.datasets.load("pain")
    data["week"] = np.array([0, 1, 6])[data["visit"].cat.codes]
    result = bo.wald(bo.Model("pain ~ week + (1 | patient)", data))
    line = bo.plot.probabilities(result, target="conditional").axes[0].lines[0]
    np.testing.assert_allclose(line.get_xdata(), [0, 1, 6])
    np.testing.assert_allclose(
        line.get_ydata(), special.expit(result.estimate[0] - result.estimate[3] * line.get_xdata())
    )


def test_stacked_bars_follow_the_closed_form(wald):
    figure = bo.plot.stacked(wald, target="conditional", u=0.6)
    axes, (thresholds, beta) = figure.axes[0], np.split(wald.estimate[:6], 2)
    eta = np.add.outer([0, *beta[1:]], [0, beta[0]]).ravel() + 0.6
    ends = [[bar.get_x() + bar.get_width() for bar in bars] for bars in axes.containers]
    np.testing.assert_allclose(ends, special.expit(np.append(thresholds, np.inf)[:, None] - eta))
    assert [label.get_text() for label in axes.get_yticklabels()][1:3] == ["baseline: treatment", "week 2: control"]
    assert "conditional" in words(figure) and "0.6" in words(figure)


@pytest.mark.parametrize(("target", "spread"), [("conditional", 1), ("population", np.sqrt(5))])
def test_the_probit_latent_score_is_normal(target, spread):
    figure = bo.plot.latent(bo.plot.Scenario([-1, 1], effect=0.5, sd=2, link="probit"), target=target)
    assert target in words(figure)
    for axes, eta in zip(figure.axes, [0, 0.5], strict=True):
        x, density = axes.lines[0].get_data()
        np.testing.assert_allclose(density, stats.norm.pdf(x, eta, spread), atol=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"link": "cloglog"}, {"nominal": "~ treatment"}, {"scale": "~ treatment"}], ids=str
)
def test_latent_areas_are_the_probabilities(options):
    formula = "pain ~ visit + (1 | patient)" if "nominal" in options else PAIN
    result = bo.wald(bo.Model(formula, bo.datasets.load("pain"), **options))
    figure = bo.plot.latent(result, "treatment", target="population")
    table = bo.probabilities(result, by="treatment", at={"visit": "week 4"}, target="population")
    assert "visit = week 4" in words(figure)
    # The picture leaves out the last half percent of each tail.
    np.testing.assert_allclose(np.ravel([areas(axes) for axes in figure.axes]), table["estimate"], atol=0.006)


def test_curves_from_numbers_follow_the_probit_closed_form():
    figure = bo.plot.curves(bo.plot.Scenario([-1, 1], sd=2, link="probit"), above=2)
    *patients, typical, population = figure.axes[0].lines
    eta = typical.get_xdata()
    np.testing.assert_allclose(typical.get_ydata(), special.ndtr(eta - 1), atol=1e-9)
    np.testing.assert_allclose(population.get_ydata(), special.ndtr((eta - 1) / np.sqrt(5)), atol=1e-5)
    np.testing.assert_allclose(np.mean([line.get_ydata() for line in patients], 0), population.get_ydata(), atol=0.01)


def test_curves_are_each_patients_own(wald):
    thresholds, beta, sd = np.split(wald.estimate, [3, 6])
    modes = wald.modes["patient"]["Intercept"]
    figure = bo.plot.curves(wald, above="none")
    for treated, (axes, (_, rows)) in enumerate(zip(figure.axes, wald.model.data.groupby("treatment"), strict=True)):
        eta = treated * beta[0] + np.array([0, *beta[1:]]) - thresholds[0]
        *patients, typical, population = (line.get_ydata() for line in axes.lines)
        own = special.expit(modes[rows["patient"].unique()].to_numpy()[:, None] + eta)
        np.testing.assert_allclose(np.sort(patients, axis=0), np.sort(own, axis=0), atol=1e-6)
        np.testing.assert_allclose(typical, special.expit(eta))
        np.testing.assert_allclose(population, special.expit(eta[:, None] + sd * GRID) @ WEIGHTS, atol=1e-5)


def test_attenuation_matches_dense_integration(wald):
    axes = bo.plot.attenuation(wald, at={"visit": "baseline"}).axes[0]
    for line, threshold in zip(axes.lines, wald.estimate[:3], strict=False):
        u = np.outer(line.get_xdata(), GRID)
        control, treated = (special.expit(eta + u - threshold) @ WEIGHTS for eta in (0, wald.estimate[3]))
        np.testing.assert_allclose(np.log(line.get_ydata()), special.logit(treated) - special.logit(control), atol=1e-4)
    assert axes.lines[4].get_xdata()[0] == pytest.approx(wald.estimate[-1])


def test_users_text_stays_text():
    data = bo.datasets.load("pain")
    levels = ["_none", "$5 to $10", r"$\nocommand{$", "a very long label that must be wrapped to fit"]
    data["pain"] = data["pain"].cat.rename_categories(levels)
    data["treatment"] = data["treatment"].cat.rename_categories(["_control", "$^$"])
    data["visit"] = data["visit"].cat.rename_categories(["$_$", "b", "$^^$"])
    result = bo.wald(bo.Model(PAIN, data))
    figures = [draw(result, target="population") for draw in (bo.plot.probabilities, bo.plot.stacked, bo.plot.latent)]
    for figure in [*figures, bo.plot.curves(result), bo.plot.attenuation(result)]:
        figure.savefig(io.BytesIO(), dpi=30)  # any of these labels would fail to parse as a formula
    assert legend(figures[0])[0] == "_control"
    assert [" ".join(label.replace(r"\$", "$").split()) for label in legend(figures[1])] == levels


def test_an_empty_level_keeps_its_place():
    data = bo.datasets.load("pain").query("pain != 'moderate'")
    fit = bo.Model(PAIN, data).fit(seed=1, progress=False)
    figure = bo.plot.stacked(fit, target="population", by=[])
    assert legend(figure) == ["none", "mild", "moderate", "severe"]
    assert np.argmin([bars[0].get_width() for bars in figure.axes[0].containers]) == 2


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda r: bo.plot.probabilities(r), "target"),
        (lambda r: bo.plot.latent(r), "target"),
        (lambda r: bo.plot.latent(r, target="population", u=1), "u="),
        (lambda r: bo.plot.latent(r, "treatmnt", target="population"), "Did you mean 'treatment'"),
        (lambda r: bo.plot.latent(r, target="population", at={"visit": "week 9"}), "week 9"),
        (lambda r: bo.plot.latent(bo.gee(r.model), target="conditional"), "GEE"),
        (lambda r: bo.plot.stacked(r.model, target="population"), "model.fit"),
        (lambda r: bo.plot.stacked(r, target="group", by=["patient", "visit"]), "fewer columns"),
        (lambda r: bo.plot.curves(r, above="severe"), "cut above"),
        (lambda r: bo.plot.curves(bo.gee(r.model)), "GEE"),
        (lambda r: bo.plot.attenuation(bo.wald(bo.Model("pain ~ visit", r.model.data))), "group"),
        (lambda r: bo.plot.attenuation(r, at={"treatment": "control"}, variable="treatment"), "two values"),
        (lambda r: bo.plot.Scenario([1, -1]), "thresholds"),
        (lambda r: bo.plot.Scenario([-1, 1], levels=["low", "high"]), "3 categories"),
    ],
)
def test_bad_input_is_explained(wald, draw, message):
    with pytest.raises(bo.InputError, match=message):
        draw(wald)


def test_a_bar_names_the_column_of_a_code():
    data = bo.datasets.load("pain").assign(arm=lambda d: d["treatment"].cat.codes + 1)
    figure = bo.plot.stacked(bo.wald(bo.Model("pain ~ arm + visit + (1 | patient)", data)), target="population")
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()][:2] == [
        "baseline: arm = 1",
        "baseline: arm = 2",
    ]
