"""Shows the disk space that each study takes, and clears what the user ticks."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTableWidgetItem, QWidget

from engine.core import Progress, disk_text
from engine.maintenance import CLEARABLE, Clearable, DiskUse, clear_study, disk_use
from engine.project import Project
from engine.studies import Study
from gui.common.widgets import button, text_label
from gui.maintenance.busy_dialog import BusyDialog

_FIRST_KIND_COLUMN = 2


class SpaceDialog(BusyDialog):
    def __init__(self, project: Project, parent: QWidget | None = None) -> None:
        super().__init__(
            "Free disk space", ["Study", "In all", *(kind.capitalize() for kind in CLEARABLE)], parent
        )
        self._project = project
        self._uses: list[DiskUse] = []
        for column, width in enumerate((300, 140, 160)):
            self.table.setColumnWidth(column, width)
        explanation = "\n".join(f"{kind.capitalize()}: {text}" for kind, text in CLEARABLE.items())
        self.body.insertWidget(2, text_label(explanation, "muted", wrap=True))
        self.clear_button = button("Clear", lambda: self._clear(self._ticked()), "broom", primary=True)
        self.buttons.addWidget(self.clear_button)
        self.table.itemChanged.connect(self._show_choice)
        self._clear([])

    def _ticked(self) -> list[tuple[DiskUse, Clearable]]:
        return [
            (use, kind)
            for row, use in enumerate(self._uses)
            for column, kind in enumerate(CLEARABLE, start=_FIRST_KIND_COLUMN)
            if (item := self.table.item(row, column)) and item.checkState() == Qt.CheckState.Checked
        ]

    def _clear(self, ticked: list[tuple[DiskUse, Clearable]]) -> None:
        def work(progress: Progress) -> tuple[int, list[DiskUse]]:
            freed_bytes = sum(clear_study(use.study, [kind]) for use, kind in ticked)
            return freed_bytes, [disk_use(study) for study in Study.all(self._project)]

        self.run("Clearing" if ticked else "Measuring", work, lambda outcome: self._show(*outcome))

    def _show(self, freed_bytes: int, uses: list[DiskUse]) -> None:
        self._uses = uses
        freed = f"Freed {disk_text(freed_bytes)}. " if freed_bytes else ""
        suggestion = "Tick what to clear. Cases, masks, results and each study's model always stay."
        self.heading.setText(freed + suggestion if uses else "This project has no study yet.")
        self.table.setRowCount(len(uses))
        for row, use in enumerate(uses):
            title = f"{use.study.name}  (running)" if use.is_running else use.study.name
            self.table.setItem(row, 0, QTableWidgetItem(title))
            self.table.setItem(row, 1, QTableWidgetItem(disk_text(use.total_bytes)))
            for column, size_bytes in enumerate(use.clearable_bytes.values(), start=_FIRST_KIND_COLUMN):
                item = QTableWidgetItem(disk_text(size_bytes))
                if size_bytes and not use.is_running:
                    item.setCheckState(Qt.CheckState.Unchecked)
                self.table.setItem(row, column, item)
        self._show_choice()

    def _show_choice(self) -> None:
        size_bytes = sum(use.clearable_bytes[kind] for use, kind in self._ticked())
        self.clear_button.setText(f"Clear {disk_text(size_bytes)}" if size_bytes else "Clear")
        self.clear_button.setEnabled(bool(size_bytes))
