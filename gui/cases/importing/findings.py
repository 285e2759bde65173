"""The list of what needs a look. Each row opens its case."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTreeWidget, QTreeWidgetItem

from engine.errors import Problem
from gui.theme import ACCENT, MUTED, icon
from gui.widgets import plain_tooltip
from gui.workspace import CaseRequest, Workspace

_CASE_ID = Qt.ItemDataRole.UserRole


class FindingList(QTreeWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._worklist: tuple[str, ...] = ()
        self.setHeaderLabels(["Case or file", "What needs a look"])
        self.setRootIsDecorated(False)
        self.setAlternatingRowColors(True)
        self.setWordWrap(True)
        self.setColumnWidth(0, 230)
        self.itemActivated.connect(self._open)

    def show_problems(self, problems: Sequence[Problem]) -> None:
        self.clear()
        project = self._workspace.project
        ids = [each.case_id if each.case_id and project.has_case(each.case_id) else "" for each in problems]
        self._worklist = tuple(dict.fromkeys(filter(None, ids)))
        icons = {True: icon("eye-outline", ACCENT), False: icon("file-remove-outline", MUTED)}
        for problem, case_id in zip(problems, ids, strict=True):
            message = problem.message[:1].upper() + problem.message[1:]
            item = QTreeWidgetItem(self, [problem.case_id or Path(problem.path).name, message])
            item.setIcon(0, icons[bool(case_id)])
            item.setData(0, _CASE_ID, case_id)
            item.setToolTip(0, plain_tooltip(problem.path))

    def _open(self, item: QTreeWidgetItem) -> None:
        if case_id := item.data(0, _CASE_ID):
            dialog = self.window()
            if isinstance(dialog, QDialog) and dialog.isModal():
                # The list stays at hand while its cases are mended. Modality changes only when hidden.
                dialog.hide()
                dialog.setWindowModality(Qt.WindowModality.NonModal)
                dialog.show()
            self._workspace.case_requested.emit(CaseRequest(case_id, self._worklist))


def findings_hint(count: int) -> str:
    if not count:
        return "The check of the whole cohort found nothing that stands out."
    return (
        f"{count:,} {'thing needs' if count == 1 else 'things need'} a look. Double-click a case to open it."
    )
