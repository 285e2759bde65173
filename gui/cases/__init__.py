"""The worklist and the import dialog."""
