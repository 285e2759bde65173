"""The dialog with the size and the intensities of each label, in one case or several."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QHeaderView,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from engine.core import UserError
from engine.project import LabelStatistics, statistics_table
from engine.storage import OutputWriter
from gui.common.file_choosers import ask_new_file
from gui.common.messages import show_failure
from gui.common.widgets import arrange_rows, button


class StatisticsDialog(QDialog):
    def __init__(self, statistics: Sequence[LabelStatistics], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Statistics of the labels")
        self.resize(880, 360)
        header, rows = self._table = statistics_table(statistics)
        self.table = QTableWidget(len(rows), len(header))
        self.table.setHorizontalHeaderLabels(
            [title.upper() if title == "sd" else title.capitalize() for title in header]
        )
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        arrange_rows(self.table)
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                self.table.setItem(
                    row,
                    column,
                    QTableWidgetItem(str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)),
                )
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        footer = QHBoxLayout()
        footer.addWidget(
            button("Save as CSV…", lambda: ask_new_file(self, "Save the statistics", "csv", self.save)),
            1,
            Qt.AlignmentFlag.AlignRight,
        )
        footer.addWidget(button("Close", self.accept, primary=True))
        layout = QVBoxLayout(self)
        layout.addWidget(self.table)
        layout.addLayout(footer)

    def save(self, path: Path) -> None:
        """Writes the table. The file dialog has asked before it named a file that exists."""
        try:
            OutputWriter(path.parent, [path], "statistics", overwrite=True).write_csv(path, *self._table)
        except UserError as error:
            show_failure(self, error)
