"""The PyMC builder, the likelihood Op and its compilation, and the engines: NUTS, Wald and GEE."""
