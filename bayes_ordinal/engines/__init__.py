"""The PyMC builder, the likelihood Op and its compilation, and the engines: NUTS, Wald and GEE."""

import os
import sys
from pathlib import Path

from bayes_ordinal.core.cache import cache_folder, writable

# PyTensor fails on import where it cannot make its own cache folder.
_flags = os.environ.get("PYTENSOR_FLAGS", "")
if "pytensor" not in sys.modules and "compiledir" not in _flags and not writable(Path("~/.pytensor").expanduser()):
    os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={cache_folder() / 'pytensor'},{_flags}"
