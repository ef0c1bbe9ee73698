"""Open a saved fit. Its format is the business of `results/saved`."""

import os

from bayes_ordinal.public_model import Model
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.saved.read import read_fit


def load(path: str | os.PathLike[str]) -> Fit:
    """The fit that `fit.save` wrote. It does all that a fresh one does, and opening it runs no code from the file.

    >>> import tempfile
    >>> fit = bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain")).fit(seed=1, progress=False)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/pain.nc")
    ...     bo.load(f"{folder}/pain.nc").model.levels
    ('none', 'mild', 'moderate', 'severe')
    """
    return read_fit(path, Model)
