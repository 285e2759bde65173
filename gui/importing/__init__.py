"""Importing a cohort, and checking it."""
