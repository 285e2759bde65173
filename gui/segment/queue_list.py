"""The scans waiting for the model, and what became of each."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from engine.core import Notice, texts
from engine.prediction import Queue, Segmented
from gui.common.theme import ERROR, GOOD, MUTED, WARNING, icon
from gui.common.widgets import plain_tooltip

Outcome = Segmented | Notice
_KEY = Qt.ItemDataRole.UserRole


class QueueList(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self.outcomes: dict[str, Outcome] = {}  # by case id, or by path for a file that is no case
        self._items: dict[str, QTreeWidgetItem] = {}
        self.setHeaderLabels(["Scan", "Result"])
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)

    @property
    def current_outcome(self) -> Outcome | None:
        item = self.currentItem()
        return self.outcomes.get(item.data(0, _KEY)) if item else None

    @property
    def results(self) -> list[Segmented]:
        return [outcome for outcome in self.outcomes.values() if isinstance(outcome, Segmented)]

    @property
    def selected_results(self) -> list[Segmented]:
        outcomes = (self.outcomes.get(item.data(0, _KEY)) for item in self.selectedItems())
        return [outcome for outcome in outcomes if isinstance(outcome, Segmented)]

    def show_queue(self, queue: Queue | None) -> None:
        """Refusals come first, so that they are seen before starting."""
        earlier = {result.case.id: result for result in self.results}
        self.outcomes, self._items = {}, {}
        self.clear()
        if queue is None:
            return
        for problem in queue.refused:
            self.show_outcome(problem)
        waiting = icon("clock-outline", MUTED)
        for case in queue.cases:
            item = self._item(case.id, case.id)
            item.setIcon(0, waiting)
            item.setText(1, "Waiting")
            result = earlier.get(case.id)
            if result and [e.source for e in result.case.scans] == [e.source for e in case.scans]:
                self.show_outcome(result)

    def show_outcome(self, outcome: Outcome) -> None:
        if isinstance(outcome, Notice):
            key = outcome.case or outcome.path
            item = self._item(key, outcome.case or Path(outcome.path).name)
            text, tip, picture = outcome.text, outcome.text, icon("close-circle", ERROR)
        else:
            key = outcome.case.id
            item = self._item(key, key)
            text = f"{sum(outcome.ml_by_label.values()):,.2f} ml{' · check it' if outcome.flags else ''}"
            tip = "\n".join(texts(outcome.flags))
            picture = icon("alert", WARNING) if outcome.flags else icon("check-circle", GOOD)
        self.outcomes[key] = outcome
        item.setIcon(0, picture)
        item.setText(1, text)
        item.setToolTip(1, plain_tooltip(tip))
        if not self.selectedItems() or (isinstance(outcome, Segmented) and len(self.results) == 1):
            self.setCurrentItem(item)

    def _item(self, key: str, title: str) -> QTreeWidgetItem:
        if key not in self._items:
            self._items[key] = QTreeWidgetItem(self, [title])
            self._items[key].setData(0, _KEY, key)
        return self._items[key]
