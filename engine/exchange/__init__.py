"""Cohorts in and out."""
