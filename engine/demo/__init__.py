"""Phantom cohorts and the demonstration study."""
