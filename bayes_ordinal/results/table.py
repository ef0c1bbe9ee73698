"""A DataFrame that says what its numbers mean."""

import html
import textwrap
from collections.abc import Iterable
from typing import Any

import pandas as pd


def _number(value: float) -> str:
    size = abs(value)
    return f"{value:.2g}" if 0 < size < 0.01 or size >= 1e7 else f"{value:.{3 if size < 1000 else 0}f}"


def _share_of_draws(value: float) -> str:
    """Draws cannot show that a probability is 0 or 1."""
    return "<0.001" if value < 0.001 else ">0.999" if value > 0.999 else f"{value:.3f}"


def _p_value(value: float) -> str:
    return "<1e-300" if value < 1e-300 else _number(value)


_COLUMN_FORMATS = {
    "p": _p_value,
    "ess_bulk": "{:.0f}".format,
    "ess_tail": "{:.0f}".format,
    "prob_above": _share_of_draws,
}


class Table(pd.DataFrame):
    """Prints with `attrs["caption"]` above it and `attrs["notes"]` below, each a list of lines."""

    @property
    def _constructor(self) -> type:
        return Table

    def captioned(self, caption: Iterable[str], notes: Iterable[str] = (), **facts: Any) -> "Table":
        """Set the lines, and any other `attrs` such as the target and the scale."""
        self.attrs = {"caption": list(caption), "notes": list(notes), **facts}
        return self

    def _formats(self) -> dict[str, Any]:
        special = {name: show for name, show in _COLUMN_FORMATS.items() if name in self.select_dtypes(float)}
        rows = max(pd.get_option("display.max_rows") or len(self), 100)
        return {"float_format": _number, "formatters": special, "na_rep": "", "max_rows": rows}

    def __repr__(self) -> str:
        caption, notes = (
            [textwrap.fill(line, 110) for line in self.attrs.get(key, [])] for key in ("caption", "notes")
        )
        return "\n".join([*caption, self.to_string(**self._formats()), *notes])

    def _repr_html_(self) -> str:
        caption, notes = ("<br>".join(map(html.escape, self.attrs.get(key, []))) for key in ("caption", "notes"))
        # The classes keep MathJax from reading "$5 to $10" as a formula.
        body = f"<p>{caption}</p>{self.to_html(border=0, **self._formats())}<p>{notes}</p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
