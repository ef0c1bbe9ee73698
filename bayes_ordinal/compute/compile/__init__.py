"""Every private call into Numba, PyTensor and nutpie."""
