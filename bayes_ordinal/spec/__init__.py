"""Formula, levels, design matrices, priors and parameter layout: a DataFrame becomes a Spec."""
