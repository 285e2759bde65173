"""Pure functions that take scans to a network's grid and predictions back."""
