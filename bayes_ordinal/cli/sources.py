"""A command's arguments as an analysis."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bayes_ordinal.errors import InputError
from bayes_ordinal.io.analysis.analysis import Analysis, read_analysis
from bayes_ordinal.io.analysis.keys import READ


def analysis_of(source: str, formula: str | None, options: Mapping[str, Any]) -> Analysis:
    """`options` go by the keys of an analysis file, and are None where not given."""
    given = {key: value for key, value in {**options, "formula": formula}.items() if value is not None}
    if reading := {key: given.pop(key) for key in READ if key in given}:
        given["read"] = reading
    if source.lower().endswith((".toml", ".toml.txt")):
        return read_analysis(Path(source).expanduser()).overridden(given)
    if source.lower().endswith(".nc"):
        raise InputError(f"{source!r} is a saved fit. Use: bayes-ordinal report {source}")
    if formula is None:
        raise InputError(
            'Give a formula in quotes after the data, such as "pain ~ treatment + (1 | patient)", '
            "or name an analysis file that ends in .toml."
        )
    return Analysis(given | {"data": source})
