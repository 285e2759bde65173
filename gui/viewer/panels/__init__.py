"""The bars and panels around the views."""
