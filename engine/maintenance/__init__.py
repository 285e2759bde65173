"""Looks after a project and an installation: integrity, repair, disk space and what is missing."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
