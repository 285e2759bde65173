"""Runs engine calls off the GUI thread."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from engine.errors import Cancelled
from engine.progress import Progress
from gui.messages import show_failure


class Task(QObject):
    """Starts `work` at once. Callbacks and signals arrive on the GUI thread, and never after `cancel`.

    `ended` alone always arrives. Without `on_failure`, an error is shown in a dialog.
    """

    progressed = Signal(int, int, str)
    ended = Signal()
    _reported = Signal(int, int, str)
    _returned = Signal(object)

    def __init__(
        self,
        owner: QWidget,
        work: Callable[[Progress], Any],
        on_result: Callable[[Any], object] | None = None,
        on_failure: Callable[[Exception], object] | None = None,
    ) -> None:
        super().__init__(owner)
        self._on_result = on_result
        self._on_failure = on_failure or (lambda error: show_failure(owner, error))
        self._cancelled = cancelled = threading.Event()
        self.destroyed.connect(lambda: cancelled.set())
        self._reported.connect(self.progressed, Qt.ConnectionType.QueuedConnection)
        self._returned.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def cancel(self) -> None:
        """The work stops at its next progress report. Safe to call after the task has ended."""
        self._cancelled.set()

    def _report(self, done: int, total: int, activity: str) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        self._reported.emit(done, total, activity)

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            outcome = [work(self._report), None]
        except Exception as error:
            outcome = [None, error]
        with suppress(RuntimeError):  # the owner was closed meanwhile
            self._returned.emit(outcome)

    def _deliver(self, outcome: list[Any]) -> None:
        result, error = outcome
        if not self._cancelled.is_set() and not isinstance(error, Cancelled):
            if error is not None:
                self._on_failure(error)
            elif self._on_result:
                self._on_result(result)
        self.ended.emit()
        self.deleteLater()
