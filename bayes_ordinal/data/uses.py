"""How a formula reads the columns of a table."""

from typing import NamedTuple


class Uses(NamedTuple):
    """The columns that terms read: under their own name, as `factor(column)`, and inside other expressions."""

    bare: tuple[str, ...] = ()
    as_factor: tuple[str, ...] = ()
    computed: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.bare + self.as_factor + self.computed))
