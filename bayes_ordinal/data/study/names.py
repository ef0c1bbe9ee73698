"""What a column's name and labels say of its part in a study."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")


def _set(words: str) -> frozenset[str]:
    return frozenset(form for word in words.split() for form in (word, f"{word}s"))


_TIME = _set(
    "time timepoint visit day week wk month year wave period session occasion cycle followup fu date t "
    "tp yr avisit avisitn visitnum visitdy ady studyday areltm zeit zeitpunkt messzeitpunkt tag tage woche wochen "
    "monat jahr visite semaine jour mois temps visita semana dia día tiempo tempo settimana giorno dag maand"
)
# These also name durations and conditions, such as hours of sleep.
_PERHAPS_TIME = _set("hour hr minute min phase round stage epoch assessment measurement quarter semester prepost post")
_MODIFIERS = _set("sqrt log ln c z n no nr num number f factor id study actual planned point of up follow centred")
_TIME_LABELS = _set("baseline pre post pretest posttest before after screening followup follow")
_NOT_TIME = _set("item question q condition cond dose treatment trt arm rater judge stimulus task trial")
_PEOPLE = _set(
    "patient person people subject subj pt pat participant respondent child pupil student animal id pid usubjid"
)
_CLUSTERS = _set(
    "site centre center cluster clinic hospital practice ward school class classroom district region country state "
    "county village community household family team siteid surgeon therapist gp physician doctor teacher provider "
    "zentrum klinik schule"
)


def words_of(name: object) -> list[str]:
    """`SqrtWeek` and `sqrt_week` both give sqrt and week."""
    return [word.casefold() for word in _WORD.findall(str(name))]


def names_time(name: str) -> bool:
    """Whether the name says time and nothing else."""
    words = set(words_of(name))
    return bool(words & _TIME or {"follow", "up"} <= words) and words <= _TIME | _MODIFIERS


def hints_at_time(name: str) -> bool:
    return not (_TIME | _PERHAPS_TIME).isdisjoint(words_of(name))


def labels_time(labels: Iterable[object]) -> bool:
    """Whether most labels are like `baseline` or `week 2`."""
    known = _TIME | _TIME_LABELS | {"hour", "hours", "v"}
    found = [not known.isdisjoint(words_of(label)) for label in labels]
    return 2 * sum(found) > len(found)


def denies_time(name: str) -> bool:
    return not _NOT_TIME.isdisjoint(words_of(name))


def names_people(name: str) -> bool:
    words = set(words_of(name))
    return bool(words & _PEOPLE) and words <= _PEOPLE | _MODIFIERS


def names_clusters(name: str) -> bool:
    words = set(words_of(name))
    return bool(words & _CLUSTERS) and words <= _CLUSTERS | _MODIFIERS
