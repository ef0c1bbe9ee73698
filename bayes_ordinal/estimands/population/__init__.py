"""Whom a number is about: the reference population, its cells, and what cannot be asked of it."""
