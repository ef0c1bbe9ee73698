"""Bambi's cumulative family, on PyMC's own sampler or on nutpie."""

import os

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm

from benchmarks.cases import Absent
from benchmarks.contestants.design import formula, predictors, standardise
from benchmarks.contestants.scoring import Sampled, fit_each_stage, from_tree
from benchmarks.jobs import CHAINS, Job, Metrics


def _fit(job: Job, data: pd.DataFrame) -> Sampled:
    case, design, sampler = job.case, standardise(job.case, data), job.options["sampler"]
    design["y"] = pd.Categorical(design["y"], ordered=True)
    start = np.linspace(-1.5, 1.5, case.categories - 1)
    ordered = pm.distributions.transforms.ordered
    priors = {
        "threshold": bmb.Prior("StudentT", nu=3, mu=np.zeros_like(start), sigma=2.5, transform=ordered),
        "common": bmb.Prior("Normal", mu=0, sigma=2.5),
        "group_specific": bmb.Prior("Normal", mu=0, sigma=bmb.Prior("HalfStudentT", nu=3, sigma=2.5)),
    }
    tree = bmb.Model(formula(case, design), design, family="cumulative", link=case.link, priors=priors).fit(
        draws=job.draws,
        tune=min(job.draws, 400 if sampler == "nutpie" else 1000),
        chains=CHAINS,
        cores=min(CHAINS, os.cpu_count() or 1),
        inference_method=sampler,
        initvals={"threshold": start},
        random_seed=job.seed,
        progressbar=False,
        compute_convergence_checks=False,
    )
    names = ["threshold", *predictors(design), *(f"1|{group}_sigma" for group in case.groups)]
    return from_tree(tree, names, tree["posterior"].attrs["sampling_time"])


def nuts(job: Job) -> Metrics:
    if job.case.slope:
        raise Absent("no correlated slopes")
    yield from fit_each_stage(job, _fit)
