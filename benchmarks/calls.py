"""A typical call of every public function. Each entry prepares its input, and returns the call that is timed."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

import bayes_ordinal as bo
from benchmarks.jobs import CHAINS, Job

LEVELS = [1, 2, 3, 4]
PAIN_STUDY = {
    "1|2": -0.5,
    "2|3": 1.0,
    "3|4": 2.3,
    "treatment[active]": -0.7,
    "visit[v1]": -0.3,
    "visit[v2]": -0.5,
    "sd(Intercept | patient)": 1.5,
}
_TRIALS = 20
_POWER, _CALIBRATE = f"power ({_TRIALS} trials)", f"calibrate ({_TRIALS} trials, treatment alone)"
NEEDED_LATER = ("wald", "gee", _POWER, _CALIBRATE)
_FEWER_TERMS = "y ~ treatment + (1 | patient)"
_POPULATION, _SHORT = {"target": "population"}, {"draws": 400 // CHAINS}


@dataclass
class Study:
    """The data and their fit, and whatever else a call needs. `results` has what the calls `NEEDED_LATER` returned."""

    job: Job
    data: pd.DataFrame
    fit: "bo.Fit"
    results: dict[str, Any]

    def file(self, suffix: str) -> str:
        return f"{self.job.scratch}/{self.job.seed}.{suffix}"

    @cached_property
    def smaller(self) -> "bo.Model":
        return bo.Model(_FEWER_TERMS, self.data)

    @property
    def sampling(self) -> dict[str, Any]:
        return {"draws": self.job.draws, "chains": CHAINS, "seed": self.job.seed, "progress": False}

    @property
    def truth(self) -> tuple[str, pd.DataFrame, dict[str, float]]:
        return self.job.case.formula, self.data.drop(columns="y"), dict(self.fit.summary()["estimate"])


def _read_table(s: Study) -> Callable:
    s.data.to_csv(s.file("csv"), index=False)
    return partial(bo.read_table, s.file("csv"))


def _to_long(s: Study) -> Callable:
    wide = s.data.pivot(index="patient", columns="visit", values="y").rename(columns=str)
    return partial(bo.to_long, wide.reset_index(), {name: name for name in wide})


def _power(s: Study) -> Callable:
    question = {"levels": LEVELS, "groups": [s.job.case.patients], "term": "treatment[active]"}
    return partial(bo.power, *s.truth, **question, trials=_TRIALS, seed=s.job.seed, progress=False)


def _plot(name: str, source: str = "", **options: Any) -> Callable[[Study], Callable]:
    """As far as a PNG, of the fit or else of what the call named `source` returned."""

    def draw(subject: Any) -> None:
        getattr(bo.plot, name)(subject, **options).savefig(io.BytesIO(), format="png")

    return lambda s: partial(draw, s.results[source] if source else s.fit)


_PLAIN_PLOTS = "curves forest normality observed per_cut predictive reliability residuals traces trajectories"

CALLS: dict[str, Callable[[Study], Callable]] = {
    "probabilities": lambda s: partial(bo.probabilities, s.fit, by=["treatment", "visit"], **_POPULATION),
    "contrast": lambda s: partial(bo.contrast, s.fit, "treatment", **_POPULATION),
    "check": lambda s: partial(bo.check, s.fit),
    "report": lambda s: partial(bo.report, s.fit, s.file("html")),
    "Model": lambda s: partial(bo.Model, s.job.case.formula, s.data),
    "Model.to_pymc": lambda s: s.fit.model.to_pymc,
    "Fit.summary": lambda s: s.fit.summary,
    "Fit.save": lambda s: partial(s.fit.save, s.file("nc")),
    "load": lambda s: partial(bo.load, s.file("nc")),
    "read_table": _read_table,
    "to_long": _to_long,
    "datasets.load": lambda s: partial(bo.datasets.load, "respiratory"),
    "wald": lambda s: partial(bo.wald, s.fit.model),
    "gee": lambda s: partial(bo.gee, s.fit.model),
    "wald_table": lambda s: partial(bo.wald_table, s.results["wald"].estimate, s.results["wald"].std_error),
    "likelihood_ratio": lambda s: partial(bo.likelihood_ratio, bo.wald(s.smaller), s.results["wald"]),
    "side_by_side": lambda s: partial(bo.side_by_side, s.fit, s.results["wald"], s.results["gee"]),
    "contrast_draws": lambda s: partial(bo.contrast_draws, s.fit, "treatment", **_POPULATION),
    "describe": lambda s: partial(bo.describe, s.fit, "treatment"),
    "heterogeneity": lambda s: partial(bo.heterogeneity, s.fit),
    "group_effects": lambda s: partial(bo.group_effects, s.fit),
    "category_probabilities": lambda s: partial(bo.category_probabilities, [-1, 0, 1], np.array(s.data["dose"]), sd=2),
    "predict": lambda s: partial(bo.predict, s.fit, seed=s.job.seed, **_POPULATION),
    "predictive_check": lambda s: partial(bo.predictive_check, s.fit, by="treatment"),
    # With all the draws, the large size is past its limit.
    "to_arviz (400 draws, treatment alone)": lambda s: partial(bo.to_arviz, s.smaller.fit(**s.sampling | _SHORT)),
    "loo": lambda s: partial(bo.loo, s.fit),
    "loo (by patient)": lambda s: partial(bo.loo, s.fit, by="patient"),
    "compare (by patient)": lambda s: partial(bo.compare, {"a": s.fit, "b": s.smaller.fit(**s.sampling)}, by="patient"),
    "parallel_trial": lambda s: partial(bo.parallel_trial, s.job.case.patients),
    "crossover_trial": lambda s: partial(bo.crossover_trial, s.job.case.patients),
    "trial_parameters": lambda s: partial(bo.trial_parameters, {"well": 0.4, "ill": 0.6}, 0.5, sd=2, **_POPULATION),
    "simulate": lambda s: partial(bo.simulate, *s.truth, levels=LEVELS),
    _POWER: _power,
    _CALIBRATE: lambda s: partial(bo.calibrate, s.smaller, trials=_TRIALS, seed=s.job.seed, progress=False),
    **{f"plot.{name}": _plot(name) for name in _PLAIN_PLOTS.split()},
    **{f"plot.{name}": _plot(name, **_POPULATION) for name in ("probabilities", "stacked")},
    "plot.latent": _plot("latent", variable="treatment", **_POPULATION),
    "plot.attenuation": _plot("attenuation", variable="treatment"),
    "plot.power": _plot("power", _POWER),
    "plot.ranks": _plot("ranks", _CALIBRATE),
    "Model.to_bambi": lambda s: s.fit.model.to_bambi,
    "alternatives": lambda s: partial(bo.alternatives, s.fit.model, **s.sampling),
}
