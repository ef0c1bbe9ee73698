"""Checks that need no fit."""
