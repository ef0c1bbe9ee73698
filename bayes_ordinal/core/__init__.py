"""Arrays only: links, the row likelihood, quadrature, and the Numba kernels."""
