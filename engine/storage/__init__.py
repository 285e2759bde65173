"""Atomic writes, locks, journals and tables."""
