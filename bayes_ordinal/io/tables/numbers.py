"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 and 1 234,5."""

import re
import unicodedata

import pandas as pd

SHEET_ERRORS = frozenset({"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"})
# What R, SAS, Stata, databases and people write for a missing number. "None" is absent: it is often a level.
NO_NUMBER = frozenset(
    {"na", "n/a", "n.a.", "nan", "<na>", "null", ".", "-", "\u2013", "?"} | {error.lower() for error in SHEET_ERRORS}
)
_THOUSANDS = {".": ",", ",": "."}
_PATTERN = {
    mark: rf"[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other} '][0-9]{{3}})+)(?:[{mark}][0-9]+)?|[{mark}][0-9]+)"
    r"(?:[eE][+-]?[0-9]{1,3})?|[+-]?(?:inf|Inf|infinity|Infinity)"
    for mark, other in _THOUSANDS.items()
}
_PLAIN = str.maketrans({"\u2212": "-", "\u2019": "'", "\xa0": " ", "\u202f": " ", "\u2009": " "})
_PLAIN |= {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFF0B, 0xFF1A)}  # full-width digits
_EITHER = re.compile("|".join(_PATTERN.values()))


def is_number(cell: str) -> bool:
    """Whether the text is a number under either decimal mark."""
    return bool(_EITHER.fullmatch(cell.translate(_PLAIN)))


def readings(cells: pd.Series) -> pd.DataFrame:
    """Each text's value in the columns "." and ",", with that as the decimal mark; NaN where it is no number."""
    plain = cells if cells.str.isascii().all() else cells.str.translate(_PLAIN)
    values = {}
    for mark, other in _THOUSANDS.items():
        digits = plain[plain.str.fullmatch(f"(?:{_PATTERN[mark]})")].str.replace(f"[{other} '+]", "", regex=True)
        values[mark] = digits.str.replace(mark, ".").astype("float64[pyarrow]").astype(float)
    return pd.DataFrame(values, index=cells.index)


def marks_shown(values: pd.DataFrame) -> set[str]:
    """The decimal marks that some of these readings cannot do without."""
    return {mark for mark, other in _THOUSANDS.items() if (values[mark].notna() & values[other].isna()).any()}


def narrowed(numbers: pd.Series) -> pd.Series:
    """Floats as integers, if all are whole and none is missing."""
    return numbers.astype("int64") if ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all() else numbers


def unmistakable(value: float) -> str:
    """A stored fraction as text that has one reading: 1.234 could be taken for a thousand, and 1.2340 cannot."""
    return re.sub(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$", r"\g<0>0", repr(value))
