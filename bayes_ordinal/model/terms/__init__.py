"""One file for each kind of term. `term` says what a kind can define, and `kinds` lists them."""
