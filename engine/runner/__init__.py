"""Runs a study's jobs in worker processes."""
