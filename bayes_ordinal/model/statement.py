"""A Spec in words."""

from itertools import groupby

import numpy as np

from bayes_ordinal.errors import listing
from bayes_ordinal.model.priors.standardise import prior_rules
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.terms.kinds import TERMS

# Column names that read as a noun in a sentence, unlike `id` or `SqrtWeek`.
_UNITS = (
    "animal center centre clinic cluster group hospital item judge participant patient pupil rater respondent school "
    "sentence site student subject word"
)
_PLURALS = {name: f"{name}s" for name in _UNITS.split()} | {"child": "children", "class": "classes", "person": "people"}
_TIMES = ("day", "item", "month", "occasion", "period", "session", "time", "visit", "wave", "week", "year")
_SCHEDULES = {
    "given": "as planned",
    "shared": "taken as the planned visits; schedule= names others",
    "windows": "the visits' medians, taken as planned; schedule= names others",
    "irregular": "irregular, so reported at these medians; schedule= names others",
    "staggered": "different for each subject, so reported at these quantiles; schedule= names others",
}


def quoted(column: str) -> str:
    """A column's name as a formula writes it."""
    return column if column.isidentifier() else f"`{column}`"


def plural(name: str) -> str:
    """Such as "patients", or "groups (id)" where the column's name is no noun."""
    return _PLURALS.get(name.rpartition(":")[2].casefold(), f"groups ({name})")


def group_count(count: float, name: str) -> str:
    return f"1 group ({name})" if count == 1 else f"{int(count):,} {plural(name)}"


def every_visit(time: str) -> str:
    return f"every {time}" if time.casefold() in _TIMES else f"every value of {time}"


def visit_list(spec: Spec) -> str:
    visits = [f"{visit:.4g}" if isinstance(visit, float) else str(visit) for visit in spec.study.visits]
    return ", ".join(visits if len(visits) <= 12 else [*visits[:3], "...", visits[-1]])


def _subject_lines(spec: Spec) -> list[str]:
    subjects = spec.study.subjects
    if subjects is None:
        return ["none; subject= names those who are followed"]
    if subjects.are_clusters:
        return [f"none, as each {subjects.name} holds different people; subject= names those who are followed"]
    return [subjects.name if spec.options["subject"] else f"{subjects.name} (by default; subject= names another)"]


def _time_lines(spec: Spec) -> list[str]:
    study = spec.study
    if study.time is None or study.schedule is None:
        if study.rivals:
            return [f"not known; if it is {listing(study.rivals)}, say so with time="]
        apart = (
            f", as {study.occasion} tells a subject's ratings apart but is not plainly a time" if study.occasion else ""
        )
        return [f"none{apart}; time= names the time column"]
    visits = _SCHEDULES[study.schedule.kind] if study.schedule.ordered else "in no known order; schedule= gives it"
    source = [] if spec.options["time"] else ["by default; time= names another column"]
    return [f"{study.time} ({visit_list(spec)}), {visits}", *source]


def _history_lines(spec: Spec) -> list[str]:
    study = spec.study
    lines = [f"{name} holds an earlier rating" for name in study.lagged]
    if study.absorbing:
        source = "declared" if spec.options["absorbing"] else "found in the data; absorbing=[] denies it"
        lines.append(f"no subject leaves {listing(study.absorbing)} ({source})")
    return lines


def level_order(spec: Spec) -> str:
    return " < ".join(map(str, spec.levels))


def references(spec: Spec) -> str:
    recoded = {name for columns in spec.encoder.columns.values() for name in columns.recoded}
    caveat = " (for contrasts only: its coefficients follow its coding instead)"
    found = [f"{name} = {level}{caveat if name in recoded else ''}" for name, level in spec.references.items()]
    return ", ".join(found) or "no factors"


def setting(spec: Spec) -> str:
    """What every table states: the level order, the link and the reference levels."""
    # "reference levels: none" would read as a level of many outcomes.
    factors = f"; reference levels: {references(spec)}" if spec.references else ""
    return f"{spec.outcome}: {level_order(spec)}; {spec.link.name} link{factors}"


def equation(spec: Spec) -> str:
    terms = spec.encoder.terms
    inside = " - ".join(symbol for term in terms for symbol in term.symbols(spec.encoder))
    if divisors := [divisor for term in terms for divisor in term.divisors()]:
        inside = " / ".join([f"({inside})", *divisors])
    return f"{spec.link.name} P({spec.outcome} <= k{' | u' if spec.groupings else ''}) = {inside}"


def rows_used(spec: Spec) -> str:
    text = f"{len(spec.y):,} used"
    if (total := int(spec.frequency.sum())) != len(spec.y):
        text += f", standing for {total:,} ratings"
    if spec.left_out:
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in spec.left_out.items())
        text += f"; {sum(spec.left_out.values()):,} left out ({reasons})"
    return text


def empty_levels(spec: Spec) -> list:
    return [level for level, count in zip(spec.levels, spec.counts, strict=True) if count == 0]


def _shares(spec: Spec) -> str:
    """An induced Dirichlet prior, in the numbers that it has on this scale."""
    block, concentration = spec.scaling.blocks[0], spec.scaling.concentration
    base = f"student_t({block.df[0]:g}, {block.location[0]:g}, {block.scale[0]:g})"
    if concentration.min() == 1:
        return f"here, sorted draws of {base}"
    text = f"here, they cut {base} into Dirichlet({concentration.min():.2g}) shares"
    return text if np.ptp(concentration) == 0 else f"{text}, with {concentration[0]:g} at each end"


def prior_lines(spec: Spec) -> list[str]:
    lines = []
    for (kind, prior, by_user), same in groupby(spec.priors, lambda item: (item.kind, item.prior, item.by_user)):
        names = [item.name for item in same]
        intercepts = all(name.startswith("sd(Intercept |") for name in names)
        if by_user:
            scale = "yours, on your scale"
        elif intercepts:
            scale = "default"
        else:
            scale = f"default, {prior_rules(spec.encoder)[kind].default_scale}"
        if prior.family == "induced_dirichlet":
            scale += f"; {_shares(spec)}"
        lines.append(f"{', '.join(names)} ~ {prior} ({scale})")
    return lines


def facts(spec: Spec) -> dict[str, list[str]]:
    """All that a printed model says, as lines under a heading."""
    counts = ", ".join(f"{level}: {int(count):,}" for level, count in zip(spec.levels, spec.counts, strict=True))
    options = spec.options
    arguments = [term.argument for term in TERMS.values() if term.argument and options[term.argument]]
    groups = [
        f"{group_count(spec.group_copies(place).sum(), group.name)}, with normal effects: {', '.join(group.effects)}"
        for place, group in enumerate(spec.groupings)
    ]
    empty = [f"No row has the level {listing(empty_levels(spec))}."] if empty_levels(spec) else []
    found = {
        "Formula": [spec.formula, *(f"{key}: {options[key]}" for key in arguments)],
        "Equation": [equation(spec), "A positive coefficient moves probability to higher levels."],
        "Levels": [level_order(spec), f"Counts: {counts}"],
        "Thresholds": [] if options["thresholds"] == "flexible" else [options["thresholds"]],
        "References": [references(spec)],
        "Groups": groups,
        "Subject": _subject_lines(spec),
        "Time": _time_lines(spec),
        "History": _history_lines(spec),
        "Rows": [rows_used(spec)],
        "Priors": prior_lines(spec),
        "Notes": [*empty, *spec.notes],
    }
    return {heading: lines for heading, lines in found.items() if lines}
