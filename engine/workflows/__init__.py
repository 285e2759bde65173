"""The jobs that span several packages, as the window and the command line both call them."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
