"""Time calls with and without each approximation: `python -m benchmarks.approximations [PATTERN]...`."""

import math
import signal
import tempfile
import time
import warnings
from collections.abc import Callable
from fnmatch import fnmatch
from functools import cache
from unittest.mock import patch

import click
import numpy as np

import bayes_ordinal as bo
from bayes_ordinal.checks.loo import interpolation
from bayes_ordinal.compute.threads import one_thread
from bayes_ordinal.estimands.averaging import averager
from benchmarks.cases import LARGE, MEDIUM

SWITCHED_OFF = {
    "bins": patch.object(averager, "_LONG_RUN", math.inf),
    "sample": patch.object(averager, "reweighted_sample", lambda *given: None),
    "interpolation": patch.object(interpolation, "_FEWEST_UNITS", math.inf),
}
SIZES = {"600x4": MEDIUM, "5000x6": LARGE}
# A call without an approximation is stopped at this many times its time with it.
LONGEST = 20


@cache
def fitted(size: str, terms: str) -> "bo.Fit":
    case = SIZES[size]
    data, formula = case.data(1), case.formula
    if terms == "slope":
        rng, patient = np.random.default_rng(0), data["patient"]
        latent = -0.7 * (patient % 2) + 0.03 * (data["age"] - 50) + 1.5 * rng.normal(size=case.patients)[patient]
        latent += (0.5 + 0.7 * rng.normal(size=case.patients)[patient]) * data["dose"] + rng.logistic(size=len(data))
        data["y"] = np.searchsorted([-2, -0.25, 1.5], latent)
        formula = "y ~ treatment + age + dose + (1 + dose | patient)"
    if terms == "sites":
        data["site"] = (data["patient"] // 2 % 30).astype("category")
        formula += " + site"
    return bo.Model(formula, data, scale="~ age" if terms == "scale" else None).fit(seed=1, progress=False)


def _report(fit: "bo.Fit") -> None:
    with tempfile.TemporaryDirectory() as folder:
        bo.report(fit, f"{folder}/report.html")


def _contrast(fit: "bo.Fit", target: str = "population") -> None:
    bo.contrast(fit, "treatment", target=target)


def _probabilities(fit: "bo.Fit") -> None:
    bo.probabilities(fit, by=["treatment", "visit"], target="population")


# The model's further terms, the call, and the approximations that it can use.
CALLS = {
    "probabilities": ("", _probabilities, ["bins", "sample"]),
    "contrast": ("", _contrast, ["bins", "sample"]),
    "contrast-group": ("", lambda fit: _contrast(fit, "group"), ["bins"]),
    "contrast-sites": ("sites", _contrast, ["bins"]),
    "contrast-scale": ("scale", _contrast, ["sample"]),
    "contrast-slope": ("slope", _contrast, ["sample"]),
    "report": ("", _report, ["bins", "sample"]),
    "loo-rating": ("", bo.loo, ["interpolation"]),
    "loo-patient": ("", lambda fit: bo.loo(fit, by="patient"), ["interpolation"]),
    "loo-patient-slope": ("slope", lambda fit: bo.loo(fit, by="patient"), ["interpolation"]),
}


class _Stopped(BaseException):
    """Not an Exception, so that the report cannot take it for a part that failed."""


def _stop(*_: object) -> None:
    raise _Stopped


def cpu_seconds(call: Callable, fit: "bo.Fit", limit: float = 0) -> float:
    """The least of up to three calls, on one thread. Infinite past a limit above 0."""
    signal.signal(signal.SIGPROF, _stop)
    times: list[float] = []
    # Only a short call is repeated. In a long one, loading its kernels is lost in the noise.
    while len(times) < 3 and sum(times) < 3:
        start = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, limit)
        try:
            with one_thread():
                call(fit)
        except _Stopped:
            return math.inf
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        times.append(time.process_time() - start)
    return min(times)


@click.command()
@click.argument("patterns", nargs=-1)
def main(patterns: tuple[str, ...]) -> None:
    """Print each call's CPU time, and how many times as long it takes without each approximation.

    PATTERNS choose rows, as in '600x4 *' or '* loo-*'.
    """
    warnings.simplefilter("ignore", bo.FitWarning)
    for size in SIZES:
        for name, (terms, call, approximations) in CALLS.items():
            if patterns and not any(fnmatch(f"{size} {name}", pattern) for pattern in patterns):
                continue
            fit = fitted(size, terms)
            seconds, ratios = cpu_seconds(call, fit), []
            for approximation in approximations:
                with SWITCHED_OFF[approximation]:
                    ratio = cpu_seconds(call, fit, LONGEST * seconds) / seconds
                ratios.append(f"{approximation} {ratio:.1f}" if ratio < LONGEST else f"{approximation} over {LONGEST}")
            click.echo(f"{size} {name}: {seconds:.2f} s; without {', '.join(ratios)}")


if __name__ == "__main__":
    main()
