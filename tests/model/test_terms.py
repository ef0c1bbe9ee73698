"""A kind of term that the package lacks, defined here and registered with one entry."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import bayes_ordinal as bo
from bayes_ordinal.model.predictor import bounds, cuts, location, without_location
from bayes_ordinal.model.priors.prior import PriorRule, Wanted
from bayes_ordinal.model.priors.standardise import block_of
from bayes_ordinal.model.priors.user_scale import to_standard, to_user
from bayes_ordinal.model.statement import equation, prior_lines
from bayes_ordinal.model.terms.kinds import TERMS
from bayes_ordinal.model.terms.term import Term, Variable
from bayes_ordinal.simulation.calibration.prior import draw_prior

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {"dose": np.tile(["d0", "d1", "d2"], 40), "age": RNG.normal(size=120), "y": RNG.integers(0, 4, 120)}
)
FORMULA = "y ~ dose + age"


class Rising(Term):
    """The effect of the factor `dose` can only rise from each level to the next. The prior is on the steps' logs."""

    kind = "rising"
    prior_rules: ClassVar = {"rising": PriorRule(bo.Prior("normal", (-1, 0.5)), "on the log of each step")}

    def claims(self, written):
        return str(written) == "dose"

    def _names(self, encoder):
        return [f"step({name})" for name in encoder.columns[self.kind].names]

    def variables(self, encoder, cuts):
        return {self.kind: Variable(self.kind, {"step": self._names(encoder)}, self._names(encoder))}

    def wanted_priors(self, encoder):
        return [Wanted(self.kind, [name]) for name in self._names(encoder)]

    def standardise(self, scaling, sample):
        block = block_of("log_steps", [item.prior for item in sample.priors_of(self.kind)])
        return scaling.with_term(self.kind, None, [block])

    def to_user(self, parameters, standard, scaling, xp):
        return parameters.with_blocks({self.kind: xp.exp(standard["log_steps"])})

    def to_standard(self, parameters, standard, scaling):
        standard["log_steps"] = np.log(parameters.blocks[self.kind])
        return parameters

    def design(self, matrices, encoder):
        """Whether a row has reached each level."""
        return np.cumsum(matrices[self.kind][:, ::-1], axis=1)[:, ::-1]

    def symbols(self, encoder):
        return ["rising(dose)"]


@pytest.fixture
def rising(monkeypatch):
    monkeypatch.setitem(TERMS, Rising.kind, Rising())


def test_a_new_term_has_its_names_and_its_place_in_the_equation(rising):
    spec = bo.Model(FORMULA, DATA).spec
    assert spec.layout.names == ["0|1", "1|2", "2|3", "age", "step(dose[d1])", "step(dose[d2])"]
    assert equation(spec) == "logit P(y <= k) = theta_k - x'beta - rising(dose)"
    assert equation(bo.Model("y ~ age", DATA).spec) == "logit P(y <= k) = theta_k - x'beta"


def test_a_new_term_has_its_default_prior_and_takes_the_users(rising):
    spec = bo.Model(FORMULA, DATA, priors={"step(dose[d2])": "normal(2, 0.1)"}).spec
    assert "step(dose[d1]) ~ normal(-1, 0.5) (default, on the log of each step)" in prior_lines(spec)
    logs = np.log(draw_prior(spec, 20_000, np.random.default_rng(1)).blocks["rising"])
    assert_allclose(logs.mean(axis=0), [-1, 2], atol=0.03)
    assert_allclose(logs.std(axis=0), [0.5, 0.1], rtol=0.04)
    with pytest.raises(bo.InputError, match="does not suit 'rising'"):
        bo.Model(FORMULA, DATA, priors={"rising": "lkj(2)"})


def test_a_new_term_moves_the_bounds_of_fitted_and_new_rows(rising):
    spec = bo.Model(FORMULA, DATA, scale="~ age").spec
    values = {"0|1": -1, "1|2": 0, "2|3": 2, "age": 0.3, "log_scale(age)": 0.2}
    values |= {"step(dose[d1])": 0.5, "step(dose[d2])": 0.25}
    parameters = spec.layout.unflatten(np.array([values[name] for name in spec.layout.names]))
    eta = (0.3 * DATA.age + DATA.dose.map({"d0": 0, "d1": 0.5, "d2": 0.75})).to_numpy()
    expected = (np.array([-np.inf, -1, 0, 2, np.inf]) - eta[:, None]) / np.exp(0.2 * DATA[["age"]].to_numpy())
    around = np.take_along_axis(expected, spec.y[:, None] + [0, 1], axis=1)
    assert_allclose(special.expit(bounds(parameters, spec.design, spec.y)).T, special.expit(around))
    assert_allclose(cuts(parameters, spec.encoder.design(DATA.iloc[[5]])), expected[[5], 1:-1])
    assert_allclose(location(parameters, spec.design), eta)
    assert_allclose(cuts(parameters, without_location(spec.design), eta), expected[:, 1:-1])


def test_every_kind_together_goes_to_the_users_scale_and_back(rising):
    data = DATA.assign(arm=np.tile([0, 1], 60), patient=np.arange(120) // 4, known=np.cos(np.arange(120)))
    formula = f"{FORMULA} + offset(known) + (1 + age | patient)"
    spec = bo.Model(formula, data, nominal="~ arm", scale="~ known", levels=[0, 1, 2, 3]).spec
    assert [term.kind for term in spec.encoder.terms] == list(TERMS)
    rng = np.random.default_rng(2)
    standard = {block.name: rng.uniform(0.1, 0.9, (5, len(block.scale))) for block in spec.scaling.blocks}
    standard["centred_thresholds"] += np.arange(3)
    back = to_standard(to_user(standard, spec.scaling), spec.scaling)
    for name, values in standard.items():
        assert_allclose(back[name], values, err_msg=name)
