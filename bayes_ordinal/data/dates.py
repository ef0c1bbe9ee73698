"""Dates that are written as text."""

import re
from collections.abc import Sequence

import pandas as pd

_CLOCK = r"(?:[ T]+[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[ap]m)?(?:Z| ?[+-][0-9:]{4,5}| UTC)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR = r"(?:[0-9]{4}|[0-9]{2})"
# Each way to write a date, and the orders of its parts that people use.
_FORMS = {
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}": ("%Y %m %d",),
    r"(?:19|20)[0-9]{2}[-/](?:0[1-9]|1[0-2])": ("%Y %m",),
    r"[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.] ?[0-9]{4}": ("%d %m %Y", "%m %d %Y"),
    r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}": ("%d %m %y", "%m %d %y", "%y %m %d"),
    rf"[0-9]{{1,2}}[-/. ]*{_MONTH}[-/, ]*{_YEAR}": ("%d %b %Y", "%d %B %Y", "%d %b %y", "%d %B %y"),
    rf"{_MONTH} [0-9]{{1,2}},? [0-9]{{4}}": ("%b %d %Y", "%B %d %Y"),
    rf"{_MONTH}[-/ ]?[0-9]{{4}}": ("%b %Y", "%B %Y"),
}
_PATTERNS = {re.compile(f"({form})({_CLOCK})", re.IGNORECASE): orders for form, orders in _FORMS.items()}
_PARTS = re.compile(r"[0-9]+|[A-Za-z]+")


def is_date(text: str) -> bool:
    """Whether the text has the form of a date, with or without a time of day."""
    return any(pattern.fullmatch(text) for pattern in _PATTERNS)


def date_readings(texts: Sequence[str]) -> list[pd.DatetimeIndex]:
    """Each way in which all the texts can be read as dates: two if the day or the month could come first."""
    pattern = next((pattern for pattern in _PATTERNS if len(texts) and pattern.fullmatch(texts[0])), None)
    if pattern is None:
        return []
    matches = [match for text in texts if (match := pattern.fullmatch(text))]
    if len(matches) < len(texts):
        return []
    days = [" ".join(_PARTS.findall(match[1])) for match in matches]
    codes, clocks = pd.factorize(pd.Index([match[2].lstrip(" T") or "00:00" for match in matches]))
    times = pd.to_datetime("2000-01-01 " + clocks, format="mixed", errors="coerce", utc=True)
    since_midnight = (times - pd.Timestamp("2000-01-01", tz="UTC"))[codes]
    readings: list[pd.DatetimeIndex] = []
    for order in _PATTERNS[pattern]:
        dates = pd.to_datetime(days, format=order, errors="coerce") + since_midnight
        if dates.notna().all() and not any(dates.equals(other) for other in readings):
            readings.append(dates)
    return readings
