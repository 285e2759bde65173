"""Bringing a cohort in, and checking it."""
