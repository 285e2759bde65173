"""What a dialog shows while the engine works."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QVBoxLayout, QWidget

from engine.core import Progress
from gui.common.tasks import Task
from gui.common.widgets import button, text_label


class BusyPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._task: Task | None = None
        self._activity = text_label(role="muted")
        self._activity.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._activity.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._bar = QProgressBar()
        self.stop_button = button("Stop", self.cancel)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(60, 0, 60, 0)
        layout.setSpacing(14)
        layout.addStretch()
        layout.addWidget(self._activity)
        layout.addWidget(self._bar)
        layout.addWidget(self.stop_button, alignment=Qt.AlignmentFlag.AlignCenter)
        layout.addStretch()

    @property
    def is_running(self) -> bool:
        return self._task is not None

    def run(
        self,
        activity: str,
        work: Callable[[Progress], Any],
        on_result: Callable[[Any], object],
        on_no_result: Callable[[], object],
        on_failure: Callable[[Exception], object] | None = None,
    ) -> None:
        """Runs `work` in the background, and shows its progress.

        `on_no_result` follows a stop or a failure, once the work has really ended.
        """
        results: list[Any] = []

        def end() -> None:
            self._task = None
            if results:
                on_result(results[0])
            else:
                on_no_result()

        self._show(0, 0, activity)
        self.stop_button.setEnabled(True)
        self._task = Task(self, work, results.append, on_failure)
        self._task.progressed.connect(self._show)
        self._task.ended.connect(end)

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()
            self.stop_button.setEnabled(False)

    def _show(self, done: int, total: int, activity: str) -> None:
        self._activity.setText(activity)
        self._bar.setRange(0, total)
        self._bar.setValue(done)
