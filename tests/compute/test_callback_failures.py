"""An exception in compiled code fails the fit with its cause."""

from pathlib import Path

import numpy as np
import pytest
from trials import trial

import bayes_ordinal as bo
from bayes_ordinal.compute.compile import native
from bayes_ordinal.compute.compile.jit import kernel
from bayes_ordinal.compute.kernels.integrate import SIGNATURE
from bayes_ordinal.inference.density import density
from bayes_ordinal.inference.density.mode import Frame
from bayes_ordinal.inference.nuts.sampler import Run, run_nuts
from bayes_ordinal.inference.nuts.whitened import Whitened
from bayes_ordinal.results.plan import choose_plan

FORMULA = "y ~ week + (1 | patient)"


@pytest.mark.parametrize("engine", [bo.wald, lambda model: model.fit(progress=False)])
def test_an_exception_in_a_kernel_fails_the_fit(engine, monkeypatch):
    def broken(lower, upper, loading, weights, starts, copies, nodes, guess, scratch, by_lane, derivatives):
        raise IndexError("a broken kernel")

    compiled = kernel(broken, SIGNATURE, "raises IndexError")
    monkeypatch.setattr(density, "integration_kernel", lambda link, effects: compiled)
    with pytest.raises(IndexError, match="a broken kernel"):
        engine(bo.Model(FORMULA, trial()))


class Brittle:
    """A standard normal density that raises past a limit."""

    def __init__(self, limit):
        self.native = native.Native((np.array([limit]),), self.build)

    @staticmethod
    def build(record, view, structure):
        def brittle(size, position, gradient, value, table):
            if position[0] > view(table)[0][0]:
                raise ValueError("past the limit", position[0])
            value[0], gradient[0] = -(position[0] ** 2) / 2, -position[0]
            return 0

        return native.callback(brittle, native.SIGNATURE, Path(__file__).read_text("utf-8"))


@pytest.mark.parametrize("limit", [-np.inf, 2.1], ids=["at the start", "on the way"])
def test_an_exception_while_sampling_stops_the_sampler_with_its_cause(limit, capfd):
    sampled = Whitened(Brittle(limit), Frame(np.zeros(1), np.eye(1)))
    with pytest.raises(ValueError, match="past the limit") as caught:
        run_nuts(sampled.for_nutpie(), Run(2000, 4, 1, False, 100, 0.8))
    assert caught.value.args[1] > limit
    assert capfd.readouterr().err == ""


def test_a_call_after_a_failure_is_sound():
    brittle = Brittle(1.0).native
    with pytest.raises(ValueError, match="past the limit"):
        brittle(np.array([2.0]))
    assert brittle(np.array([0.5]))[0] == -0.125


@pytest.mark.parametrize("far", [0.0, 1e3, -1e300, np.inf, np.nan])
def test_a_wild_position_is_no_failure(far):
    spec = bo.Model(FORMULA, trial())._spec
    value, gradient = density.Density.of(choose_plan(spec), density.POSTERIOR)(np.full(len(spec.layout.names), far))
    assert np.isfinite([value, *gradient]).all() == (far == 0)
