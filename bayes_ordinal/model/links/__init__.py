"""The links. Each is the distribution F of the latent error, and is one entry in `entries.py`."""

from bayes_ordinal.model.links.entries import LINKS as LINKS
from bayes_ordinal.model.links.entries import link_named as link_named
from bayes_ordinal.model.links.link import Link as Link
