"""Open a saved fit: build its model again from the stored data, and verify that it is the one that was sampled."""

import io
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import xarray as xr

from bayes_ordinal import __version__
from bayes_ordinal.errors import InputError
from bayes_ordinal.model import Model
from bayes_ordinal.results.fit import Fit, Sampling
from bayes_ordinal.results.saving import DATA, FORMAT, FORMAT_KEY, RECORD_KEY, design_summary, seal
from bayes_ordinal.results.stored_columns import unpack_column, unpack_label
from bayes_ordinal.spec.layout import variable_name
from bayes_ordinal.spec.priors import Assigned, Prior
from bayes_ordinal.spec.spec import Spec
from bayes_ordinal.spec.standardise import standardise

_MEND = "Use another copy, or fit the model again."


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
        return _fit(_read(file))
    except InputError as error:
        raise InputError(f"Cannot load {str(file)!r}. {error}") from None
    except MemoryError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot load {str(file)!r}. {error.strerror}.") from None
    except Exception as error:  # on damaged bytes, HDF5 and xarray raise errors of any class
        cause = f"It is damaged, or not a file that fit.save wrote ({error})."
        raise InputError(f"Cannot load {str(file)!r}. {cause} {_MEND}") from error


def _read(file: Path) -> dict[str, xr.Dataset]:
    """The groups by path, in memory, so that the file may be replaced."""
    with file.open("rb") as stream, h5py.File(stream) as root:
        found = root.attrs.get(FORMAT_KEY)
    if found is None:
        raise InputError("It is a NetCDF file, but not one that fit.save wrote. Open it with arviz.from_netcdf.")
    if (found := int(np.ravel(found)[0])) > FORMAT:
        raise InputError(
            f"A newer release saved it, in format version {found}; bayes_ordinal {__version__} reads up to "
            f"version {FORMAT}. Upgrade the package."
        )
    content = file.read_bytes()
    if not content.endswith(seal(memoryview(content)[: -len(seal(b""))])):
        raise InputError(f"It is damaged, or was changed after it was saved: its checksum fails. {_MEND}")
    with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as tree:
        return {node.path: node.to_dataset().load().drop_encoding() for node in tree.subtree}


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
    settled: dict[str, Any] = {"notes": tuple(record["notes"]), "priors": tuple(priors), "scaling": scaling}
    return replace(spec, options=dict(spec.options) | options, **settled)


def _fit(groups: dict[str, xr.Dataset]) -> Fit:
    _, text = (groups["/"].attrs.pop(key) for key in (FORMAT_KEY, RECORD_KEY))
    record = json.loads(text)
    spec = _spec(groups.pop(f"/{DATA}"), record)
    # The model's own labels bring back the ids that were stored as text.
    ids = {variable_name(group): group.labels for group in spec.groupings}
    for name, group in groups.items():
        found = {key: [*map(str, group.indexes[key])] for key in ids if key in group.indexes}
        groups[name] = group.assign_coords(
            {key: ids[key].to_numpy() for key, texts in found.items() if texts == [*map(str, ids[key])]}
        )
    return Fit(Model._from_spec(spec), spec, xr.DataTree.from_dict(groups), Sampling(**record["sampling"]))
