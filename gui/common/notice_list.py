"""A table of notices about cases and files. Each row opens its case."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QDialog, QTableWidget, QTableWidgetItem

from engine.core import Notice
from gui.common.theme import ACCENT, MUTED, icon
from gui.common.widgets import arrange_rows, plain_tooltip
from gui.common.workspace import CaseRequest, Workspace


class NoticeList(QTableWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(0, 2)
        self._workspace = workspace
        self._case_ids: list[str] = []  # by row; empty for a file that was not imported
        self.setHorizontalHeaderLabels(["Case or file", "What needs a look"])
        arrange_rows(self)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setAlternatingRowColors(True)
        self.setColumnWidth(0, 200)
        self.horizontalHeader().sectionResized.connect(self._fit_visible_rows)
        self.verticalScrollBar().valueChanged.connect(self._fit_visible_rows)
        self.cellActivated.connect(self._open)

    def show_problems(self, problems: Sequence[Notice]) -> None:
        project = self._workspace.project
        self._case_ids = [p.case if p.case and project.has_case(p.case) else "" for p in problems]
        icons = {True: icon("eye-outline", ACCENT), False: icon("file-remove-outline", MUTED)}
        self.setRowCount(len(problems))
        for row, problem in enumerate(problems):
            name = QTableWidgetItem(icons[bool(self._case_ids[row])], problem.case or Path(problem.path).name)
            name.setToolTip(plain_tooltip(problem.subject))
            self.setItem(row, 0, name)
            self.setItem(row, 1, QTableWidgetItem(problem.text[:1].upper() + problem.text[1:]))
        self._fit_visible_rows()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_visible_rows()

    def _fit_visible_rows(self) -> None:
        """Gives the rows in sight the height of their text. Fitting thousands would hold the window up."""
        first = max(self.rowAt(0), 0)
        most = self.viewport().height() // self.verticalHeader().minimumSectionSize() + 2
        for row in range(first, min(first + most, self.rowCount())):
            self.resizeRowToContents(row)

    def _open(self, row: int) -> None:
        if case_id := self._case_ids[row]:
            dialog = self.window()
            if isinstance(dialog, QDialog) and dialog.isModal():
                # The list stays open while its cases are corrected. Modality changes only when hidden.
                dialog.hide()
                dialog.setWindowModality(Qt.WindowModality.NonModal)
                dialog.show()
            worklist = tuple(dict.fromkeys(filter(None, self._case_ids)))
            self._workspace.case_requested.emit(CaseRequest(case_id, worklist))


def findings_hint(count: int) -> str:
    """The line above the list, for this many findings."""
    if not count:
        return "The check of the whole cohort found nothing that stands out."
    return (
        f"{count:,} {'thing needs' if count == 1 else 'things need'} a look. Double-click a case to open it."
    )
