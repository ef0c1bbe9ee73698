"""bayes_ordinal, through its public names and with its defaults."""

import gc
import importlib
import pkgutil
from contextlib import suppress
from functools import partial
from statistics import median

import loky
import pandas as pd
import pymc  # noqa: F401  (the package would import it on the clock)

import bayes_ordinal as bo
from benchmarks.calls import CALLS, LEVELS, NEEDED_LATER, PAIN_STUDY, Study
from benchmarks.contestants.scoring import Sampled, fit_each_stage, from_tree
from benchmarks.jobs import CHAINS, Job, Metrics, failure, timed

for _module in pkgutil.walk_packages(bo.__path__, "bayes_ordinal.", onerror=lambda name: None):
    if not _module.name.endswith("__main__"):
        with suppress(Exception):  # a broken module fails in the rows that call it, and only there
            importlib.import_module(_module.name)


def _model(job: Job, data: pd.DataFrame) -> "bo.Model":
    return bo.Model(job.case.formula, data, link=job.case.link)


def _fit(job: Job, data: pd.DataFrame) -> "bo.Fit":
    method = job.options.get("method", "auto")
    return _model(job, data).fit(draws=job.draws, chains=CHAINS, seed=job.seed, progress=False, method=method)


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
    """The first call of each function named in the options, after the process's first fit."""
    data = job.case.data(job.data_seed)
    fit, seconds = timed(_fit, job, data)
    yield "fit_s", seconds
    # Else a search of the imported libraries for garbage adds a fifth of a second to whichever call is under way.
    gc.freeze()
    study = Study(job, data, fit, {})
    for name in job.options["calls"]:
        try:
            result, seconds = timed(CALLS[name](study))
            study.results[name] = result if name in NEEDED_LATER else None
            yield f"{name}_s", seconds
        except Exception as error:
            yield f"{name}_s", failure(error)


def power(job: Job) -> Metrics:
    """Wald trials on the default executor, its start-up included, or on a running pool of `workers`."""
    case, design = job.case, job.case.data(job.data_seed).drop(columns="y")
    settings = {"levels": LEVELS, "groups": [case.patients], "term": "treatment[active]", "seed": job.seed}
    run = partial(bo.power, case.formula, design, PAIN_STUDY, **settings)
    if "workers" in job.options:
        one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
        run = partial(run, executor=loky.ProcessPoolExecutor(job.options["workers"], env=one_thread))
        run(trials=200)
    yield "later_s", timed(run, trials=job.trials)[1]
