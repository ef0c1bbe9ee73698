"""The keys of an analysis file, and what each may hold."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from bayes_ordinal.errors import InputError, unknown


class Kind(NamedTuple):
    wanted: str
    holds: Callable[[Any], bool]


def _list_of(kind: Kind, wanted: str) -> Kind:
    return Kind(wanted, lambda value: isinstance(value, list) and all(map(kind.holds, value)))


def _table_of(kind: Kind, wanted: str) -> Kind:
    return Kind(wanted, lambda value: isinstance(value, dict) and all(map(kind.holds, value.values())))


def _either(first: Kind, second: Kind) -> Kind:
    return Kind(f"{first.wanted}, or {second.wanted}", lambda value: first.holds(value) or second.holds(value))


TEXT = Kind("text in quotes", lambda value: isinstance(value, str))
WHOLE = Kind("a whole number without quotes", lambda value: type(value) is int)
NUMBER = Kind("a number without quotes", lambda value: type(value) in (int, float))
SWITCH = Kind("true or false", lambda value: isinstance(value, bool))
VALUE = Kind("a label in quotes or a number", lambda value: not isinstance(value, list | dict))
VALUES = _list_of(VALUE, 'a list such as ["none", "mild"] or [1, 2]')
NAMES = _list_of(TEXT, 'a list of columns such as ["visit"]')

# Each of these holds the keyword arguments of one function.
MODEL = {
    **dict.fromkeys(("levels", "schedule", "absorbing"), VALUES),
    **dict.fromkeys(("link", "subject", "time", "weights", "group_weights", "nominal", "scale", "thresholds"), TEXT),
    "reference": _table_of(VALUE, 'a table such as { treatment = "control" }'),
    "priors": _table_of(TEXT, 'a table such as { age = "normal(0, 0.1)" }, with quotes round a name that has a dot'),
}
ENGINES = {
    "nuts": {"seed": WHOLE, "draws": WHOLE, "chains": WHOLE, "method": TEXT, "target_accept": NUMBER},
    "wald": {},
    "gee": {"association": TEXT, "correction": TEXT},
}
READ = {"header": WHOLE, "missing": _either(VALUES, VALUE)} | dict.fromkeys(
    ("sheet", "decimal", "separator", "encoding"), TEXT
)
WIDE = {"columns": _either(NAMES, _table_of(VALUE, "a table such as { pain0 = 0, pain4 = 4 }"))} | dict.fromkeys(
    ("outcome", "time", "row_id"), TEXT
)
CONTRAST = {
    **dict.fromkeys(("variable", "target", "scale", "cut"), TEXT),
    "values": VALUES,
    "at": _table_of(_either(VALUE, VALUES), 'a table such as { visit = "week 4" }'),
    "by": _either(NAMES, TEXT),
    "cumulative": _either(SWITCH, Kind('"above"', lambda value: value == "above")),
    "u": NUMBER,
    "margin": NUMBER,
}
POWER = {
    "groups": _either(_list_of(WHOLE, "a list such as [60, 120]"), WHOLE),
    "trials": WHOLE,
    **dict.fromkeys(("term", "engine", "alternative", "unit"), TEXT),
    **dict.fromkeys(("alpha", "margin"), NUMBER),
    # Beside a contrast's arguments it has the labels of one row, which `power` checks.
    "contrast": Kind("a table", lambda value: isinstance(value, dict) and "newdata" not in value),
    "dropout": _either(
        NUMBER,
        Kind(
            "a table such as { rate = 0.05, odds = { pain = { severe = 4 } } }",
            lambda value: isinstance(value, dict) and {"rate"} <= value.keys() <= {"rate", "odds"},
        ),
    ),
}
_DESIGN = {
    "visits": VALUES,
    "arms": VALUES,
    "sequences": _list_of(_either(VALUES, TEXT), 'a list such as ["AB", "BA"]'),
}
_PROTOCOL = {
    "shares": _table_of(NUMBER, "a table such as { mild = 0.6, severe = 0.4 }"),
    **dict.fromkeys(("odds_ratio", "sd"), NUMBER),
    **dict.fromkeys(("target", "cut", "term", "group"), TEXT),
}


class Section(NamedTuple):
    """A table, or with `repeats` a list of tables."""

    keys: Mapping[str, "Kind | Section"]
    required: tuple[str, ...] = ()
    repeats: bool = False


ANALYSIS = Section(
    {
        **dict.fromkeys(("data", "formula", "title", "engine"), TEXT),
        **MODEL,
        **ENGINES["nuts"],
        **ENGINES["gee"],
        "read": Section(READ),
        "wide": Section(WIDE, ("columns",)),
        "contrasts": Section(CONTRAST, ("variable",), repeats=True),
        "power": Section(
            {
                **POWER,
                "design": Section(_DESIGN),
                "protocol": Section(_PROTOCOL, ("shares", "odds_ratio")),
                "parameters": _table_of(NUMBER, 'a table with lines such as "treatment[treatment]" = -0.7'),
                "fit": TEXT,
            }
        ),
    },
    ("formula",),
)


def _misplaced(key: str, where: str) -> str:
    """Where a key belongs. In TOML, a line belongs to the last heading above it."""
    if where and key in ANALYSIS.keys:
        return f" {key!r} is a key of the whole file: move its line above the first [heading]."
    sections = {name: kind for name, kind in ANALYSIS.keys.items() if isinstance(kind, Section)}
    homes = [name for name, kind in sections.items() if key in kind.keys and f"{key}s" not in sections]
    return f" {key!r} belongs under [{homes[0]}]." if homes else ""


def check_keys(table: dict[str, Any], section: Section = ANALYSIS, where: str = "") -> None:
    """Refuse an unknown key, a missing one, and a value of the wrong kind."""
    inside = f" under [{where}]" if where else ""
    for key, value in table.items():
        if key not in section.keys:
            hint = _misplaced(key, where)
            raise (
                InputError(f"There is no key {key!r}{inside}.{hint}")
                if hint
                else unknown(f"key{inside}", key, section.keys)
            )
        kind = section.keys[key]
        if isinstance(kind, Section):
            tables = value if kind.repeats and isinstance(value, list) else [value]
            if not all(isinstance(item, dict) for item in tables):
                heading = f"[[{key}]]" if kind.repeats else f"[{key}]"
                raise InputError(f"Write {heading} as a heading, with keys such as {next(iter(kind.keys))} below it.")
            for item in tables:
                check_keys(item, kind, f"{where}.{key}".lstrip("."))
        elif not kind.holds(value):
            strays = [name for name in value if name in ANALYSIS.keys] if isinstance(value, dict) else []
            hint = _misplaced(strays[0], key) if strays else ""
            raise InputError(f"{key!r}{inside} takes {kind.wanted}, not {value!r}.{hint}")
    for key in section.required:
        if key not in table:
            raise InputError(f"The key {key!r} is missing{inside}. Add a line for it.")
