"""A model's prediction in the viewer, and the tools that use it."""
