"""Simulated trials, power and calibration."""
