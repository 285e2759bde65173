"""Pure functions that take scans to a network's grid and predictions back."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
