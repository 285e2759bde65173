"""Puts a project's models to work on its labels: drafts, prompts, label quality and active learning."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
