"""The log-density as nutpie sees it: in a frame's coordinates, as nutpie takes no first mass matrix."""

from typing import Any

import numpy as np

from bayes_ordinal.compute.compile.native import Native
from bayes_ordinal.compute.compile.nutpie_calls import nutpie_model
from bayes_ordinal.compute.compile.whitened import Inputs, whitened_callback
from bayes_ordinal.compute.kernels.polynomial import Polynomial, Region
from bayes_ordinal.inference.density.density import Density
from bayes_ordinal.inference.density.mode import Frame

_NONE = np.empty(0)
_NOWHERE = Region(_NONE, _NONE, np.zeros(1))
_NO_POLYNOMIAL = Polynomial(_NONE.astype(int), _NONE.astype(int), np.empty((0, 0)), _NONE, _NONE)


class Whitened(Native):
    """The density at centre + root @ x. Within the region, the polynomial stands in for it."""

    def __init__(
        self, density: Density, frame: Frame, region: Region = _NOWHERE, polynomial: Polynomial = _NO_POLYNOMIAL
    ) -> None:
        self.density, self.frame, self.interpolated = density, frame, region is not _NOWHERE
        addresses = np.array([density.native.callback.numba_address, density.native.table.ctypes.data])
        super().__init__(Inputs(addresses, frame.centre, frame.root, region, polynomial), whitened_callback)

    def for_nutpie(self) -> Any:
        return nutpie_model(self, len(self.frame.centre))
