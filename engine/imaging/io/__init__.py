"""Readers and writers of scans and masks. `formats` lists them."""
