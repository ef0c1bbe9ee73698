"""Labels and codes that stand for no answer, and so are no rating."""

import re
import unicodedata
from collections.abc import Sequence
from statistics import median_low

import numpy as np

# Matched against each part of a label, without case, accents or punctuation.
_NO_ANSWER = re.compile(
    r"((system|user|data|value) )?missing( (data|value|answer|response)s?)?|sysmis|blank|unknown|unk|unanswered"
    r"|(answer )?refus(e|ed|al|es)( to \w+)?|(i |respondent )?(dont|do not|doesnt|does not|didnt|did not) "
    r"(know|remember|recall|answer|respond|apply|understand|(want|wish) to)( .*)?"
    r"|dk|dkna|dnk|idk|na|nr|rf|ref|iap|nap|niu|no (answer|response|reply|data|information|comment|basis)( .*)?"
    r"|non ?response|not (applicable|answered|asked|stated|ascertained|assessed|evaluable|evaluated|done|known"
    r"|recorded|reported|available|given|rated|specified|collected|in universe)( .*)?"
    r"|(i |id |i would |would )?(prefer(red|s)?|rather|choose) not( .*)?|declined?( to \w+)?|inap(p|plicable)?"
    r"|(\w+ )?skip(ped)?( on web)?|invalid( .*)?|multiple (answers|responses)|lost to follow ?up"
    r"|(i )?(cant|cannot|can not|couldnt|could not|unable to) (say|choose|decide|tell|judge|rate|assess|answer"
    r"|remember|recall|be \w+)( .*)?"
    r"|(ich )?weiss (es )?nicht|keine? (angabe|antwort)|ka|(antwort )?verweigert|(je )?ne sai[st] pas|nsp|sans reponse"
    r"|no (lo )?(sabe|se|contesta|responde)|ns|nc|nao (sabe|sei|respondeu)|non (so|sa|risponde)|weet (het )?niet"
    r"|geen antwoord|ve[dt] (ikke|ej|inte)|nie wiem|odmowa( odpowiedzi)?|nevim?|en osaa sanoa"
    r"|не знаю|затрудняюсь( ответить)?|нет ответа"
)
# In the middle of a scale these are its neutral point.
_UNDECIDED = re.compile(
    r"(i )?(have )?no (opinion|idea|view|experience)( .*)?|(im |i am )?not (sure|certain)|unsure|uncertain|undecided"
    r"|(it )?depends|(hard|difficult) to say|other|none of (these|the above)|not relevant"
    r"|(have ?nt|have not|never) (heard|used|tried|thought)( .*)?|keine meinung|sans opinion|geen mening"
    r"|trudno powiedziec"
)
# Where another label shares the word, it is the scale's own: `No response` beside `Partial response`.
_OWN_WORDS = {word: word for word in ("know", "sure", "certain", "appl", "respon", "relevant", "heard", "used", "miss")}
_OWN_WORDS |= {"remember": "remember", "understand": "understand", "decline": "improv", "skip": "skip"}
_DIVIDERS = re.compile(r"[/,;:|()\[\]=]| or | [-\u2013] ")
_USUAL_CODES = frozenset({7, 8, 9, 66, 77, 88, 97, 98, 99})


def _parts(label: str) -> list[str]:
    text = re.sub(r"\b([nd])/([ak])\b", r"\1\2", unicodedata.normalize("NFKD", label.casefold()))
    text = re.sub(r"[\u0300-\u036f'\u2018\u2019`.]", "", text)
    parts = (" ".join(re.findall(r"[^\W\d_]+", part)) for part in _DIVIDERS.split(text))
    return [part for part in parts if part and part not in ("vol", "volunteered", "spontaneous", "do not read")]


def says_no_answer(label: str) -> bool:
    """Whether the label can mean nothing else, wherever it stands."""
    parts = _parts(label)
    return bool(parts) and all(_NO_ANSWER.fullmatch(part) for part in parts)


def non_answers(levels: Sequence) -> list:
    """The levels of a scale, given in order, whose labels may mean that no rating was given."""
    parts = {place: _parts(level) for place, level in enumerate(levels) if isinstance(level, str)}
    suspects = {
        place
        for place, found in parts.items()
        if any(_NO_ANSWER.fullmatch(part) or _UNDECIDED.fullmatch(part) for part in found)
    }
    # Trials write NE for not evaluable. On a short scale it may be another language's "no".
    suspects |= {place for place in parts if levels[place] == "NE" and len(levels) > 3}
    if not suspects:
        return []
    others = " ".join(part for place, found in parts.items() if place not in suspects for part in found)
    own = [word for word, partner in _OWN_WORDS.items() if re.search(rf"\b{partner}", others)]
    ratings = [place for place in range(len(levels)) if place not in suspects]
    # A scale's own words stand next to its other labels, at its low end or among them.
    suspects -= {
        place
        for place in suspects
        if ratings and place < ratings[-1] and all(any(word in part for word in own) for part in parts[place])
    }
    return [
        levels[place]
        for place in sorted(suspects)
        if not (ratings and ratings[0] < place < ratings[-1]) or says_no_answer(levels[place])
    ]


def stray_codes(codes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Which of the increasing codes stand apart from the run of the others, as 9, 99 or -9 do for no answer."""
    places = np.arange(len(codes))
    if len(codes) < 3:
        return places < 0
    steps = np.diff(codes)
    gaps = steps / median_low(steps)
    for place in np.argsort(-gaps):
        if gaps[place] < 2:
            break
        low = places <= place
        at_an_end = place in (0, len(gaps) - 1)
        low_is_main = place > 0 if at_an_end else counts[low].sum() >= counts[~low].sum()
        span = gaps[:place].sum() if low_is_main else gaps[place + 1 :].sum()
        if low_is_main:
            usual = (steps[:place] == 1).all() and _USUAL_CODES.issuperset(codes[~low].tolist())
        else:
            # Negative codes that do not mirror the positive ones.
            usual = codes[place] < 0 <= codes[place + 1] and (place == 0 or -codes[0] != codes[-1])
        if usual or gaps[place] >= max(4, span / 2):
            return ~low if low_is_main else low
    return places < 0
