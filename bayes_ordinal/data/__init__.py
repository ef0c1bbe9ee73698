"""The user's table: levels, labels, the rows that are fitted, and the study's shape."""
