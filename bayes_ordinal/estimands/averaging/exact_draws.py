"""Which of many draws to compute exactly, so that they speak for the rest."""

import numpy as np
import pandas as pd


def squared_distances(points: np.ndarray) -> np.ndarray:
    """Each row's squared Mahalanobis distance from their mean."""
    centred = points - points.mean(axis=0)
    centred /= centred.std(axis=0).clip(1e-12 * abs(points).max(axis=0) + 1e-100)
    inverse = np.linalg.pinv(centred.T @ centred / len(points), 1e-10, hermitian=True)
    return (centred @ inverse * centred).sum(axis=1)


def remote_and_random(draws: np.ndarray) -> np.ndarray:
    """All the draws' places: by turns the most remote, where errors are largest, and one at random."""
    pairs = np.column_stack([np.argsort(-squared_distances(draws)), np.random.default_rng(0).permutation(len(draws))])
    return pd.unique(pairs.ravel())


def tested_last(count: int) -> np.ndarray:
    """The first places of that order, with every third moved to the end. Both parts then hold both kinds of draw."""
    return np.argsort(np.arange(count) % 3 == 1, kind="stable")
