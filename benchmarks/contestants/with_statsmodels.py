"""statsmodels' ordinal GEE, under working independence, its quickest structure."""

import pandas as pd
from statsmodels.genmod.cov_struct import Independence
from statsmodels.genmod.generalized_estimating_equations import OrdinalGEE

from benchmarks.cases import SMALL, Case
from benchmarks.contestants.design import predictors, standardise
from benchmarks.jobs import Job, Metrics, timed


def _fit(case: Case, data: pd.DataFrame) -> pd.Series:
    design = standardise(case, data)
    return OrdinalGEE(design["y"], design[predictors(design)], design["patient"], cov_struct=Independence()).fit().bse


def gee(job: Job) -> Metrics:
    _fit(SMALL, SMALL.data(job.data_seed))
    yield "later_s", timed(_fit, job.case, job.case.data(job.data_seed))[1]
