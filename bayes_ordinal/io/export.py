"""Result tables as CSV and JSON."""

import codecs
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

# What a table's caption says and a bare file would lose.
_MEANING = ("variable", "measure", "effect", "target", "scale", "cumulative", "link", "engine", "prob", "population")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(table.reset_index() if table.index.name else table)


def _as_text(value: Any) -> Any:
    """A spreadsheet runs a cell such as =1+1, even in quotes, unless an apostrophe leads it."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


def as_csv(table: pd.DataFrame) -> bytes:
    """Unrounded, with columns for the target and the scale. The byte-order mark makes Excel read UTF-8."""
    flat = _flat(table).astype(object)
    for key in _MEANING:
        if key in table.attrs:
            flat[f"{key}_" if key in flat else key] = table.attrs[key]
    safe = flat.map(_as_text).rename(columns=_as_text)
    return safe.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig", "backslashreplace")


def is_exported(file: Path) -> bool:
    """Whether a file opens as a table of estimates from `as_csv` does."""
    try:
        with file.open("rb") as stream:
            header = stream.readline(10_000)
    except OSError:
        return False
    return header.startswith(codecs.BOM_UTF8) and b"estimate,std_error,lower,upper," in header


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """JSON has no NaN or infinity, so they are null."""
    flat = _flat(table).astype(object)
    return flat.where(flat.notna() & ~flat.isin([float("inf"), -float("inf")]), None).to_dict("records")


def as_json(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """By name: each table's caption, meaning, notes and rows."""
    kept = ("caption", *_MEANING, "notes")
    content = {
        name: {key: table.attrs[key] for key in kept if key in table.attrs} | {"rows": _rows(table)}
        for name, table in tables.items()
    }
    return json.dumps(content, indent=1, default=str, allow_nan=False).encode()
