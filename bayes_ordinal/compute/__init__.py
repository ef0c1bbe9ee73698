"""Arrays only: quadrature rules, the Numba kernels, and how they are compiled."""
