"""Analysis files."""
