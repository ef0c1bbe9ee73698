"""The benchmark leaves no public function untimed."""

import inspect

import bayes_ordinal as bo
from benchmarks.calls import CALLS


def test_every_public_function_has_a_call():
    public = {name for name in bo.__all__ if inspect.isfunction(getattr(bo, name))}
    public |= {f"plot.{name}" for name, _ in inspect.getmembers(bo.plot, inspect.isfunction)}
    assert {"loo", "plot.traces"} < public <= {name.split()[0] for name in CALLS}
