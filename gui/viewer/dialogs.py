"""The sheet that lists every key and gesture."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QDialog, QGridLayout, QHBoxLayout, QScrollArea, QWidget

from gui.common.widgets import text_label
from gui.viewer.bindings import BINDINGS, GESTURES

_COLUMN_PX = 420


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
    layouts: list[list[str]] = [
        [] for _ in range(min(max(sheet.screen().size().width() // _COLUMN_PX, 1), 3))
    ]
    for title in sections:  # each goes to the shortest column
        min(layouts, key=lambda titles: sum(len(sections[each]) + 2 for each in titles)).append(title)
    for column in layouts:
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
