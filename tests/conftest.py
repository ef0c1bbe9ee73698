import json
import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and R's fits beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def clmm(shared):
    """R's fits, each with its data frame under "frame", by data set and link."""
    fits = json.loads((shared / "reference" / "clmm.json").read_text())["fits"]
    for fit in fits:
        frame = pd.read_csv(shared / "data" / f"{fit['data']}.csv")
        fit["frame"] = frame.astype(dict.fromkeys(fit["factors"], "category"))
    return {(fit["data"], fit["link"]): fit for fit in fits}
