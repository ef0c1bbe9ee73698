"""The priors sit on a standardised design. This is the record of the way from there to the user's scale."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bayes_ordinal.model.design import Array


class Block(NamedTuple):
    """A vector of standardised values, with the family and the numbers of their prior."""

    name: str
    family: str
    df: Array
    location: Array
    scale: Array


class Scaling(NamedTuple):
    """Anchors are the free thresholds: all of them, unless they are equidistant or symmetric."""

    blocks: tuple[Block, ...]
    terms: dict[str, Any]  # by kind, for each of the model's terms: its own array, tuple of arrays, or None
    concentration: Array = None  # around and between the anchors, of the induced Dirichlet prior. Sorted draws have 1
    steps: Array = None  # anchor x gap: how the gaps lead from a middle anchor to each of the others
    structure: Array = None  # cut x anchor, or None where they are the same

    def with_term(self, kind: str, record: Any, blocks: Sequence[Block]) -> "Scaling":
        return self._replace(blocks=(*self.blocks, *blocks), terms=self.terms | {kind: record})

    @property
    def basis(self) -> Array:
        """Column x standardised coefficient."""
        return self.terms["beta"].basis

    @property
    def shift(self) -> Array:
        """By standardised coefficient, how far the centring moves the thresholds."""
        return self.terms["beta"].shift

    @property
    def origin(self) -> Array:
        """The mean offset, or None."""
        return self.terms.get("offset")

    @property
    def nominal(self) -> Any:
        """A `NominalScaling`, or None."""
        return self.terms.get("nominal")

    @property
    def spreads(self) -> tuple[Any, ...]:
        """A `GroupScaling` for each grouping."""
        return self.terms["groups"]


def sd_block(grouping: int, effect: int) -> str:
    return f"standard_sd_{grouping}_{effect}"


def cor_block(grouping: int) -> str:
    return f"standard_cor_{grouping}"
