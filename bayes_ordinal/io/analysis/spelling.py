"""Column names that an export has put into another letter case than the analysis uses."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from bayes_ordinal.data.notes import Note, with_columns_renamed

# In backticks, or a word that is not a function's name.
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])([\w.]++)(?!\s*\()")


def names_in_formulas(formulas: Iterable[str]) -> list[str]:
    return [quoted or bare for formula in formulas for quoted, bare in _NAME.findall(formula)]


def respelt(table: pd.DataFrame, wanted: list[str]) -> pd.DataFrame:
    """A column takes a wanted name that the table lacks, if only letter case differs and no other column fits."""
    lacking = {name.casefold(): name for name in wanted if name not in table.columns}
    fits = Counter(str(name).casefold() for name in table.columns)
    new = {
        name: lacking[key]
        for name in table.columns
        if (key := str(name).casefold()) in lacking and fits[key] == 1 and name not in wanted
    }
    renamed = table.rename(columns=new)
    told = [Note("renamed", name, old=old) for old, name in new.items()]
    renamed.attrs = {"notes": with_columns_renamed(table.attrs.get("notes", []), new) + told}
    return renamed
