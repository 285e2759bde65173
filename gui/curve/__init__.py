"""The live learning curve."""
