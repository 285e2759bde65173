"""Runs engine calls off the GUI thread."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QProgressDialog, QWidget

from engine.core import Cancelled, Progress
from gui.common.messages import show_failure

_PATIENCE_MS = 200


class Task(QObject):
    """A piece of work on a thread of its own, started at once.

    Callbacks and signals arrive on the GUI thread, and never after `cancel`; `ended` alone always arrives.
    Without `on_failure`, an error is shown in a dialog.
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
        """Stops the work at its next progress report. Safe to call after the task has ended."""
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


def run_modally(
    owner: QWidget,
    title: str,
    work: Callable[[Progress], Any],
    on_result: Callable[[Any], object] | None = None,
) -> Task:
    """Starts a task. If it takes a while, a modal dialog shows its progress and can stop it."""
    waiting = QProgressDialog(title, "Stop", 0, 0, owner, minimumDuration=_PATIENCE_MS, autoReset=False)
    waiting.setWindowModality(Qt.WindowModality.WindowModal)
    task = Task(owner, work, on_result)
    task.progressed.connect(lambda done, total, _: waiting.setLabelText(f"{title} {done + 1:,} of {total:,}"))
    waiting.canceled.connect(task.cancel)
    task.ended.connect(waiting.reset)
    task.ended.connect(waiting.deleteLater)
    waiting.setValue(0)
    return task


class Latest:
    """Runs one piece of work at a time, and keeps only the last of those asked for meanwhile."""

    def __init__(
        self,
        owner: QWidget,
        on_result: Callable[[Any], object],
        on_failure: Callable[[Exception], object] | None = None,
    ) -> None:
        self._owner, self._on_result, self._on_failure = owner, on_result, on_failure
        self._task: Task | None = None
        self._waiting: Callable[[], Any] | None = None

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def request(self, work: Callable[[], Any]) -> None:
        self._waiting = work
        if self._task is None:
            self._start_next()

    def drop(self) -> None:
        """Cancels the running and the waiting work, so that no result of either is delivered."""
        self._waiting = None
        if self._task:
            self._task.cancel()

    def _start_next(self) -> None:
        work, self._waiting, self._task = self._waiting, None, None
        if work:
            self._task = Task(self._owner, lambda _: work(), self._on_result, self._on_failure)
            self._task.ended.connect(self._start_next)
