"""Segments scans with an exported model, without torch."""
