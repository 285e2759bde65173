"""Pretrained weights: which there are, where they are kept, and how they get there."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
