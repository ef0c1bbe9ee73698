"""Open a saved fit: read the file, and join its draws to its model."""

import io
import json
import os
from inspect import signature
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import xarray as xr

from bayes_ordinal import __version__
from bayes_ordinal.errors import InputError
from bayes_ordinal.model.layout import variable_name
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.fit import Fit, Sampling
from bayes_ordinal.results.plan import choose_plan
from bayes_ordinal.results.saved.columns import unpack_column, unpack_label
from bayes_ordinal.results.saved.model import Stored, spec_from, stored_priors
from bayes_ordinal.results.saved.upgrade import upgraded
from bayes_ordinal.results.saved.write import DATA, FORMAT, FORMAT_KEY, RECORD_KEY, seal

_MEND = "Use another copy, or fit the model again."


def read_fit(path: str | os.PathLike[str], model_class: Any) -> Fit:
    """`model_class` is the public Model, which lies above this folder."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes the path of a saved fit, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    try:
        if not file.is_file():
            raise InputError("It is a folder. Name a file in it." if file.is_dir() else "There is no such file.")
        return _fit(_read(file), model_class)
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


def _stored(data: xr.Dataset, record: dict[str, Any], version: int, model_class: Any) -> Stored:
    columns = {
        about["name"]: unpack_column(data[f"column_{place}"].values, about)
        for place, about in enumerate(record["columns"])
    }
    source = pd.DataFrame(columns, index=data["data_row"].values)
    # An option that came after the fit was saved has its default.
    defaults = {
        key: its.default for key, its in signature(model_class).parameters.items() if its.kind is its.KEYWORD_ONLY
    }
    labels: dict[str, Any] = {
        key: [*map(unpack_label, values)]
        for key in ("levels", "schedule", "absorbing")
        if (values := record["options"].get(key)) is not None
    }
    labels["reference"] = {name: unpack_label(level) for name, level in record["options"]["reference"].items()}
    options = defaults | record["options"] | labels
    if version < 3:
        return upgraded(record, options, source)
    used = np.flatnonzero(data["used"].values)
    groupings = sum("grouping" in array.attrs for array in data.values())
    return Stored(
        formula=record["formula"], options=options, source=source, used=used, left_out=record["left_out"],
        factors={name: [*map(unpack_label, levels)] for name, levels in record["factors"].items()},
        codes=[data[f"group_{place}"].values[used] for place in range(groupings)],
        fitted=record["fitted"], time=record["time"], priors=stored_priors(record), notes=record["notes"],
        parameters=record["parameters"], design=record["design"],
    )  # fmt: skip


def _with_names(groups: dict[str, xr.Dataset], spec: Spec) -> dict[str, xr.Dataset]:
    """The draws under the names of a model whose terms were rewritten."""
    found = groups["/posterior"].indexes
    names = {
        key: dict(zip(found[key], labels, strict=True))
        for variable in spec.layout.variables.values()
        for key, labels in variable.coords.items()
        if key in found and list(found[key]) != labels
    }
    return {
        path: group.assign_coords(
            {
                key: [new.get(old, old) for old in group.indexes[key]]
                for key, new in names.items()
                if key in group.indexes
            }
        )
        for path, group in groups.items()
    }


def _fit(groups: dict[str, xr.Dataset], model_class: Any) -> Fit:
    version, text = (groups["/"].attrs.pop(key) for key in (FORMAT_KEY, RECORD_KEY))
    record = json.loads(text)
    stored = _stored(groups.pop(f"/{DATA}"), record, int(np.ravel(version)[0]), model_class)
    spec = spec_from(stored)
    if stored.parameters != record["parameters"]:
        groups = _with_names(groups, spec)
    # The model's own labels bring back the ids that were stored as text.
    ids = {variable_name(group): group.labels for group in spec.groupings}
    for name, group in groups.items():
        found = {key: [*map(str, group.indexes[key])] for key in ids if key in group.indexes}
        groups[name] = group.assign_coords(
            {key: ids[key].to_numpy() for key, texts in found.items() if texts == [*map(str, ids[key])]}
        )
    idata, sampling = xr.DataTree.from_dict(groups), Sampling(**record["sampling"])
    return Fit(spec, choose_plan(spec), idata, sampling, model=model_class._from_spec(spec))
