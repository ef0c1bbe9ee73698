"""The priors, and the standardised scale on which the default ones sit."""
