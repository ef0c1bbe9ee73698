"""The compiled log-density that NUTS and Wald share, its coordinates and its mode."""
