"""Priors: records from a closed list, which are also text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from bayes_ordinal.errors import InputError, listing, unknown
from bayes_ordinal.model.priors.induced_dirichlet import DF

_ARGUMENTS = {
    "normal": ("mean", "sd"),
    "student_t": ("df", "mean", "scale"),
    "cauchy": ("location", "scale"),
    "induced_dirichlet": ("total", "location", "scale"),
    "half_normal": ("sd",),
    "half_student_t": ("df", "scale"),
    "half_cauchy": ("scale",),
    "exponential": ("rate",),
    "lkj": ("eta",),
}
_SPELLINGS = {family.replace("_", ""): family for family in _ARGUMENTS} | {"t": "student_t", "halft": "half_student_t"}
REAL_FAMILIES = ("normal", "student_t", "cauchy")
# Families that are built on a Student-t: its family, and its degrees of freedom.
_ON_STUDENT_T = {
    "cauchy": ("student_t", 1.0),
    "half_cauchy": ("half_student_t", 1.0),
    "induced_dirichlet": ("student_t", DF),
}
# Past this, or below its inverse, squares and products of a prior's numbers overflow.
_LARGEST = 1e30


def _usage(family: str) -> str:
    return f"{family}({', '.join(_ARGUMENTS[family])})"


@dataclass(frozen=True)
class Prior:
    """A family and its numbers. `priors=` takes one of these, or its text.

    >>> str(bo.Prior("normal", (0, 0.1)))
    'normal(0, 0.1)'
    >>> bo.Prior.parse("half_student_t(3, 2.5)")
    Prior(family='half_student_t', arguments=(3.0, 2.5))
    """

    family: str
    arguments: tuple[float, ...]

    def __post_init__(self) -> None:
        if not isinstance(self.family, str) or self.family not in _ARGUMENTS:
            raise unknown("prior family", self.family, _ARGUMENTS)
        names = _ARGUMENTS[self.family]
        if not isinstance(self.arguments, tuple | list) or not all(isinstance(x, Real) for x in self.arguments):
            raise InputError(f"A prior takes a tuple of numbers, not {self.arguments!r}. Write {_usage(self.family)}.")
        if len(self.arguments) != len(names):
            raise InputError(f"The prior {self} has the wrong count of numbers. Write {_usage(self.family)}.")
        for name, value in zip(names, self.arguments, strict=True):
            signed = name in ("mean", "location")
            if not (least := -_LARGEST if signed else 1 / _LARGEST) <= value <= _LARGEST:
                rule = "finite" if signed else "finite and above 0"
                raise InputError(f"In the prior {self}, {name} must be {rule}: from {least:g} to {_LARGEST:g}.")

    def __str__(self) -> str:
        return f"{self.family}({', '.join(repr(float(value)).removesuffix('.0') for value in self.arguments)})"

    @classmethod
    def parse(cls, text: "str | Prior") -> "Prior":
        if isinstance(text, Prior):
            return text
        try:
            name, inside = re.findall(r"^([\w\s-]+)\((.*)\)\s*$", text)[0]
            arguments = tuple(map(float, inside.split(",")))
        except (IndexError, TypeError, ValueError):
            forms = ", ".join(map(_usage, _ARGUMENTS))
            raise InputError(
                f"Cannot read the prior {text!r}. Write one of these as text, with numbers: {forms}."
            ) from None
        family = _SPELLINGS.get(re.sub(r"[\s_-]", "", name.lower()), name.strip())
        # A half form may also be written with its location of 0, as in half_normal(0, 1).
        half = family in _ARGUMENTS and family.startswith("half")
        if half and len(arguments) == len(_ARGUMENTS[family]) + 1 and arguments[-2] == 0:
            arguments = arguments[:-2] + arguments[-1:]
        return cls(family, arguments)

    @property
    def base(self) -> str:
        """The family that `numbers` belong to."""
        return _ON_STUDENT_T[self.family][0] if self.family in _ON_STUDENT_T else self.family

    @property
    def numbers(self) -> tuple[float, float, float]:
        """Degrees of freedom, location and scale. A normal is a Student-t whose df makes no difference."""
        given = dict(zip(_ARGUMENTS[self.family], self.arguments, strict=True))
        scale = 1 / given["rate"] if "rate" in given else self.arguments[-1]
        df = _ON_STUDENT_T[self.family][1] if self.family in _ON_STUDENT_T else given.get("df", 1e8)
        return df, given.get("mean", given.get("location", 0.0)), scale


class PriorRule(NamedTuple):
    """For one kind of parameter: its default prior, the scale of that in words, and the families that suit it."""

    default: Prior
    default_scale: str
    families: tuple[str, ...] = REAL_FAMILIES


class Wanted(NamedTuple):
    """A thing that needs a prior, and the keys of `priors=` that reach it, with its own name first."""

    kind: str
    keys: list[str]


@dataclass(frozen=True)
class Assigned:
    """The prior of one thing. The user's is on the user's scale; a default is on the standardised design."""

    kind: str
    name: str
    prior: Prior
    by_user: bool


def assign(given: Mapping[str, "str | Prior"], wanted: list[Wanted], rules: Mapping[str, PriorRule]) -> list[Assigned]:
    """A prior for each thing wanted. The kind itself is the last key, so the most specific one wins."""
    known = list(dict.fromkeys(key for kind, keys in wanted for key in (*keys, kind)))
    for name in given:
        if name not in known:
            raise unknown("parameter or term for the prior", name, known)
    assigned = []
    for kind, keys in wanted:
        key = next((key for key in (*keys, kind) if key in given), None)
        prior = rules[kind].default if key is None else Prior.parse(given[key])
        families = rules[kind].families
        if prior.family not in families:
            raise InputError(f"The prior {prior} does not suit {key!r}. Use {listing(map(_usage, families))}.")
        assigned.append(Assigned(kind, keys[0], prior, key is not None))
    return assigned
