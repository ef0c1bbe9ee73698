"""The Numba kernels. Each one's docstring gives its formula, and its plain twin is in the tests."""
