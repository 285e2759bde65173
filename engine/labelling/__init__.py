"""Puts a project's models to work on its labels: review, drafts, and what to label next."""
