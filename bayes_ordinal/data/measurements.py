"""Text that is really a number or a date, and would otherwise get a coefficient for each value."""

import re
from collections import Counter

import pandas as pd

from bayes_ordinal.data.dates import is_date
from bayes_ordinal.data.levels import is_declared, plain, rows_of
from bayes_ordinal.errors import InputError, listing

# A few doses or visits, such as `10 mg` and `20 mg`, are an ordinary factor; so are up to twelve that each recur.
_FEW, _MANY, _ROWS_A_LEVEL = 6, 12, 5
_SAMPLE = 1000
_DIGITS = r"[0-9][0-9.,]*"
_ACCOUNTING = re.compile(rf"\({_DIGITS}\)|{_DIGITS}-")
_SIGN = r"[-+\u2212(<>=~≈≤≥ ]*"
_CURRENCY = r"(?:[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|CAD|AUD|JPY|CNY|INR|SEK|NOK|DKK|Rs\.?|kr\.?)"
_QUANTITY = re.compile(
    rf"(?P<bound>{_SIGN})(?P<currency>{_CURRENCY})?{_SIGN}[.,]?\d(?:[\d.,:'\u2019]|\s\d)*(?:[eE][-+]?\d+)?"
    r"\s*(?P<unit>[^\d\s.,_-]\D{0,14}[23]?|\D{1,3}\s?\d+\s?(?:\"|in|min|m|lbs?|oz))?"
)


def _dates_error(name: object, example: object) -> InputError:
    return InputError(
        f"The predictor {name!r} holds dates or durations, such as {example}. For a trend, convert it to a number, "
        f"such as days since the start; for an effect of each value, write {_as_factor(name)}."
    )


def _as_factor(name: object) -> str:
    return f"factor({name})" if str(name).isidentifier() else f"factor(`{name}`)"


def refuse_measurement(column: pd.Series) -> None:
    """Refuse a predictor that is not numeric, but whose values are dates or amounts."""
    name = column.name
    if column.dtype.kind == "c":
        raise InputError(f"The predictor {name!r} holds complex numbers. Convert it to real ones.")
    if column.dtype.kind in "Mm":
        raise _dates_error(name, column.iloc[0])
    if is_declared(column):
        return
    texts = {value: str(plain(value)).strip() for value in column.array.unique()[:_SAMPLE].tolist()}
    negatives = [value for value, text in texts.items() if _ACCOUNTING.fullmatch(text)]
    if 0 < len(negatives) < len(texts) == len(negatives) + sum(bool(re.fullmatch(_DIGITS, t)) for t in texts.values()):
        raise InputError(
            f"The predictor {name!r} holds {listing(negatives, 3)} ({rows_of(column, column.isin(negatives))}) among "
            f"numbers. If that is negative, write it with a leading minus; if a label, write {_as_factor(name)}."
        )
    if len(texts) <= _FEW or (len(texts) <= _MANY and len(column) >= _ROWS_A_LEVEL * len(texts)):
        return
    dates = [text for text in texts.values() if is_date(text)]
    if 4 * len(dates) > 3 * len(texts):
        raise _dates_error(name, dates[0])
    amounts = {value: match for value, text in texts.items() if (match := _QUANTITY.fullmatch(text))}
    # Classes such as 7A and 7B end in several letters, and a measurement in one.
    letters = Counter(unit for match in amounts.values() if len(unit := match["unit"] or "") == 1 and unit.isalpha())
    if 4 * (len(amounts) - letters.total() + max(letters.values(), default=0)) <= 3 * len(texts):
        return
    marked = [
        value
        for value, match in amounts.items()
        if match["bound"].strip("-+\u2212 ") or match["currency"] or match["unit"]
    ]
    if not marked and isinstance(column.dtype, pd.CategoricalDtype):
        return
    odd = [value for value in texts if value not in amounts] or marked
    cause = f", because of {listing(odd, 3)} ({rows_of(column, column.isin(odd))})" if odd else ""
    raise InputError(
        f"The predictor {name!r} holds numbers as text{cause}. For a trend, convert it to plain numbers, without "
        f"units or words; for an effect of each value, write {_as_factor(name)}."
    )
