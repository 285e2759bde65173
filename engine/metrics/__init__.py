"""Pure functions that compare masks."""
