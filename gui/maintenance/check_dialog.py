"""The dialog that checks a project's integrity, and repairs what it can."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTableWidgetItem, QWidget

from engine.maintenance import ASIDE_FOLDER, IntegrityIssue, check_integrity, repair_project
from engine.project import Project
from gui.common.theme import ACCENT, ERROR, WARNING, icon
from gui.common.widgets import button, plain_tooltip
from gui.maintenance.busy_dialog import BusyDialog


class CheckDialog(BusyDialog):
    restored = Signal()

    def __init__(self, project: Project, parent: QWidget | None = None) -> None:
        super().__init__("Verify the project's files", ["State", "What is damaged", "Remedy"], parent)
        self._project = project
        self.table.setColumnWidth(0, 150)
        self.table.setColumnWidth(1, 340)
        self.restore_button = button("Restore", self._restore, "backup-restore", primary=True)
        self.buttons.addWidget(self.restore_button)
        self.run(
            "Verifying",
            lambda progress: check_integrity(project, progress),
            lambda found: self._show([], found),
        )

    def _restore(self) -> None:
        def show(outcome: tuple[list[IntegrityIssue], list[IntegrityIssue]]) -> None:
            self._show(*outcome)
            self.restored.emit()

        self.run("Restoring", lambda progress: repair_project(self._project, progress), show)

    def _show(self, restored: Sequence[IntegrityIssue], found: Sequence[IntegrityIssue]) -> None:
        restorable = sum(bool(issue.restore) for issue in found)
        self.heading.setText(
            f"Damaged: {len(found):,}. Can be restored: {restorable:,}. "
            f"Whatever is replaced is kept in the project's folder “{ASIDE_FOLDER}”."
            if found
            else "The project is sound: every scan, mask and study has been verified."
        )
        self.restore_button.setVisible(bool(restorable))
        rows = [
            *(
                (issue, "Can be restored", icon("backup-restore", WARNING))
                if issue.restore
                else (issue, "Needs you", icon("alert-outline", ERROR))
                for issue in found
            ),
            *((issue, "Restored", icon("check", ACCENT)) for issue in restored),
        ]
        self.table.setRowCount(len(rows))
        for row, (issue, state, picture) in enumerate(rows):
            message = QTableWidgetItem(issue.message)
            message.setToolTip(plain_tooltip(str(issue.path)))
            for column, item in enumerate(
                [QTableWidgetItem(picture, state), message, QTableWidgetItem(issue.remedy)]
            ):
                self.table.setItem(row, column, item)
