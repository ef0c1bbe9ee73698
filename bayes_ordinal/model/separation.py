"""Find the parameters that the data do not bound, as when every treated row is in the lowest category."""

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog

from bayes_ordinal.compute.blocks import fingerprint
from bayes_ordinal.model.spec import Spec

_BATCH = 200
_SLACK = 1e-7


def _widening(spec: Spec) -> tuple[np.ndarray, np.ndarray]:
    """How a step widens each distinct row's interval at each closed end, and how it moves the parameters.

    Steps are in anchors, coefficients and per-cut effects of the standardised columns.
    """
    design, cuts = spec.design, len(spec.levels) - 1
    x = design.x if design.nominal is None else np.hstack([design.x, design.nominal])
    rows = np.unique(fingerprint([spec.y, *x.T]), return_index=True)[1]
    means, sds, terms = x.mean(axis=0), x.std(axis=0), design.x.shape[1]
    x, y = (x[rows] - means) / sds, spec.y[rows]
    anchors = np.eye(cuts) if spec.scaling.structure is None else spec.scaling.structure
    ends = []
    for sign, cut in ((1, y), (-1, y - 1)):
        closed = (cut >= 0) & (cut < cuts)
        at, values = anchors[cut[closed]], x[closed]
        per_cut = (values[:, terms:, None] * at[:, None, :]).reshape(len(at), -1)
        ends.append(sign * np.hstack([at, -values[:, :terms], -per_cut]))

    size = ends[0].shape[1]
    of_anchors, of_beta, of_nominal = np.split(np.eye(size), np.cumsum([anchors.shape[1], terms]))
    beta = of_beta / sds[:terms, None]
    nominal = anchors @ of_nominal.reshape(-1, anchors.shape[1], size) / sds[terms:, None, None]
    thresholds = anchors @ of_anchors + means[:terms] @ beta + np.tensordot(means[terms:], nominal, 1)
    return np.vstack(ends), np.vstack([thresholds, beta, nominal.reshape(-1, size)])


def _free_ends(widening: np.ndarray) -> np.ndarray:
    """The ends that some step widens while it narrows none. Constraints join the programme as they are broken."""
    free, active = np.zeros(len(widening), bool), np.zeros(len(widening), bool)
    active[:: max(1, len(widening) // _BATCH)] = True
    while True:
        step = linprog(-widening[~free].sum(axis=0), -widening[active], np.zeros(active.sum()), bounds=(-1, 1)).x
        change = widening @ step
        if (broken := np.flatnonzero((change < -_SLACK) & ~active)).size:
            active[broken[np.argsort(change[broken])[:_BATCH]]] = True
        elif ((change > 100 * _SLACK) & ~free).any():
            free |= change > 100 * _SLACK
        else:
            return free


def unbounded_directions(spec: Spec) -> np.ndarray:
    """Parameter by direction: the ways in which the maximum-likelihood estimate is infinite or arbitrary.

    A unit step moves the latent scale by about 1.
    """
    widening, moves = _widening(spec)
    free = _free_ends(widening)
    steps = (
        null_space(widening[~free].T @ widening[~free], rcond=1e-11) if free.any() else np.empty((moves.shape[1], 0))
    )
    directions = np.zeros((len(spec.layout.names), steps.shape[1]))
    directions[: len(moves)] = np.where(
        abs(moves @ steps) > 1e-7 * np.linalg.norm(moves, axis=1)[:, None], moves @ steps, 0
    )
    return directions


def moved_by(spec: Spec, directions: np.ndarray) -> list[str]:
    return [name for name, row in zip(spec.layout.names, directions, strict=True) if row.any()]


def unbounded(spec: Spec) -> list[str]:
    """The names of the thresholds and coefficients that the data do not bound."""
    return moved_by(spec, unbounded_directions(spec))
