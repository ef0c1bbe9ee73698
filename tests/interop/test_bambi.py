import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayes_ordinal as bo

pytest.importorskip("bambi")
FORMULA = "pain ~ treatment * visit + (1 | patient)"


@pytest.fixture(scope="module")
def data():
    pain, rng = bo.datasets.load("pain").head(48), np.random.default_rng(0)
    return pain.assign(
        treatment=pd.Categorical(np.where(np.arange(48) // 3 % 2, "a", "z"), ["z", "a"]),
        week=2.0 * pain["visit"].cat.codes, year=rng.normal(2000, 3, 48), p=rng.normal(size=48),
        w=rng.integers(1, 3, 48), n=1 + np.arange(48) // 3 % 2, site=np.arange(48) // 12,
    )  # fmt: skip


def log_density(model, values):
    """Of the priors and ratings at untransformed values, by PyTensor's interpreter, which compiles nothing."""
    from pymc.model.transform.conditioning import remove_value_transforms

    return remove_value_transforms(model).compile_logp(mode="FAST_COMPILE")(values)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (FORMULA + " + year", {"link": "probit", "reference": {"visit": "week 4"}}),
        (FORMULA, {"priors": {"thresholds": "normal(0, 3)", "visit": "t(4, 1, 2)", "sd": "exponential(2)"}}),
        ("pain ~ p + treatment:log(year) + offset(week / 9) + (1 + week || patient)", {"link": "cloglog"}),
        ("pain ~ factor(week) + (1 | site/patient)", {"weights": "w", "group_weights": "n"}),
        ("pain ~ week", {"levels": ["none", "unseen", "mild", "moderate", "severe"]}),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_has_the_density_of_the_textbook_model(data, formula, options):
    model, rng = bo.Model(formula, data, **options), np.random.default_rng(1)
    ours, theirs, spec = model.to_pymc(), model.to_bambi(), model.spec
    theirs.build()
    # Small effects keep each rating out of the far tail, where Bambi subtracts from 1 and loses its digits.
    centred, beta = np.sort(rng.normal(size=len(spec.levels) - 1)), rng.normal(0, 0.1, len(spec.scaling.shift))
    mine = {"centred_thresholds": centred, "standard_beta": beta}
    origin = 0 if spec.design.offset is None else spec.design.offset.mean()
    bambis = {"threshold": centred + beta @ spec.scaling.shift + origin, "standard_beta": beta}
    if len(spec.levels) > 4:
        # Both take the thresholds from the same splits, so equal densities mean equal thresholds.
        mine = bambis = {"threshold_splits": rng.uniform(0.3, 0.7, len(centred)), "standard_beta": beta}
    names, jacobian = iter(theirs.parameters["p"].group_specific_terms), 0
    for place, group in enumerate(spec.groupings):
        v = mine[f"v_{group.name}"] = rng.normal(size=(len(ours.coords[group.name]), len(group.effects)))
        for effect, unit in enumerate(np.diag(spec.scaling.spreads[place].basis)):
            name, sd = next(names), rng.uniform(0.2, 0.5)
            mine[f"standard_sd_{place}_{effect}"] = np.array([sd])
            bambis |= {f"{name}_sigma": sd * unit, f"{name}_offset": v[:, effect]}
            jacobian += np.log(unit)
    assert log_density(theirs.backend.model, bambis) + jacobian == pytest.approx(log_density(ours, mine), abs=1e-6)


def test_plain_terms_keep_their_names_and_other_text_becomes_a_name(data):
    odd = data.rename(columns={"pain": "pain (0-3)", "week": "exit()", "patient": "class"})
    model = bo.Model("`pain (0-3)` ~ treatment * year + `exit()` + (1 | `class`)", odd).to_bambi()
    assert model.formula.main == "pain_0_3 ~ treatment + year + exit + treatment:year + (1|class_)"
    assert model.response_term.levels == ["none", "mild", "moderate", "severe"]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("pain ~ week + (1 + week | patient)", {}, "correlated"),
        (FORMULA, {"nominal": "~ year"}, "nominal="),
        (FORMULA, {"scale": "~ year"}, "scale="),
        (FORMULA, {"thresholds": "equidistant"}, "thresholds="),
        (FORMULA, {"link": "loglog"}, "loglog"),
    ],
)
def test_refuses_what_bambi_lacks(data, formula, options, message):
    with pytest.raises(bo.InputError, match=f"Bambi has no .*{message}"):
        bo.Model(formula, data, **options).to_bambi()


def test_says_what_to_install(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "bambi", None)
    for call in (bo.Model.to_bambi, bo.alternatives):
        with pytest.raises(ImportError, match="pip install"):
            call(bo.Model(FORMULA, data))


def test_alternatives_refuse_bad_input_before_sampling(data):
    with pytest.raises(bo.InputError, match=r"Did you mean 'none\|mild'"):
        bo.alternatives(bo.Model(FORMULA, data), cut="none/mild")
    with pytest.raises(bo.InputError, match="offset"):
        bo.alternatives(bo.Model(FORMULA + " + offset(p)", data))


@pytest.mark.filterwarnings("error")
def test_alternatives_give_the_closed_forms_of_a_table(capfd):
    counts = np.array([[200, 120, 80], [90, 110, 200], [120, 200, 80]])
    table = pd.DataFrame({"arm": np.repeat(list("abc"), 3), "y": ["low", "mid", "high"] * 3, "n": counts.ravel()})
    model = bo.Model("y ~ arm", table, levels=["low", "mid", "high"], weights="n")
    found = bo.alternatives(model, cut="mid|high", chains=2, seed=1, progress=False)
    by_arm = {
        "binary": np.log(counts[:, 2] / counts[:, :2].sum(axis=1)),
        "linear": counts @ [0, 1, 2] / counts.sum(axis=1),
        "multinomial": np.log(counts[:, 1:] / counts[:, :1]),
    }
    for name, values in by_arm.items():
        rows = found.summary().loc[name]
        assert_allclose((rows["estimate"] - (values[1:] - values[0]).ravel()) / rows["std_error"], 0, atol=0.2)
    assert found.summary()["scale"].iloc[-1] == "log odds ratio of high against low"
    assert "equally spaced" in found.assumptions["linear"] and "discards the order" in found.assumptions["multinomial"]
    assert capfd.readouterr() == ("", "")
