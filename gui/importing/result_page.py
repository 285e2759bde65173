"""The import dialog's last page: what came in, and what needs a look."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QListWidget, QVBoxLayout, QWidget

from engine.core import Notice
from engine.importing import ImportResult
from gui.common.notice_list import NoticeList, findings_hint
from gui.common.widgets import button, card, text_label
from gui.common.workspace import Workspace


class ResultPage(QWidget):
    closed = Signal()
    priority_chosen = Signal(list)  # of structures' names, the winner first

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.summary = text_label(role="answer", wrap=True)
        self._hint = text_label(role="muted")
        self.findings = NoticeList(workspace)
        self.structures = QListWidget()
        self.structures.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.apply_button = button("Apply this order", self._apply)

        self._overlaps = card()
        self._overlaps.setFixedWidth(250)
        side = QVBoxLayout(self._overlaps)
        side.addWidget(text_label("Overlapping structures", "heading"))
        explanation = (
            "A voxel holds one label. Order these so that the higher one wins. Edited masks are kept."
        )
        side.addWidget(text_label(explanation, "muted", wrap=True))
        side.addWidget(self.structures)
        side.addWidget(button("Move up", self.move_up, "arrow-up"))
        side.addWidget(self.apply_button)
        middle = QHBoxLayout()
        middle.addWidget(self.findings, 1)
        middle.addWidget(self._overlaps)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.addWidget(self.summary)
        layout.addWidget(self._hint)
        layout.addLayout(middle, 1)
        layout.addWidget(
            button("Done", self.closed.emit, primary=True), alignment=Qt.AlignmentFlag.AlignRight
        )

    def show_result(self, result: ImportResult, findings: Sequence[Notice]) -> None:
        problems = [*result.problems, *findings]
        self.summary.setText(result.summary)
        self._hint.setText(findings_hint(len(problems)))
        self.findings.show_problems(problems)
        if not self.structures.count():
            self.structures.addItems(result.overlapping_structures)
        self._overlaps.setVisible(bool(self.structures.count()))

    def move_up(self) -> None:
        if (row := self.structures.currentRow()) > 0:
            self.structures.insertItem(row - 1, self.structures.takeItem(row))
            self.structures.setCurrentRow(row - 1)

    def _apply(self) -> None:
        self.priority_chosen.emit(
            [self.structures.item(row).text() for row in range(self.structures.count())]
        )
