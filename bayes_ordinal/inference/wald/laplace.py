"""Integrate the sampled groupings' effects out by the Laplace approximation."""

import numpy as np

from bayes_ordinal.inference.density.density import Density
from bayes_ordinal.inference.density.mode import Frame, climb, curvature_in, evaluate, inverse_root

_STEP = 0.05


class Laplace:
    """A log-density of the free parameters alone: f at the effects' mode, less half the log determinant there.

    Every call starts from the same effects, so its result depends on its argument alone.
    """

    def __init__(self, density: Density, start: np.ndarray, free: int) -> None:
        self.density, self.free = density, free
        self.start = self._whitened(Frame(start, np.eye(len(start))[:, free:] / 10))

    def _whitened(self, frame: Frame) -> Frame:
        return Frame(
            frame.centre, frame.root @ inverse_root(curvature_in(self.density, frame, self.density.plan), 1e-8)
        )

    def expand(self, free: np.ndarray) -> tuple[float, np.ndarray, Frame, np.ndarray]:
        """The value, the gradient, the effects' mode with its root, and that mode's derivative by the parameters."""
        density, size = self.density, self.free
        frame = Frame(np.append(free, self.start.centre[size:]), self.start.root)
        frame = self._whitened(Frame(climb(density, frame, 1e-3), frame.root))
        # One Newton step finishes what the climb began; the curvature does not notice so small a move.
        frame = Frame(frame.centre + frame.root @ (frame.root.T @ density(frame.centre)[1]), frame.root)
        steps, root = _STEP * frame.root.T, frame.root[size:]
        values, gradients = evaluate(density, frame.centre + np.vstack([0 * steps[0], steps, -steps]), density.plan)
        above, below = np.split(gradients[1:], 2)
        slopes = (above - below) / (2 * _STEP)
        response = root @ slopes[:, :size]
        # Along whitened directions, the gradient's second differences add up to minus the log determinant's gradient.
        bend = (above + below - 2 * gradients[0]).sum(axis=0) / _STEP**2
        log_determinant = -np.trace(slopes[:, size:] @ root) - len(root) - 2 * np.linalg.slogdet(root)[1]
        value = values[0] + (len(root) * np.log(2 * np.pi) - log_determinant) / 2
        return value, gradients[0][:size] + (bend[:size] + bend[size:] @ response) / 2, frame, response

    def __call__(self, free: np.ndarray) -> tuple[float, np.ndarray]:
        return self.expand(free)[:2]
