"""Lists a project's damaged files, and restores them."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTableWidgetItem, QWidget

from engine.project.project import Project
from engine.upkeep.checking import find_damage, restore_project
from engine.upkeep.damage import ASIDE_FOLDER, Damage
from gui.theme import ACCENT, ERROR, WARNING, icon
from gui.upkeep.busy_dialog import BusyDialog
from gui.widgets import button, plain_tooltip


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
            "Verifying", lambda progress: find_damage(project, progress), lambda found: self._show([], found)
        )

    def _restore(self) -> None:
        def show(outcome: tuple[list[Damage], list[Damage]]) -> None:
            self._show(*outcome)
            self.restored.emit()

        self.run("Restoring", lambda progress: restore_project(self._project, progress), show)

    def _show(self, restored: Sequence[Damage], found: Sequence[Damage]) -> None:
        restorable = sum(bool(damage.restore) for damage in found)
        self.heading.setText(
            f"Damaged: {len(found):,}. Can be restored: {restorable:,}. "
            f"Whatever is replaced is kept in the project's folder “{ASIDE_FOLDER}”."
            if found
            else "The project is sound: every scan, mask and study has been verified."
        )
        self.restore_button.setVisible(bool(restorable))
        rows = [
            *(
                (damage, "Can be restored", icon("backup-restore", WARNING))
                if damage.restore
                else (damage, "Needs you", icon("alert-outline", ERROR))
                for damage in found
            ),
            *((damage, "Restored", icon("check", ACCENT)) for damage in restored),
        ]
        self.table.setRowCount(len(rows))
        for row, (damage, state, picture) in enumerate(rows):
            message = QTableWidgetItem(damage.message)
            message.setToolTip(plain_tooltip(str(damage.path)))
            for column, item in enumerate(
                [QTableWidgetItem(picture, state), message, QTableWidgetItem(damage.remedy)]
            ):
                self.table.setItem(row, column, item)
