"""The sheet that lists every key and gesture."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QDialog, QGridLayout, QHBoxLayout, QScrollArea, QWidget

from gui.common.widgets import text_label
from gui.viewer.bindings import BINDINGS, GESTURES

_COLUMNS_OF_SECTIONS = (("Tools", "Mouse"), ("Editing", "Mask and window"), ("View", "Drafts", "Cases"))


def show_shortcut_sheet(parent: QWidget) -> QDialog:
    sheet = QDialog(parent)
    sheet.setWindowTitle("Keys and gestures")
    sheet.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    sections = {title: [(each.text, each.keys_text) for each in group] for title, group in BINDINGS.items()}
    sections["Mouse"] = list(GESTURES)
    page, scroller = QWidget(), QScrollArea(widgetResizable=True)
    scroller.setFrameShape(QScrollArea.Shape.NoFrame)
    QHBoxLayout(sheet).addWidget(scroller)
    columns = QHBoxLayout(page)
    columns.setContentsMargins(12, 8, 12, 0)
    columns.setSpacing(26)
    for column in _COLUMNS_OF_SECTIONS:
        grid = QGridLayout()
        grid.setVerticalSpacing(4)
        grid.setHorizontalSpacing(16)
        for title in column:
            grid.addWidget(text_label(title, "heading"), grid.rowCount(), 0)
            for text, keys in [*sections[title], ("", "")]:
                row = grid.rowCount()
                grid.addWidget(text_label(text, "muted"), row, 0)
                grid.addWidget(text_label(keys), row, 1)
        grid.setRowStretch(grid.rowCount(), 1)
        columns.addLayout(grid)
    scroller.setWidget(page)
    sheet.resize((page.sizeHint() + QSize(40, 24)).boundedTo(sheet.screen().availableSize() * 0.92))
    sheet.show()
    return sheet
