"""Power and assurance."""
