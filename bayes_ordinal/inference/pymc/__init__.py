"""The PyMC models, which are the one definition of the posterior."""
