"""The model as a practised user writes it in PyMC, sampled by nutpie."""

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from threadpoolctl import threadpool_limits

from benchmarks.contestants.design import predictors, standardise
from benchmarks.contestants.scoring import Sampled, fit_each_stage, from_tree
from benchmarks.jobs import CHAINS, Job, Metrics, timed

CDF = {"logit": pt.sigmoid, "probit": lambda a: 0.5 * pt.erfc(-a / np.sqrt(2))}


def _group_effect(job: Job, design: pd.DataFrame, group: str) -> pt.TensorVariable:
    codes = design[group].to_numpy()
    size = design[group].nunique()
    if job.case.slope:
        sd = pm.HalfStudentT(f"sd_{group}", nu=3, sigma=2.5, shape=2)
        cor = 2 * pm.Beta(f"cor_{group}", 2, 2) - 1  # LKJ(2) for one correlation
        z = pm.Normal(f"z_{group}", shape=(2, size))
        slopes = sd[1] * (cor * z[0] + pt.sqrt(1 - cor**2) * z[1])
        return (sd[0] * z[0])[codes] + slopes[codes] * design["slope"].to_numpy()
    sd = pm.HalfStudentT(f"sd_{group}", nu=3, sigma=2.5)
    if job.options.get("centred"):
        return pm.Normal(f"u_{group}", 0, sd, shape=size)[codes]
    return (sd * pm.Normal(f"z_{group}", shape=size))[codes]


def _fit(job: Job, data: pd.DataFrame) -> Sampled:
    case, design = job.case, standardise(job.case, data)
    x, y = design[predictors(design)].to_numpy(), design["y"].to_numpy()
    start = np.linspace(-1.5, 1.5, case.categories - 1)
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        thresholds = pm.StudentT("thresholds", nu=3, sigma=2.5, shape=start.size, transform=ordered, initval=start)
        eta = pt.dot(x, pm.Normal("beta", 0, 2.5, shape=x.shape[1]))
        eta = sum((_group_effect(job, design, group) for group in case.groups), eta)
        # Two CDFs a row, where pm.OrderedLogistic takes all K. Upper categories use the upper tail, for accuracy.
        cuts, cdf = pt.concatenate([[-30.0], thresholds, [30.0]]), CDF[case.link]
        flip = y > case.categories / 2
        sign, upper, lower = np.where(flip, -1.0, 1.0), y - flip, y - 1 + flip
        pm.Potential("y", pt.log(cdf(sign * (cuts[upper] - eta)) - cdf(sign * (cuts[lower] - eta))).sum())
    settings = {"draws": job.draws, "tune": min(job.draws, 400), "chains": CHAINS, "seed": job.seed}
    settings |= {"save_warmup": False, "progress_bar": False, **job.options.get("nutpie", {})}
    tree, seconds = timed(nutpie.sample, nutpie.compile_pymc_model(model), **settings)
    return from_tree(tree, ["thresholds", "beta", *(f"sd_{group}" for group in case.groups)], seconds)


def nuts(job: Job) -> Metrics:
    with threadpool_limits(1):  # the chains already fill the cores
        yield from fit_each_stage(job, _fit)
