"""Background work of which only the newest request matters."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QWidget

from gui.tasks import Task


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
        """Nothing that was asked for so far is delivered."""
        self._waiting = None
        if self._task:
            self._task.cancel()

    def _start_next(self) -> None:
        work, self._waiting, self._task = self._waiting, None, None
        if work:
            self._task = Task(self._owner, lambda _: work(), self._on_result, self._on_failure)
            self._task.ended.connect(self._start_next)
