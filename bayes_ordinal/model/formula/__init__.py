"""The formula language. `parts` splits a formula, `expression` reads one variable of it, and `evaluate` computes it."""

from bayes_ordinal.model.formula.parts import Bar, one_sided, parse

__all__ = ["Bar", "one_sided", "parse"]
