"""A Spec in words."""

from itertools import groupby

import numpy as np

from bayes_ordinal.errors import listing
from bayes_ordinal.spec.levels import as_factor
from bayes_ordinal.spec.spec import Spec

_DEFAULT_SCALES = {
    "thresholds": "at the mean of the predictors",
    "beta": "per sd of the centred column",
    "nominal": "on departures from a common coefficient, per sd of the column",
    "log_scale": "per sd of the centred column",
    "sd": "slopes per sd of their column",
    "cor": "with slopes centred",
}
# Column names that read as a noun in a sentence, unlike `id` or `SqrtWeek`.
_UNITS = "animal centre clinic cluster group hospital judge participant patient rater respondent school site subject"
_PLURALS = {name: f"{name}s" for name in _UNITS.split()} | {"child": "children", "person": "people"}
_TIMES = ("day", "month", "occasion", "period", "session", "time", "visit", "wave", "week", "year")


def group_count(count: float, name: str) -> str:
    """Such as "60 patients", or "437 groups (id)" where the column's name is no noun."""
    if count != 1 and name.casefold() in _PLURALS:
        return f"{int(count):,} {_PLURALS[name.casefold()]}"
    return f"{int(count):,} group{'s' * int(count != 1)} ({name})"


def every_visit(time: str) -> str:
    return f"every {time}" if time.casefold() in _TIMES else f"every value of {time}"


def level_order(spec: Spec) -> str:
    return " < ".join(map(str, spec.levels))


def references(spec: Spec) -> str:
    recoded = spec.encoder.fixed.recoded | spec.encoder.scale.recoded
    caveat = " (for contrasts only: its coefficients follow its coding instead)"
    found = [f"{name} = {level}{caveat if name in recoded else ''}" for name, level in spec.references.items()]
    return ", ".join(found) or "no factors"


def setting(spec: Spec) -> str:
    """What every table states: the level order, the link and the reference levels."""
    # "reference levels: none" would read as a level of many outcomes.
    factors = f"; reference levels: {references(spec)}" * bool(spec.references)
    return f"{spec.outcome}: {level_order(spec)}; {spec.link.name} link{factors}"


def equation(spec: Spec) -> str:
    design = spec.design
    parts = (
        ["theta_k", "x'beta"] + ["w'gamma_k"] * (design.nominal is not None) + ["offset"] * (design.offset is not None)
    )
    parts += [f"u[{g.name}]" if g.effects == ("Intercept",) else f"z'u[{g.name}]" for g in spec.groupings]
    inside = " - ".join(parts) if design.scale is None else f"({' - '.join(parts)}) / exp(s'zeta)"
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
        scale = "yours, on your scale" if by_user else "default" if intercepts else f"default, {_DEFAULT_SCALES[kind]}"
        if prior.family == "induced_dirichlet":
            scale += f"; {_shares(spec)}"
        lines.append(f"{', '.join(names)} ~ {prior} ({scale})")
    return lines


def facts(spec: Spec) -> dict[str, list[str]]:
    """All that a printed model says, as lines under a heading."""
    counts = ", ".join(f"{level}: {int(count):,}" for level, count in zip(spec.levels, spec.counts, strict=True))
    visits = (
        ""
        if spec.time is None
        else listing(map(str, as_factor(spec.source[spec.time]).categories), 12).replace("'", "")
    )
    options = spec.options
    groups = [
        f"{group_count(spec.group_copies(place).sum(), group.name)}, with normal effects: {', '.join(group.effects)}"
        for place, group in enumerate(spec.groupings)
    ]
    empty = [f"No row has the level {listing(empty_levels(spec))}."] if empty_levels(spec) else []
    found = {
        "Formula": [spec.formula, *(f"{key}: {options[key]}" for key in ("nominal", "scale") if options[key])],
        "Equation": [equation(spec), "A positive coefficient moves probability to higher levels."],
        "Levels": [level_order(spec), f"Counts: {counts}"],
        "Thresholds": [] if options["thresholds"] == "flexible" else [options["thresholds"]],
        "References": [references(spec)],
        "Groups": groups,
        "Time": ["none; time= names the visit column" if spec.time is None else f"{spec.time} ({visits})"],
        "Rows": [rows_used(spec)],
        "Priors": prior_lines(spec),
        "Notes": [*empty, *spec.notes],
    }
    return {heading: lines for heading, lines in found.items() if lines}
