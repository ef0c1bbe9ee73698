"""A sampler's draws as ArviZ's DataTree, under the user's labels."""

from typing import Any

import numpy as np
import xarray as xr

from bayes_ordinal.inference.nuts.sampler import Trace
from bayes_ordinal.model.design import Grouping
from bayes_ordinal.model.layout import variable_name
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.group_effects import Known


def labelled_effects(group: Grouping, u: np.ndarray, chains: int) -> dict[str, xr.DataArray]:
    """The posterior's variable for a grouping's effects, which go by draw, group and effect."""
    dims = ("chain", "draw", variable_name(group), variable_name(group, "effect_"))
    labelled = xr.DataArray(u.reshape(chains, -1, *u.shape[1:]), {dims[2]: group.labels.to_numpy()}, dims)
    return {variable_name(group, "u_"): labelled}


def data_tree(spec: Spec, values: dict[str, np.ndarray], effects: Known, trace: Trace) -> xr.DataTree:
    """`values` and `effects` have all chains' draws along their first axis."""
    chains, draws = trace.statistics["diverging"].shape
    samples = {"chain": np.arange(chains), "draw": np.arange(draws)}
    coords: dict[str, Any] = {key: labels for v in spec.layout.variables.values() for key, labels in v.coords.items()}
    coords = {key: np.array(labels, str) for key, labels in coords.items()}
    posterior: dict[str, Any] = {
        name: (("chain", "draw", *variable.coords), values[name].reshape(chains, draws, *values[name].shape[1:]))
        for name, variable in spec.layout.variables.items()
    }
    for group, u in zip(spec.groupings, effects, strict=True):
        if u is not None:
            posterior |= labelled_effects(group, u, chains)
    statistics = {name: (("chain", "draw"), array) for name, array in trace.statistics.items()}
    attrs = {"inference_library": "nutpie", "sampling_time": trace.seconds}
    groups = {
        "posterior": xr.Dataset(posterior, samples | coords, attrs),
        "sample_stats": xr.Dataset(statistics, samples, attrs),
        "observed_data": xr.Dataset({spec.outcome_variable: ("row", spec.y.copy())}, {"row": np.arange(len(spec.y))}),
    }
    return xr.DataTree(children={name: xr.DataTree(group) for name, group in groups.items()})
