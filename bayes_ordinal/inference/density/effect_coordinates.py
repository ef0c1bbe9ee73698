"""Choose the coordinates of the sampled group effects, and find the posterior's mode in them."""

import numpy as np

from bayes_ordinal.inference.density.density import Density, block_places
from bayes_ordinal.inference.density.mode import Frame, climb, curvature_in, find_mode, first_guess, inverse_root
from bayes_ordinal.inference.density.problem import EffectCoordinates, sd_at, undo_group_coordinates
from bayes_ordinal.model.priors.scaling import cor_block

# An sd nearer 0 would hide the likelihood's curvature behind the prior's.
_LEAST_SD = 0.2


def _partly_centred(density: Density, frame: Frame) -> tuple[Density, Frame]:
    """From non-centred coordinates to partly centred ones, by a normal approximation at the frame's sds.

    The sds and their correlations stay fixed meanwhile: the joint mode of effects and their sd is degenerate.
    """
    plan, plain, places = density.plan, density.problem.coordinates, block_places(density.spec)
    free, size = sum(map(len, places.values())), len(frame.centre)
    sds = [effect.place[0] for by_effect in plain for effect in by_effect]
    fixed = sds + [place for grouping in plan.explicit for place in places.get(cor_block(grouping), [])]
    centre = frame.centre.copy()
    centre[sds] = np.maximum(abs(centre[sds]), _LEAST_SD)
    root = np.delete(frame.root, fixed, axis=1)
    root[fixed] = 0
    centre = climb(density, Frame(centre, root), 0.01)

    # In these coordinates the other parameters are the frame's, and the effects are v itself.
    others = free - len(fixed)
    units = np.diag(frame.root)[free:]
    curvature = curvature_in(density, Frame(centre, root), plan)
    spread = inverse_root(curvature[:others, :others], 1e-4)
    coupling = spread @ curvature[:others, others:] / units
    precision = curvature[others:, others:] / np.outer(units, units) - coupling.T @ coupling
    response = -root[:free, :others] @ spread @ coupling

    centred, start, position = [], 0, np.append(centre[:free], np.zeros(size - free))
    for by_effect in plain:
        its = []
        for effect in by_effect:
            part = slice(start, start + len(effect.score))
            start = part.stop
            sd, v = sd_at(centre[effect.place[0]]), centre[free:][part]
            values, axes = np.linalg.eigh(precision[part, part])
            values = np.maximum(values, 1)
            its.append(
                EffectCoordinates(
                    axes, (values - 1) / sd**2, values * (axes.T @ v) / sd, response[:, part] / sd, effect.place
                )
            )
            position[:free] -= response[:, part] @ v
        centred.append(tuple(its))
    root = frame.root.copy()
    root[free:, free:] = np.eye(size - free)
    root[fixed, fixed] = 0.1
    return density.with_inputs(coordinates=tuple(centred)), Frame(position, root)


def posterior_mode(density: Density) -> tuple[Density, Frame]:
    """The density in its best coordinates, and its mode. Partly centred, the mode is that of the marginal."""
    plan, guess = density.plan, first_guess(density.plan, density.problem.gap_warp)
    if plan.explicit:
        centred, frame = _partly_centred(density, guess)
        better = to_non_centred(centred, climb(centred, frame, 0.05))
        density, guess = _partly_centred(density, Frame(better, guess.root))
    return density, find_mode(density, guess, plan)


def to_non_centred(density: Density, position: np.ndarray) -> np.ndarray:
    """The same point in the coordinates of `non_centred`."""
    free, effects, _ = undo_group_coordinates(position, density.problem)
    return np.concatenate([free, *(v.T.ravel() for v in effects if v is not None)])
