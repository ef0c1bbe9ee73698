"""brms and clmm. R keeps its own clock, so that its start-up is not counted."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.cases import Absent
from benchmarks.contestants.design import formula, standardise
from benchmarks.contestants.scoring import Sampled, score
from benchmarks.jobs import CHAINS, Job, Metrics

NOT_INSTALLED = 77  # the exit code that peers.R gives for a missing package


def _call(peer: str, job: Job, sets: int) -> dict[str, Any]:
    """Run a function of peers.R on `sets` data sets."""
    rscript = shlex.split(os.environ.get("BAYES_ORDINAL_RSCRIPT", "Rscript"))
    if not shutil.which(rscript[0]):
        raise Absent("no Rscript")
    designs = [standardise(job.case, job.case.data(job.data_seed + offset)) for offset in range(sets)]
    request = {
        "formula": formula(job.case, designs[0]),
        "link": job.case.link,
        "groups": job.case.groups,
        "draws": job.draws,
        "chains": CHAINS,
        "seed": job.seed,
        "programs": str(job.scratch),
    }
    with tempfile.TemporaryDirectory() as name:
        pd.concat(designs, keys=range(sets), names=["set", "row"]).to_csv(Path(name, "data.csv"))
        Path(name, "request.json").write_text(json.dumps(request | job.options))
        done = subprocess.run([*rscript, Path(__file__).with_name("peers.R"), peer], cwd=name)
        if done.returncode == NOT_INSTALLED:
            raise Absent(f"R lacks what {peer} needs")
        done.check_returncode()
        return json.loads(Path(name, "answer.json").read_text())


def brms(job: Job) -> Metrics:
    answer = _call("brms", job, len(job.stages))
    yield from {"versions": answer["versions"], "compile_s": answer["compile_s"]}.items()
    for stage, fit in zip(job.stages, answer["fits"], strict=True):
        draws = xr.Dataset({"all": (("draw", "chain", "parameter"), np.array(fit["draws"]))})
        sampled = Sampled(draws, fit["sampling_s"], fit["divergences"], fit["gradients"])
        yield from score(stage, fit["seconds"] + answer["compile_s"] * (stage == "first"), sampled)


def clmm(job: Job) -> Metrics:
    yield from _call("clmm", job, job.trials).items()
