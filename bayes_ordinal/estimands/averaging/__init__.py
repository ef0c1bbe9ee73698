"""Averaging a curve over the group effects and over a cell's rows."""
