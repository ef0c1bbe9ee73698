"""What becomes of the group effects: held at a value, averaged over, or each group's own."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_ordinal.data.levels import rows_of
from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.estimands.averaging.curves import finite
from bayes_ordinal.model.design import Design, group_ids
from bayes_ordinal.model.layout import Parameters
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.results.fit import MOST_STORED
from bayes_ordinal.results.guards import require_result
from bayes_ordinal.results.result import Effects, Result

TARGETS = ("population", "conditional", "group")
_CHUNK = 2**20


@dataclass(frozen=True)
class Target:
    """`u` has the stated effects of each grouping, which are 0 unless the target is conditional."""

    name: str
    u: tuple[np.ndarray, ...]

    def shift(self, design: Design) -> np.ndarray:
        """z'u by row."""
        return sum((z @ u for z, u in zip(design.z, self.u, strict=True)), np.zeros(len(design.x)))

    def id_columns(self, spec: Spec) -> list[str]:
        """The group columns that rows need."""
        return id_columns(spec) if self.name == "group" else []


def id_columns(spec: Spec) -> list[str]:
    return list(dict.fromkeys(name for group in spec.groupings for name in group.columns))


def require_group_effects(result: Result, what: str) -> None:
    if result.is_marginal:
        raise InputError(
            f"GEE models population-averaged probabilities only: it has no group effects, and so no {what}. "
            "Use target='population', or a mixed model: model.fit() or bo.wald(model)."
        )
    if not result.spec.groupings:
        raise InputError(f"The formula has no group term, so there is no {what}. Add one, such as (1 | patient).")


def _stated(spec: Spec, u: Any) -> tuple[np.ndarray, ...]:
    stated = {group.name: np.zeros(len(group.effects)) for group in spec.groupings}
    if isinstance(u, Mapping):
        for name, value in u.items():
            if name not in stated:
                raise unknown("group term for", name, stated)
            if (values := np.atleast_1d(finite(value, "u="))).shape != stated[name].shape:
                (effects,) = (group.effects for group in spec.groupings if group.name == name)
                raise InputError(f"u= needs one number for each effect of {name!r}: {listing(effects)}.")
            stated[name] = values
    elif (value := finite(u, "u=")).ndim:
        raise InputError("u= takes one number, or a dict such as {'patient': [1.0, 0.2]} with each effect of a group.")
    elif value:
        group = next((group for group in spec.groupings if "Intercept" in group.effects), None)
        if group is None:
            raise InputError("u= sets a group's intercept, but the formula has none. Leave it out, or give a dict.")
        stated[group.name][group.effects.index("Intercept")] = value
    return tuple(stated.values())


def choose_target(result: Any, function: str, name: Any, u: Any) -> Target:
    """Check a function's first argument, its target= and its u=."""
    require_result(result, function)
    if name is None:
        raise InputError(
            f"{function} needs target=, because the answers differ. target='population' averages over the group "
            "effects: the share of everyone. target='conditional' is for a group whose effect is u (0 by "
            "default), which is not a population average. target='group' uses each fitted group's own effect."
        )
    if not isinstance(name, str) or name not in TARGETS:
        raise unknown("target", name, TARGETS)
    if name == "group" or (name == "conditional" and result.is_marginal):
        require_group_effects(result, f"{name} target")
    stated = _stated(result.spec, u)
    if name != "conditional" and any(values.any() for values in stated):
        raise InputError(f"u= belongs to target='conditional'. Leave it out for target={name!r}.")
    return Target(name, stated)


def target_words(result: Result, target: Target) -> str:
    groupings = result.spec.groupings
    names = " and ".join(group.name for group in groupings)
    if result.is_marginal:
        return "population-averaged, as GEE models them directly"
    if not groupings:
        return "population-averaged" if target.name == "population" else "conditional on the predictors"
    if target.name == "population":
        return f"population-averaged over {names} effects"
    if target.name == "group":
        return f"conditional on the fitted groups' own {names} effects"
    if sum(map(len, target.u)) > 1 and not any(values.any() for values in target.u):
        return f"conditional on {names} effects u = 0, not population-averaged"
    stated = [
        f"{group.name} {'effect' if effect == 'Intercept' else f'slope of {effect}'} u = {value:g}"
        for group, values in zip(groupings, target.u, strict=True)
        for effect, value in zip(group.effects, values, strict=True)
    ]
    return f"conditional on {' and '.join(stated)}, not population-averaged"


def fitted_codes(spec: Spec, frame: pd.DataFrame) -> list[np.ndarray]:
    """By grouping, each row's place among the fitted groups. Any other group is refused."""
    codes = [group.codes(frame) for group in spec.groupings]
    for group, code in zip(spec.groupings, codes, strict=True):
        if (unseen := code < 0).any():
            raise InputError(
                f"The fit has no {group.name!r} named {listing(group_ids(frame, group.columns)[unseen].unique(), 5)} "
                f"({rows_of(frame.iloc[:, 0], unseen)}), so no effect of its own. Use target='population' for new ones."
            )
    return codes


def own_effects(result: Result) -> tuple[Parameters, Effects]:
    """All of `with_effects`, joined. Effects too many for a Fit to store go to a temporary file."""
    stored = tuple(u for u in result.stored_effects() if u is not None)
    if len(stored) == len(result.spec.groupings):
        return result.parameters, stored
    shapes = [(len(group.labels), len(group.effects)) for group in result.spec.groupings]
    sizes, sets = [groups * effects for groups, effects in shapes], []
    with tempfile.SpooledTemporaryFile(8 * MOST_STORED) as file:
        for parameters, effects in result.with_effects():
            sets.append(result.spec.layout.flatten(parameters))
            file.write(np.hstack([u.reshape(len(u), -1) for u in effects]).tobytes())
        size, _ = file.tell(), file.seek(0)
        flat = np.memmap(file, float, "r") if size > 8 * MOST_STORED else np.frombuffer(file.read())
    parts = np.split(flat.reshape(-1, sum(sizes)), np.cumsum(sizes)[:-1], axis=1)
    joined = tuple(part.reshape(-1, *shape) for part, shape in zip(parts, shapes, strict=True))
    return result.spec.layout.unflatten(np.concatenate(sets)), joined


def refuse_crossing(result: Result, design: Design) -> None:
    """Per-cut effects keep the thresholds in order over the fitted data, but not beyond."""
    if design.nominal is None or not result.spec.family.ordered_thresholds:
        return
    sets = result.plausible
    gaps, slopes = np.diff(sets.thresholds), np.diff(sets.nominal).mT
    # What holds at the worst corner of the box around the rows holds for them all.
    corner = np.maximum(slopes * design.nominal.min(axis=0), slopes * design.nominal.max(axis=0)).sum(axis=-1)
    if not (doubtful := gaps < corner).any():
        return
    gaps, slopes, cuts = gaps[doubtful], slopes[doubtful], doubtful.nonzero()[1]
    rows, size = np.unique(design.nominal, axis=0), max(1, _CHUNK // len(gaps))
    for start in range(0, len(rows), size):
        if (crossed := rows[start : start + size] @ slopes.T > gaps + 1e-9).any():
            row, place = np.argwhere(crossed)[0]
            cut, layout = cuts[place], result.spec.layout
            terms = zip(layout.variables["nominal"].coords["nominal_term"], rows[start + row], strict=True)
            raise InputError(
                f"At {', '.join(f'{name} = {value:g}' for name, value in terms)} the nominal effects make the "
                f"thresholds {layout.cuts[cut]} and {layout.cuts[cut + 1]} cross, so a probability would be negative. "
                "Stay within the range of the fitted data, or take the term out of nominal=."
            )
