"""Fit, WaldFit and GeeFit, their tables, and the one interface that later stages read."""
