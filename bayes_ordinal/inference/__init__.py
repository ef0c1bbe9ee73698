"""The engines, which take a Spec and give a Result: NUTS, Wald and GEE."""
