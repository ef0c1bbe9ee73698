"""A sampler's draws as ArviZ's DataTree, under the user's labels."""

from typing import Any

import numpy as np
import xarray as xr

from bayes_ordinal.engines.sampler import Trace
from bayes_ordinal.results.group_effects import Known
from bayes_ordinal.spec.layout import variable_name
from bayes_ordinal.spec.spec import Spec


def data_tree(spec: Spec, values: dict[str, np.ndarray], effects: Known, trace: Trace) -> xr.DataTree:
    """`values` and `effects` have all chains' draws along their first axis."""
    chains, draws = trace.statistics["diverging"].shape
    samples = {"chain": np.arange(chains), "draw": np.arange(draws)}
    coords: dict[str, Any] = {key: labels for v in spec.layout.variables.values() for key, labels in v.coords.items()}
    coords = {key: np.array(labels, str) for key, labels in coords.items()}
    arrays = {name: (tuple(variable.coords), values[name]) for name, variable in spec.layout.variables.items()}
    for group, u in zip(spec.groupings, effects, strict=True):
        if u is not None:
            coords[variable_name(group)] = group.labels.to_numpy()
            arrays[variable_name(group, "u_")] = ((variable_name(group), variable_name(group, "effect_")), u)
    posterior = {
        name: (("chain", "draw", *dims), a.reshape(chains, draws, *a.shape[1:])) for name, (dims, a) in arrays.items()
    }
    statistics = {name: (("chain", "draw"), array) for name, array in trace.statistics.items()}
    attrs = {"inference_library": "nutpie", "sampling_time": trace.seconds}
    groups = {
        "posterior": xr.Dataset(posterior, samples | coords, attrs),
        "sample_stats": xr.Dataset(statistics, samples, attrs),
        "observed_data": xr.Dataset({spec.outcome_variable: ("row", spec.y.copy())}, {"row": np.arange(len(spec.y))}),
    }
    return xr.DataTree(children={name: xr.DataTree(group) for name, group in groups.items()})
