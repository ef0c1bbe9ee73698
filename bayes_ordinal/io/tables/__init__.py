"""A user's file becomes a DataFrame. Each step appends what it changed to a list of notes."""
