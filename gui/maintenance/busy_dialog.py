"""A dialog that alternates between waiting for the engine and showing what it found."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QDialog, QHBoxLayout, QStackedLayout, QTableWidget, QVBoxLayout, QWidget

from engine.core import Progress
from gui.common.busy_page import BusyPage
from gui.common.messages import show_failure
from gui.common.widgets import arrange_rows, button, text_label


class BusyDialog(QDialog):
    def __init__(self, title: str, columns: list[str], parent: QWidget | None) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.resize(860, 460)
        self.heading = text_label(role="heading", wrap=True)
        self.table = QTableWidget(0, len(columns))
        self.table.setHorizontalHeaderLabels(columns)
        arrange_rows(self.table)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setAlternatingRowColors(True)
        self.table.horizontalHeader().sectionResized.connect(self.table.resizeRowsToContents)
        self.buttons = QHBoxLayout()
        self.buttons.addStretch()
        self.buttons.addWidget(button("Close", self.accept))
        self.busy, self._found = BusyPage(), QWidget()
        self.body = QVBoxLayout(self._found)
        self.body.setContentsMargins(20, 16, 20, 16)
        self.body.setSpacing(10)
        self.body.addWidget(self.heading)
        self.body.addWidget(self.table, stretch=1)
        self.body.addLayout(self.buttons)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.busy)
        self._pages.addWidget(self._found)
        self.finished.connect(self.busy.cancel)

    def run(self, activity: str, work: Callable[[Progress], Any], show: Callable[[Any], object]) -> None:
        """Runs `work` behind the busy page, then gives its result to `show`. Without one, it closes."""

        def turn_and_show(result: Any) -> None:
            self._pages.setCurrentWidget(self._found)
            show(result)
            self.table.resizeRowsToContents()

        self._pages.setCurrentWidget(self.busy)
        # The error's box belongs to the parent, since this dialog closes.
        self.busy.run(
            activity, work, turn_and_show, self.close, lambda error: show_failure(self.parentWidget(), error)
        )
