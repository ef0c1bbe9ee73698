"""Probabilities, contrasts and predictions: each is one function of the parameters, with a stated target."""
