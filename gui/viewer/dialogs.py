"""The sheet that lists every key and gesture."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QGridLayout, QHBoxLayout, QWidget

from gui.common.widgets import text_label
from gui.viewer.bindings import BINDINGS, GESTURES

_COLUMNS_OF_SECTIONS = (slice(0, 2), slice(2, 4), slice(4, None))


def show_shortcut_sheet(parent: QWidget) -> QDialog:
    sheet = QDialog(parent)
    sheet.setWindowTitle("Keys and gestures")
    sheet.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    sections = [(title, [(each.text, each.keys_text) for each in group]) for title, group in BINDINGS.items()]
    sections.append(("Mouse", list(GESTURES)))
    columns = QHBoxLayout(sheet)
    columns.setContentsMargins(22, 18, 22, 0)
    columns.setSpacing(34)
    for column in _COLUMNS_OF_SECTIONS:
        grid = QGridLayout()
        grid.setVerticalSpacing(4)
        grid.setHorizontalSpacing(16)
        for title, rows in sections[column]:
            grid.addWidget(text_label(title, "heading"), grid.rowCount(), 0)
            for text, keys in [*rows, ("", "")]:
                row = grid.rowCount()
                grid.addWidget(text_label(text, "muted"), row, 0)
                grid.addWidget(text_label(keys), row, 1)
        grid.setRowStretch(grid.rowCount(), 1)
        columns.addLayout(grid)
    sheet.show()
    return sheet
