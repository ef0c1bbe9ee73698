"""A formula and its options become a Spec: terms, family, link, priors and the layout of the parameters."""
