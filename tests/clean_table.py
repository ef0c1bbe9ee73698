"""The table that every saved form of it must give when read."""

import numpy as np
import pandas as pd

CLEAN = pd.DataFrame(
    {
        "patient": ["007", "007", "NA", "NA", "7", "7"],
        "site": ["Zürich", "Zürich", "São Paulo", "São Paulo", "Zürich", "Zürich"],
        "week": [0, 4, 0, 4, 0, 4],
        "weight": [61.5, 60.25, np.nan, 80.0, 72.5, 71.0],
        "pain": ["None", "Mild", "Severe", None, "Mild", "None"],
    }
)


def notes(frame):
    return " ".join(frame.attrs["notes"])
