"""Results in words and on the page."""
