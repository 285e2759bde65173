"""What the window does about an error that nothing caught, and about files that fail an integrity check."""

import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from engine.storage import INTEGRITY_LOG
from gui.common.messages import show_failure


class FaultHandler(QObject):
    """Saves the edits and reports an uncaught error. `handle` serves as `sys.excepthook`, on any thread."""

    _raised = Signal(object)

    def __init__(self, window: QWidget, save_edits: Callable[[], object]) -> None:
        super().__init__(window)
        self._window, self._save_edits = window, save_edits
        self._is_showing = False
        self._raised.connect(self._show, Qt.ConnectionType.QueuedConnection)

    def handle(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        sys.__excepthook__(kind, error, trace)
        self._raised.emit(error)

    def _show(self, error: BaseException) -> None:
        if self._is_showing:  # an error in painting comes again with every frame
            return
        self._is_showing = True
        with suppress(Exception):  # finished strokes are in their journal either way
            self._save_edits()
        show_failure(self._window, error).finished.connect(self._closed)

    def _closed(self) -> None:
        self._is_showing = False


class IntegrityWatch(QObject):
    """Signals when the engine, on any thread, has left out a case or study that failed an integrity check."""

    noticed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        handler = _Relay(self.noticed.emit)
        INTEGRITY_LOG.addHandler(handler)
        self.destroyed.connect(lambda: INTEGRITY_LOG.removeHandler(handler))


class _Relay(logging.Handler):
    """A log handler that calls `tell` for each record."""

    def __init__(self, tell: Callable[[], None]) -> None:
        super().__init__()
        self._tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(RuntimeError):  # the window was closed meanwhile
            self._tell()
