"""A column of any type as an array of numbers and some JSON, and back, with no pickle."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    # An offset is in the text already; only a named zone needs restoring.
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


# By tag: the type, its parts, and how they make the value again. A subclass stands before its base.
_KINDS: dict[str, tuple[Any, Callable[[Any], list], Callable[..., Any]]] = {
    "timestamp": (datetime.datetime, lambda v: [v.isoformat(), getattr(v.tzinfo, "key", None)], _timestamp),
    "date": (datetime.date, lambda v: [v.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda v: [v.isoformat()], datetime.time.fromisoformat),
    "duration": (pd.Timedelta, lambda v: [str(v)], pd.Timedelta),
    "timedelta": (datetime.timedelta, lambda v: [v.days, v.seconds, v.microseconds], datetime.timedelta),
    "period": (pd.Period, lambda v: [v.start_time.isoformat(), v.freqstr], pd.Period),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "uuid": (UUID, lambda v: [str(v)], UUID),
    "bytes": (bytes, lambda v: [v.hex()], bytes.fromhex),
    "tuple": (tuple, list, lambda *parts: parts),
}


def pack_label(value: Any) -> Any:
    """A value as JSON. One of an unknown type becomes its text, by which the model matches and sorts levels anyway."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    if value is None or type(value) in (str, int, float, bool):
        return value
    for tag, (kind, parts, _) in _KINDS.items():
        if isinstance(value, kind):
            return [tag, *map(pack_label, parts(value))]
    return str(value)


def unpack_label(stored: Any) -> Any:
    return _KINDS[stored[0]][2](*map(unpack_label, stored[1:])) if isinstance(stored, list) else stored


def _pack_labels(labels: pd.Index) -> dict[str, Any]:
    # Object text and Arrow text are one kind of column to the model, and any other labels show their own type.
    named = labels.dtype.kind in "biufMm" or labels.dtype == object or labels.dtype in ("str", "string")
    return {"labels": [pack_label(label) for label in labels.tolist()], "dtype": str(labels.dtype) if named else None}


def pack_column(column: pd.Series) -> tuple[np.ndarray, dict[str, Any]]:
    """Plain numbers stay as they are. All else becomes codes, -1 for missing, into a list of labels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, _pack_labels(column.array.categories) | {"ordered": bool(column.array.ordered)}
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy(np.float32 if column.dtype == np.float16 else column.dtype), {}
    codes, labels = pd.factorize(column.sparse.to_dense() if isinstance(column.dtype, pd.SparseDtype) else column)
    return codes.astype(np.int32), _pack_labels(labels)


def unpack_column(values: np.ndarray, about: dict[str, Any]) -> Any:
    if "labels" not in about:
        return values
    labels = pd.Index([unpack_label(label) for label in about["labels"]], dtype=about["dtype"], tupleize_cols=False)
    if "ordered" in about:
        return pd.Categorical.from_codes(values, labels, ordered=about["ordered"])
    return labels.array.take(values, allow_fill=True)
