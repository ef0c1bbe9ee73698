"""Ratings replicated from a model, against those observed."""
