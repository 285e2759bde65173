"""Volumes, grids, readers, writers and resampling. RAS and LPS convert here only."""
