"""A narrow, heavy-tailed prior that conflicts with the data gives two modes: its own spike, and the likelihood's.

NUTS would stay in either. So the parameter gets a coordinate in which both are about as wide, and the valley between
them is bridged: its marginal log-density is raised to its concave hull. The draws are then resampled with weights that
take the bridge out exactly. Any error in the marginal costs speed, never accuracy.
"""

from typing import NamedTuple

import numpy as np
from scipy import special, stats
from scipy.interpolate import CubicSpline
from scipy.optimize import isotonic_regression

from bayes_ordinal.inference.density.density import Density, sd_places
from bayes_ordinal.inference.density.mode import Frame, climb, find_mode, first_guess, row_information
from bayes_ordinal.inference.density.problem import undo_group_coordinates
from bayes_ordinal.inference.density.warps import Spikes, log_bridge, spike_distance
from bayes_ordinal.inference.nuts.sampler import Run, Trace
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.plan import Plan

# With more degrees of freedom, a second mode takes a conflict of dozens of standard errors.
_MOST_DF = 1000
# The defaults' scale, which is wide on a standardised column.
_WIDE = 2.5
# In standard errors, how far the profile reaches past the prior's centre and the likelihood's mode.
_MARGIN = 4
_PROFILE_POINTS, _FINE_POINTS, _KNOTS = 15, 4000, 80
# A part of the marginal this far below its top, in log-density, needs no bridge.
_NEGLIGIBLE = 15
# Draws to take for each one kept: for one bridge, and at most. A bridge halves the weight and slows the crossing.
_PER_BRIDGE, _MOST_OVERSAMPLING = 4, 24
# A bridge lower than this changes the weights little.
_LOW_BRIDGE = 0.5
# The coordinate's sinh must not overflow, however many standard errors lie between the two modes.
_MOST_ERRORS = 100


class _Numbers(NamedTuple):
    """Of the priors, by free parameter."""

    df: np.ndarray
    location: np.ndarray
    scale: np.ndarray


class _Marginal(NamedTuple):
    """One spike's coordinate, with the mean and sd that it has under the bridge."""

    error: float
    knots: np.ndarray
    heights: np.ndarray
    mean: float
    sd: float


def _numbers(spec: Spec) -> _Numbers:
    return _Numbers(*np.hstack([(block.df, block.location, block.scale) for block in spec.scaling.blocks]))


def _heavy_tailed(spec: Spec) -> np.ndarray:
    """By free parameter. The thresholds share a prior, and none of them is a coordinate."""
    blocks = spec.scaling.blocks
    chosen = [block.family.endswith("student_t") and block is not blocks[0] for block in blocks]
    return np.repeat(chosen, [len(block.scale) for block in blocks]) & (_numbers(spec).df <= _MOST_DF)


def with_wide_priors(plan: Plan) -> Plan | None:
    """With the user's narrow, heavy-tailed priors widened, so that the data decide. None if there are none."""
    spec = plan.spec
    if not any(
        item.by_user and item.kind != "thresholds" and item.prior.numbers[0] <= _MOST_DF for item in spec.priors
    ):
        return None
    scales, information = _numbers(spec).scale, spec.frequency.sum() * row_information(spec)
    units = np.linalg.norm(first_guess(plan).root[: len(scales)], axis=1) * np.sqrt(information)
    units[sd_places(spec)] = 1
    wider = np.where(_heavy_tailed(spec), np.maximum(scales, _WIDE * units), scales)
    if (wider == scales).all():
        return None
    blocks = spec.scaling.blocks
    parts = np.split(wider, np.cumsum([len(block.scale) for block in blocks[:-1]]))
    blocks = tuple(block._replace(scale=part) for block, part in zip(blocks, parts, strict=True))
    return plan.on(spec.with_standardised_priors(blocks))


def spike_places(spec: Spec, wide: Density, mode: Frame) -> np.ndarray:
    """Where the prior is narrower than the likelihood. Any wider Student-t leaves a normal likelihood one mode."""
    step = 0.01
    stepped = undo_group_coordinates(mode.centre + step * mode.root.T, wide.problem).free
    moves = stepped - undo_group_coordinates(mode.centre, wide.problem).free
    scales = _numbers(spec).scale
    return np.flatnonzero((scales < _numbers(wide.spec).scale) & (scales < np.linalg.norm(moves, axis=0) / step))


def detached_from_effects(density: Density, mode: Frame, places: np.ndarray) -> tuple[Density, Frame]:
    """In coordinates where the parameters at those places do not follow the sampled effects."""
    if not density.plan.explicit:
        return density, mode
    centre, moving = mode.centre.copy(), np.ones((len(_heavy_tailed(density.spec)), 1))
    centre[places], moving[places] = undo_group_coordinates(centre, density.problem).free[places], 0
    coordinates = tuple(
        tuple(one._replace(response=one.response * moving) for one in its) for its in density.problem.coordinates
    )
    density = density.with_inputs(coordinates=coordinates)
    return density, find_mode(density, Frame(centre, mode.root), density.plan)


def _given(mode: Frame, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Under the normal approximation: how the position's mean moves with those places, and its root given them."""
    rows = mode.root[places]
    others = np.linalg.qr(rows.T, "complete")[0][:, len(places) :]
    return mode.root @ np.linalg.pinv(rows), mode.root @ others


def _profile(wide: Density, mode: Frame, place: int, values: np.ndarray) -> CubicSpline:
    """The greatest log-density as a function of one coordinate."""
    follow, root = _given(mode, np.array([place]))
    starts = mode.centre + np.outer(values - mode.centre[place], follow)
    heights = np.array([wide(climb(wide, Frame(start, root), 0.05))[0] for start in starts])
    heights = np.where(np.isfinite(heights), heights, np.min(heights, where=np.isfinite(heights), initial=0))
    return CubicSpline(values, heights)


def _concave_hull(heights: np.ndarray) -> np.ndarray:
    """Of evenly spaced heights. Its slopes are the decreasing fit to theirs."""
    return heights[0] + np.append(0, np.cumsum(isotonic_regression(np.diff(heights), increasing=False).x))


def _marginal(spec: Spec, wide: Density, mode: Frame, place: int) -> _Marginal:
    df, location, width = (numbers[place] for numbers in _numbers(spec))
    wide_scale = _numbers(wide.spec).scale[place]
    is_sd, error, distance = place in sd_places(spec), np.linalg.norm(mode.root[place]), mode.centre[place] - location
    low = 0 if is_sd else min(distance, 0) - _MARGIN * error
    high = max(distance, 0) + _MARGIN * error
    profile = _profile(wide, mode, place, location + np.linspace(low, high, _PROFILE_POINTS))

    error = max(error, width, abs(distance) / _MOST_ERRORS)
    start, end = np.arcsinh(error / width * np.sinh(np.array([low, high]) / error))
    x = np.linspace(start, end, _FINE_POINTS)
    distances, log_slopes = spike_distance(x, width, error)
    values = np.sinh(distances) if is_sd else distances
    prior = stats.t.logpdf(values, df, scale=width) - stats.t.logpdf(values, df, scale=wide_scale)
    heights = profile(location + distances) + prior + log_slopes

    first, last = np.flatnonzero(heights > heights.max() - _NEGLIGIBLE)[[0, -1]]
    knots = np.linspace(x[max(first - 1, 0)], x[min(last + 1, len(x) - 1)], _KNOTS)
    heights = np.interp(knots, x, heights)
    hull = _concave_hull(heights)
    shares = special.softmax(hull)
    mean = shares @ knots
    return _Marginal(error, knots, np.maximum(hull - heights, 0), mean, np.sqrt(shares @ (knots - mean) ** 2))


def with_spikes(plan: Plan, wide: Density, mode: Frame, places: np.ndarray) -> tuple[Density, Frame]:
    """From the density and mode under `with_wide_priors`: the bridged density, and a frame that spans its modes."""
    spec = plan.spec
    signed, priors = ~np.isin(places, sd_places(spec)), _numbers(spec)
    location, width = priors.location[places], priors.scale[places]
    signs = np.ones(len(mode.centre))
    signs[places[~signed & (mode.centre[places] < 0)]] = -1
    mode = Frame(signs * mode.centre, signs[:, None] * mode.root)
    marginals = [_marginal(spec, wide, mode, place) for place in places]
    error, knots, heights, means, sds = map(np.array, zip(*marginals, strict=True))

    select, (follow, root) = np.eye(len(mode.centre))[:, places], _given(mode, places)
    follow[places] = 0
    spikes = Spikes(select, follow, location, width, error, signed.astype(float), knots, heights)
    scaling = wide.problem.scaling._replace(blocks=spec.scaling.blocks)
    density = Density(plan, wide.problem._replace(scaling=scaling, spikes=spikes), wide.nodes)

    centre = mode.centre + follow @ (location - mode.centre[places])
    centre[places] = means
    return density, Frame(climb(density, Frame(centre, root), 0.05), np.hstack([select * sds, root]))


def oversampling(spikes: Spikes) -> int:
    """How many draws to take for each one that is kept."""
    bridges = int((spikes.heights.max(axis=1) > _LOW_BRIDGE).sum())
    return min(max(2, _PER_BRIDGE * bridges**2), _MOST_OVERSAMPLING)


def without_bridge(trace: Trace, spikes: Spikes, frame: Frame, run: Run) -> Trace:
    """The run's count of draws from the true posterior, by systematic resampling of each chain in its own order."""
    x, offsets = trace.variables["x"], np.random.default_rng(run.seed).random((run.chains, 1))
    points = (np.arange(run.draws) + offsets) / run.draws
    totals = np.cumsum([special.softmax(-log_bridge(frame.at(chain), spikes)) for chain in x], axis=1)
    kept = np.array([np.searchsorted(total[:-1], at) for total, at in zip(totals, points, strict=True)])
    statistics = {name: np.take_along_axis(values, kept, axis=1) for name, values in trace.statistics.items()}
    # A fault in a draw that is dropped counts against the next one that is kept.
    for name in ("diverging", "reached_max_treedepth"):
        for chain, draw in np.argwhere(trace.statistics[name]):
            statistics[name][chain, np.searchsorted(kept[chain, :-1], draw)] = True
    return Trace({"x": np.take_along_axis(x, kept[..., None], axis=1)}, statistics, trace.seconds)
