"""The saved form of a Fit: its DataTree, the model's data, and a JSON record from which the model is built again."""

import json
import os
import platform
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_ordinal import __version__
from bayes_ordinal.atomic import write_whole
from bayes_ordinal.errors import InputError
from bayes_ordinal.model.design import Design
from bayes_ordinal.model.layout import variable_name
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.fit import Fit
from bayes_ordinal.results.result import Result
from bayes_ordinal.results.saved.columns import pack_column, pack_label

FORMAT = 3
# The attributes of the file's root, and the group that holds the data.
FORMAT_KEY, RECORD_KEY, VERSIONS_KEY = "bayes_ordinal_format", "bayes_ordinal_record", "bayes_ordinal_versions"
DATA = "model_data"
_LIBRARIES = ("PyMC", "PyTensor", "nutpie", "ArviZ", "NumPy", "SciPy")


def versions(result: Result) -> dict[str, str]:
    """The software that made a result, which for a loaded fit need not be what is installed."""
    if isinstance(result, Fit) and VERSIONS_KEY in result.idata.attrs:
        return json.loads(result.idata.attrs[VERSIONS_KEY])
    return {"bayes_ordinal": __version__, "Python": platform.python_version()} | {n: version(n) for n in _LIBRARIES}


def seal(content: bytes | memoryview) -> bytes:
    """The checksum after HDF5's last byte. HDF5 itself reads damaged numbers, and can hang on damaged text."""
    return b"crc32 %08x" % zlib.crc32(content)


def design_summary(design: Design, codes: Sequence[np.ndarray]) -> list[list[float]]:
    """Of each column of the design: its size, and a sum in which every row counts differently.

    A term that came to mean something else would keep the columns' names, and change these.
    """
    weights = np.cos(np.arange(len(design.x))) / len(design.x)
    return [[float(abs(column).mean()), float(weights @ column)] for column in [*design.all_columns(), *codes]]


def _data(spec: Spec) -> tuple[xr.Dataset, list[dict[str, Any]]]:
    """Every row of the model's columns. Names are numbered, because NetCDF takes only some."""
    arrays, columns, index = {}, [], spec.source.index
    for place, (name, column) in enumerate(spec.source.items()):
        if isinstance(column.dtype, pd.CategoricalDtype) and name not in (spec.outcome, *spec.encoder.compared):
            # Unused categories may be the ids of patients whom the user took out.
            column = column.cat.remove_unused_categories()
        values, about = pack_column(column)
        arrays[f"column_{place}"] = ("data_row", values, {"column": json.dumps(name, ensure_ascii=False)})
        columns.append({"name": name} | about)
    arrays["used"] = ("data_row", np.isin(np.arange(len(index)), spec.used).astype(np.int8), {})
    for place, codes in enumerate(spec.codes):
        by_row = np.full(len(index), -1, np.int32)
        by_row[spec.used] = codes
        arrays[f"group_{place}"] = ("data_row", by_row, {"grouping": json.dumps(spec.groupings[place].name)})
    # Any index but row numbers is one more column of the user's, and may identify people.
    numbered = index.name is None and index.dtype == np.int64
    return xr.Dataset(arrays, {"data_row": index.to_numpy() if numbered else np.arange(len(index))}), columns


def _record(fit: Fit) -> dict[str, Any]:
    """What the user asked for, and also what the defaults made of it, since a later release may have others."""
    spec = fit.spec
    labels: dict[str, Any] = {
        key: [*map(pack_label, spec.options[key])]
        for key in ("levels", "schedule", "absorbing")
        if spec.options[key] is not None
    }
    labels["reference"] = {name: pack_label(level) for name, level in spec.options["reference"].items()}
    return {
        "formula": spec.formula,
        "options": dict(spec.options) | labels,
        "factors": {name: [*map(pack_label, levels)] for name, levels in spec.encoder.factors.items()},
        "fitted": spec.encoder.state,
        "left_out": dict(spec.left_out),
        "time": spec.time,
        "priors": [[item.kind, item.name, str(item.prior), item.by_user] for item in spec.priors],
        "notes": spec.notes,
        "parameters": spec.layout.names,
        "design": design_summary(spec.design, spec.codes),
        "sampling": asdict(fit.sampling),
    }


def _storable(group: xr.Dataset, spec: Spec) -> xr.Dataset:
    """With ids such as dates, or numbers mixed with text, as text."""
    names = [name for name in map(variable_name, spec.groupings) if name in group.coords]
    mixed = [name for name in names if group[name].dtype.kind not in "iuf"]
    return group.drop_encoding().assign_coords(
        {name: np.array([*map(str, group.indexes[name])], object) for name in mixed}
    )


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    data, columns = _data(fit.spec)
    groups = {node.path: _storable(node.to_dataset(), fit.spec) for node in fit.idata.subtree} | {f"/{DATA}": data}
    record = json.dumps(_record(fit) | {"columns": columns}, default=pack_label)
    groups["/"] = groups["/"].assign_attrs(
        {FORMAT_KEY: FORMAT, RECORD_KEY: record, VERSIONS_KEY: json.dumps(versions(fit))}
    )
    try:
        content = xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf")
    except (TypeError, ValueError) as error:
        raise InputError(f"NetCDF cannot hold this fit ({error}). Rename or remove what it names.") from error
    write_whole(path, content, seal(content))
