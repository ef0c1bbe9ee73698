"""A compiled log-density at centre + root @ x, for which a polynomial stands in within a region."""

from typing import Any, NamedTuple

import numpy as np
from numba import carray

from bayes_ordinal.compute.compile.calls import as_pointer, call_callback
from bayes_ordinal.compute.compile.jit import Callback, callback
from bayes_ordinal.compute.compile.native import SIGNATURE
from bayes_ordinal.compute.kernels.polynomial import Polynomial, Region, contains, value_at


class Inputs(NamedTuple):
    addresses: np.ndarray  # of the density's callback and of its table
    centre: np.ndarray
    root: np.ndarray
    region: Region
    polynomial: Polynomial


def whitened_callback(example: Inputs, view: Any, structure: str) -> Callback:
    def whitened(size: int, point: Any, gradient: Any, value: Any, table: Any) -> int:
        arrays, x = view(table), carray(point, size)
        region = Region(*arrays[3:6])
        if contains(region, x):
            value[0] = value_at(Polynomial(*arrays[6:]), len(region.low), x, carray(gradient, size))
            return 0
        addresses, centre, root = arrays[:3]
        position, slopes = centre.copy(), np.empty(size)
        for j in range(size):
            step = x[j]
            for i in range(size):
                position[i] += root[i, j] * step
        arguments = (size, position.ctypes, slopes.ctypes, value, as_pointer(addresses[1]))
        status = call_callback(addresses[0], arguments)
        for j in range(size):
            total = 0.0
            for i in range(size):
                total += root[i, j] * slopes[i]
            gradient[j] = total
        return status

    return callback(whitened, SIGNATURE, structure)
