"""The order in time that labels such as `Day -7`, `baseline` and `Month 3` state."""

import re
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise

from bayes_ordinal.data.dates import date_readings


class Phase(IntEnum):
    SCREENING = 0
    RUN_IN = 1
    BASELINE = 2
    UNNAMED = 3
    DURING = 4
    AFTER = 5
    FOLLOW_UP = 6
    END_OF_STUDY = 7


_PHASES = {
    Phase.END_OF_STUDY: r"end of (study|trial)|study end|eos",
    Phase.FOLLOW_UP: r"follow ?up|fup?",
    Phase.SCREENING: r"screen(ing)?",
    Phase.RUN_IN: r"(run|lead) ?in",
    Phase.BASELINE: r"base ?line|base|bl|randomi[sz]ation|enroll?ment|intake|admission|start|initial"
    r"|pre(test|op|treatment|dose)?|before|prior|ago",
    Phase.DURING: r"mid(dle|point|test|line|term)?|during|interim",
    Phase.AFTER: r"post(test|op|treatment|dose)?|after|later|end ?(point|line)?|eot|final|discharge|exit",
}
_PHASE = re.compile("|".join(rf"\b(?P<{phase.name}>{words})\b" for phase, words in _PHASES.items()))
_DAYS = {
    word: days
    for words, days in (
        ("min mins minute minutes", 1 / 1440),
        ("h hr hrs hour hours", 1 / 24),
        ("d day days", 1.0),
        ("w wk wks week weeks", 7.0),
        ("m mo mos mth mths month months", 30.4375),
        ("y yr yrs year years", 365.25),
    )
    for word in words.split()
}
_SPELT = {
    word: str(number)
    for words in (
        "one two three four five six seven eight nine ten eleven twelve",
        "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
    )
    for number, word in enumerate(words.split(), 1)
}
_VISIT = "visit|v|t|time|timepoint|tp|wave|session|period|cycle|c|round|occasion|assessment"
_FILLER = {*_VISIT.split("|"), "at", "of", "the", "test", "treatment", "intervention", "op", "surgery", "dose", "point"}
# `Visit 2 (Week 4)` and `2. Week 4` are numbered in order, whatever follows.
_NUMBERED = re.compile(r"(?:visit|v) ?([0-9]+)\b(?!\.[0-9]).*|([0-9]+)(?:[.):]|_| -) ?[^\W\d].*")
_TOKEN = re.compile(r"-?[0-9]+(?:\.[0-9]+)?|[^\W\d_]+|[<>]")
_HYPHEN = re.compile(r"(?<=[^\W\d_])(?:-| - )(?=[0-9])")
# Four weeks and a month, or 52 weeks and a year, may be one visit.
_NEAR = 0.1


@dataclass(frozen=True)
class _Visit:
    phase: Phase
    numbers: tuple[float, ...]
    unit: float | None  # in days
    words: tuple[str, ...]  # those that say nothing known about time

    @property
    def amount(self) -> tuple[float, ...]:
        return tuple(number * (self.unit or 1) for number in self.numbers)


def _read(label: str) -> _Visit | None:
    tokens = [_SPELT.get(token, token) for token in _TOKEN.findall(re.sub(r"(?<=[0-9])(st|nd|rd|th)\b", "", label))]
    text = " ".join(tokens)
    phases = {Phase[str(match.lastgroup)] for match in _PHASE.finditer(text)}
    rest = _PHASE.sub("", text).split()
    numbers = tuple(float(token) for token in rest if token[-1].isdecimal())
    names = [token for token in rest if not token[-1].isdecimal()]
    units = [_DAYS[name] for name in names if name in _DAYS]
    words = tuple(name for name in names if name not in _DAYS and (name not in _FILLER or not (phases or units)))
    if len(phases) > 1 or not (phases or numbers) or (units and not numbers) or {"<", ">"} & set(names):
        return None
    phase = phases.pop() if phases else Phase.UNNAMED
    if len(numbers) > 1:
        # `Cycle 2 Day 8`: the larger unit must come first.
        nested = len(numbers) == len(names) == 2 and names[1] in _DAYS and _DAYS.get(names[0], 1e9) > units[-1]
        return _Visit(phase, numbers, None, tuple(names)) if nested else None
    if len(units) > 1:
        return None
    visit = _Visit(phase, numbers, units[0] if units else None, words)
    if units and phase == Phase.BASELINE and {"before", "prior", "ago", "pre", "preop", "predose"} & set(tokens):
        return replace(visit, phase=Phase.UNNAMED, numbers=(-abs(numbers[0]),))
    if units and phase == Phase.AFTER and {"after", "later"} & set(tokens) and len(tokens) == 3:
        return replace(visit, phase=Phase.UNNAMED)
    return visit


def _place(visit: _Visit) -> tuple[float, tuple[float, ...]]:
    if visit.phase == Phase.UNNAMED and visit.numbers[0] < 0:
        return Phase.BASELINE - 0.5, visit.amount
    return visit.phase, visit.amount


def _surely_before(first: _Visit, second: _Visit) -> bool:
    """Whether two visits, in their likeliest order, can be in no other."""
    if first.phase == second.phase:
        if not first.numbers:
            return second.unit is not None and first.phase == Phase.AFTER
        if first.words != second.words or (first.unit is None) != (second.unit is None):
            return False
        if first.unit == second.unit:
            return first.numbers < second.numbers
        return second.amount[0] - first.amount[0] > _NEAR * abs(second.amount[0])
    if first.phase == Phase.UNNAMED:
        if first.numbers[0] < 0 or second.phase == Phase.END_OF_STUDY:
            return True
        # `Week 12` may come before or after the treatment's end, and `Follow-up week 4` may count from that end.
        return first.unit is not None and second.unit is not None and first.amount < second.amount
    if second.phase == Phase.UNNAMED:
        return second.numbers[0] > 0 or (second.numbers[0] == 0 and first.phase < Phase.BASELINE)
    return True


def _by_meaning(labels: list[str]) -> list[int] | None:
    # The hyphen of `Day-7` is a minus sign only beside a label such as `Day7`.
    if all(_HYPHEN.search(label) for label in labels if re.search("[0-9]", label)):
        labels = [_HYPHEN.sub(" ", label) for label in labels]
    visits = []
    for label in labels:
        if (visit := _read(label.replace(" - ", " -"))) is None:
            return None
        visits.append(visit)
    # Words that are not understood, such as `pain` in `pain_pre`, must be the same throughout.
    unknown = {tuple(word for word in visit.words if word not in _FILLER and word not in _DAYS) for visit in visits}
    if len(unknown) > 1 and unknown - {()} != {_sole_stem(visits)}:
        return None
    if any(len(words) > 1 for words in unknown) and not all(label[-1].isdecimal() for label in labels):
        return None
    # Beside hours, `30 m` is not months.
    if any(visit.unit and visit.unit < 1 for visit in visits) and any("m" in _TOKEN.findall(x) for x in labels):
        return None
    order = sorted(range(len(visits)), key=lambda place: _place(visits[place]))
    return order if all(_surely_before(visits[a], visits[b]) for a, b in pairwise(order)) else None


def _sole_stem(visits: list[_Visit]) -> tuple[str, ...] | None:
    """The `Woche` of `Baseline, Woche 2, Woche 6`: words that every numbered label has, and no other."""
    stems = {visit.words for visit in visits if visit.numbers}
    return stems.pop() if len(stems) == 1 and not any(visit.words for visit in visits if not visit.numbers) else None


def _by_leading_number(labels: list[str]) -> list[int] | None:
    numbers = [int(match[1] or match[2]) for label in labels if (match := _NUMBERED.fullmatch(label))]
    return sorted(range(len(labels)), key=numbers.__getitem__) if len(set(numbers)) == len(labels) else None


@lru_cache(maxsize=32)
def time_order(labels: tuple[str, ...]) -> tuple[int, ...] | None:
    """The places of distinct labels from the earliest to the latest, or None if the labels leave that open."""
    if len(labels) < 2:
        return tuple(range(len(labels)))
    if readings := date_readings([label.strip() for label in labels]):
        orders = {tuple(dates.argsort().tolist()) for dates in readings}
        return orders.pop() if len(orders) == 1 else None
    texts = [" ".join(label.casefold().replace("\u2212", "-").replace("\u2013", "-").split()) for label in labels]
    order = _by_meaning(texts) or _by_leading_number(texts)
    return None if order is None else tuple(order)
