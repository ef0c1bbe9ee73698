"""Whether to trust a fit: one module a check, predictive checks and cross-validation."""
