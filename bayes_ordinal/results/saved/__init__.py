"""Saving a fit and opening it again, in every format that was ever released."""
