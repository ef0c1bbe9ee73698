"""Open a saved fit: build its model again from the stored data, and verify that it is the one that was sampled."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_ordinal import __version__
from bayes_ordinal.errors import InputError
from bayes_ordinal.model import Model
from bayes_ordinal.results.fit import Fit, Sampling
from bayes_ordinal.results.saving import CHECKSUM_KEY, DATA, FORMAT, FORMAT_KEY, RECORD_KEY, checksum, design_summary
from bayes_ordinal.results.stored_columns import unpack_column, unpack_label
from bayes_ordinal.spec import limits
from bayes_ordinal.spec.layout import variable_name
from bayes_ordinal.spec.priors import Assigned, Prior
from bayes_ordinal.spec.spec import Spec
from bayes_ordinal.spec.standardise import standardise

MOST_BYTES = 8_000_000_000
_DAMAGED = "It is damaged, or was changed after it was saved ({}). Use another copy, or fit the model again."


def load(path: str | os.PathLike[str]) -> Fit:
    """The fit that `fit.save` wrote. It does all that a fresh one does, and opening it runs no code from the file.

    >>> import tempfile
    >>> fit = bo.Model("pain ~ treatment + (1 | patient)", bo.datasets.load("pain")).fit(seed=1, progress=False)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/pain.nc")
    ...     bo.load(f"{folder}/pain.nc").model.levels
    ('none', 'mild', 'moderate', 'severe')
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes the path of a saved fit, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    try:
        if not file.is_file():
            raise InputError("It is a folder. Name a file in it." if file.is_dir() else "There is no such file.")
        return _fit(*_read(file))
    except InputError as error:
        raise InputError(f"Cannot load {str(file)!r}. {error}") from None
    except MemoryError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot load {str(file)!r}. {error.strerror}.") from None
    except Exception as error:  # on damaged bytes, HDF5 and xarray raise errors of any class
        cause = f"It is damaged, or not a file that fit.save wrote ({error}). Use another copy, or fit the model again."
        raise InputError(f"Cannot load {str(file)!r}. {cause}") from error


def _read(file: Path) -> tuple[dict[str, xr.Dataset], dict[str, Any]]:
    """The groups by path, in memory so that the file may be replaced, and the record."""
    with file.open("rb") as stream, xr.open_datatree(stream, engine="h5netcdf", create_default_indexes=False) as tree:
        if FORMAT_KEY not in tree.attrs:
            raise InputError("It is a NetCDF file, but not one that fit.save wrote. Open it with arviz.from_netcdf.")
        if (found := int(tree.attrs[FORMAT_KEY])) > FORMAT:
            raise InputError(
                f"A newer release saved it, in format version {found}; bayes_ordinal {__version__} reads up to "
                f"version {FORMAT}. Upgrade the package."
            )
        limits.at_most(tree.nbytes, MOST_BYTES, "bytes in it", "Open it with arviz.from_netcdf.")
        groups = {node.path: node.to_dataset().load() for node in tree.subtree}
    attrs = groups["/"].attrs
    text, expected, _ = (attrs.pop(key) for key in (RECORD_KEY, CHECKSUM_KEY, FORMAT_KEY))
    if checksum(text) != expected:
        raise InputError(_DAMAGED.format("the model's description fails its checksum"))
    record = json.loads(text)
    for name, key, expected in record["checksums"]:
        if checksum(groups[name][key].values) != expected:
            raise InputError(_DAMAGED.format(f"{name}/{key} fails its checksum"))
    # Assigning the coordinates again gives them the indexes that were put off until the size was known.
    return {
        name: g.assign_coords({dim: g[dim].values for dim in g.dims if dim in g.coords}) for name, g in groups.items()
    }, record


def _spec(data: xr.Dataset, record: dict[str, Any]) -> Spec:
    columns = {
        about["name"]: unpack_column(data[f"column_{place}"].values, about)
        for place, about in enumerate(record["columns"])
    }
    asked, references = (
        {name: unpack_label(level) for name, level in levels.items()}
        for levels in (record["options"]["reference"], record["references"])
    )
    options = record["options"] | {"levels": [*map(unpack_label, record["options"]["levels"])], "reference": asked}
    source = pd.DataFrame(columns, index=data["data_row"].values)
    spec = Model(record["formula"], source, **options | {"reference": references, "time": record["time"]}).spec
    priors = [Assigned(kind, name, Prior.parse(prior), by_user) for kind, name, prior, by_user in record["priors"]]
    summary, stored = np.array(design_summary(spec)).reshape(-1, 2), np.array(record["design"]).reshape(-1, 2)
    if (
        spec.layout.names != record["parameters"]
        or [(p.kind, p.name) for p in spec.priors] != [(p.kind, p.name) for p in priors]
        or summary.shape != stored.shape
        or (abs(summary - stored) > 1e-9 * stored[:, :1]).any()
    ):
        raise InputError(
            "The installed libraries build another model from its formula than the one that was sampled. "
            "Fit the model again, or read the draws with arviz.from_netcdf."
        )
    scaling = standardise(spec.encoder, spec.design, spec.counts, spec.frequency, options["thresholds"], priors)
    settled = {"time": record["time"], "notes": tuple(record["notes"]), "priors": tuple(priors), "scaling": scaling}
    return replace(spec, options=dict(spec.options) | options, **settled)


def _fit(groups: dict[str, xr.Dataset], record: dict[str, Any]) -> Fit:
    spec = _spec(groups.pop(f"/{DATA}"), record)
    texts = {key: labels for variable in spec.layout.variables.values() for key, labels in variable.coords.items()}
    coords = {key: np.array(labels, str) for key, labels in texts.items()}
    coords |= {variable_name(group): group.labels.to_numpy() for group in spec.groupings}
    for name, group in groups.items():
        # The model's own labels bring back the ids that were stored as text.
        whole = {
            key: labels for key, labels in coords.items() if key in group.coords and group[key].shape == labels.shape
        }
        same = {key: labels for key, labels in whole.items() if _same(group[key].values, labels)}
        if name == "/posterior" and same.keys() != coords.keys() & group.coords.keys():
            raise InputError(_DAMAGED.format("the posterior's labels are not the model's"))
        groups[name] = group.drop_encoding().assign_coords(same)
    fit = Fit(Model._from_spec(spec), spec, xr.DataTree.from_dict(groups), Sampling(**record["sampling"]))
    if fit.draws.shape[:2] != fit.idata["sample_stats"]["diverging"].shape:
        raise InputError(_DAMAGED.format("the draws and their statistics differ in number"))
    return fit


def _same(stored: np.ndarray, labels: np.ndarray) -> bool:
    return [*map(str, pd.Index(stored))] == [*map(str, pd.Index(labels, tupleize_cols=False))]
