"""A number with many values, split at its quartiles."""

import numpy as np
import pandas as pd

# A number with more values than this is split.
MOST_VALUES = 12


def quarters(column: pd.Series, digits: int) -> tuple[np.ndarray, list[str]]:
    """Each row's quarter, or -1 if it is missing; and the top of each quarter but the last, as text.

    Ties leave fewer quarters. The tops have `digits` digits, or as many more as tell them apart.
    """
    values = column.to_numpy(float, na_value=np.nan)
    tops = np.unique(np.nanquantile(values, [0.25, 0.5, 0.75], method="lower"))
    texts = ([f"{top:.{count}g}" for top in tops] for count in range(digits, 18))
    distinct = next(text for text in texts if len(set(text)) == len(tops))
    return np.where(np.isnan(values), -1, np.searchsorted(tops, values)), distinct
