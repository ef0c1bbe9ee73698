"""Checks of a fit: its computation, its assumptions and its priors."""
