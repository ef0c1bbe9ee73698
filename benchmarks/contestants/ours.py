"""bayes_ordinal, through its public names and with its defaults."""

import importlib
import pkgutil
from contextlib import suppress
from functools import partial
from statistics import median

import loky
import pandas as pd
import pymc  # noqa: F401  (the package would import it on the clock)

import bayes_ordinal as bo
from benchmarks.contestants.scoring import Sampled, fit_each_stage, from_tree
from benchmarks.jobs import CHAINS, Job, Metrics, failure, timed

for _module in pkgutil.walk_packages(bo.__path__, "bayes_ordinal.", onerror=lambda name: None):
    if not _module.name.endswith("__main__"):
        with suppress(Exception):  # a broken module fails in the rows that call it, and only there
            importlib.import_module(_module.name)

PAIN_STUDY = {
    "1|2": -0.5,
    "2|3": 1.0,
    "3|4": 2.3,
    "treatment[active]": -0.7,
    "visit[v1]": -0.3,
    "visit[v2]": -0.5,
    "sd(Intercept | patient)": 1.5,
}


def _model(job: Job, data: pd.DataFrame) -> "bo.Model":
    return bo.Model(job.case.formula, data, link=job.case.link)


def _fit(job: Job, data: pd.DataFrame) -> "bo.Fit":
    return _model(job, data).fit(draws=job.draws, chains=CHAINS, seed=job.seed, progress=False)


def _sample(job: Job, data: pd.DataFrame) -> Sampled:
    tree = _fit(job, data).idata
    names = ["thresholds", "beta", *(f"sd_{group}" for group in job.case.groups)]
    return from_tree(tree, names, tree["sample_stats"].attrs["sampling_time"])


def nuts(job: Job) -> Metrics:
    yield from fit_each_stage(job, _sample)


def estimate(job: Job) -> Metrics:
    """A Wald or GEE fit, with its covariance. A later call is the median of as many as fill a second."""
    engine, data = getattr(bo, job.options["engine"]), job.case.data(job.data_seed)

    def seconds() -> float:
        return timed(lambda: engine(_model(job, data)).cov)[1]

    yield "first_s", seconds()
    if "later" in job.stages:
        later = [seconds()]
        while sum(later) < 1:
            later.append(seconds())
        yield "later_s", median(later)
        models = [_model(job, data) for _ in later]
        yield "call_s", median(timed(lambda model: engine(model).cov, model)[1] for model in models)


def functions(job: Job) -> Metrics:
    """Each function's first call, after the process's first fit."""
    data, saved, table = job.case.data(job.data_seed), job.scratch / f"{job.seed}.nc", job.scratch / "data.csv"
    data.to_csv(table, index=False)
    fit, seconds = timed(_fit, job, data)
    yield "fit_s", seconds
    design, levels = data.drop(columns="y"), sorted(set(data["y"]))
    calls = {
        "summary": lambda: fit.summary(),
        "probabilities": lambda: bo.probabilities(fit, by=["treatment", "visit"], target="population"),
        "contrast": lambda: bo.contrast(fit, "treatment", target="population"),
        "check": lambda: bo.check(fit),
        "describe": lambda: bo.describe(fit, "treatment"),
        "side_by_side": lambda: bo.side_by_side(fit, bo.wald(fit.model), bo.gee(fit.model)),
        "predict": lambda: bo.predict(fit, target="population", seed=job.seed),
        "simulate": lambda: bo.simulate(job.case.formula, design, dict(fit.summary()["estimate"]), levels=levels),
        "read_table": lambda: bo.read_table(table),
        "save": lambda: fit.save(saved),
        "load": lambda: bo.load(saved),
        "loo_by_patient": lambda: bo.loo(fit, by="patient"),
        "report": lambda: bo.report(fit, saved.with_suffix(".html")),
        "loo": lambda: bo.loo(fit),
    }
    for name, call in calls.items():
        try:
            yield f"{name}_s", timed(call)[1]
        except Exception as error:
            yield f"{name}_s", failure(error)


def power(job: Job) -> Metrics:
    """Wald trials on the default executor, its start-up included, or on a running pool of `workers`."""
    case, design = job.case, job.case.data(job.data_seed).drop(columns="y")
    settings = {"levels": [1, 2, 3, 4], "groups": [case.patients], "term": "treatment[active]", "seed": job.seed}
    run = partial(bo.power, case.formula, design, PAIN_STUDY, **settings)
    if "workers" in job.options:
        one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
        run = partial(run, executor=loky.ProcessPoolExecutor(job.options["workers"], env=one_thread))
        run(trials=200)
    yield "later_s", timed(run, trials=job.trials)[1]
