"""The same ratings in Bambi."""
