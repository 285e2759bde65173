"""Masks that look unfinished: they skip slices, or lack a structure that the scan shows."""
