"""The families, which turn a row's cuts into the distribution of its rating. Each is one file, listed in `FAMILIES`."""

from bayes_ordinal.model.families.cumulative import Cumulative as Cumulative
from bayes_ordinal.model.families.family import Family as Family

FAMILIES: dict[str, type[Family]] = {family.name: family for family in (Cumulative,)}
