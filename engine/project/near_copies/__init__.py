"""Finds scans that are altered copies of each other: rounded, rescaled, cropped, resampled or flipped."""
