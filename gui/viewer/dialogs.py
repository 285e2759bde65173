"""The viewer's few dialogs. Each returns at once, so that no nested event loop runs."""

import math
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QGridLayout, QHBoxLayout, QInputDialog, QWidget

from engine.editing import Amount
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


def ask_text(parent: QWidget, title: str, prompt: str, on_text: Callable[[str], object]) -> None:
    dialog = _input_dialog(parent, title, prompt)
    dialog.textValueSelected.connect(lambda text: on_text(text.strip()))
    dialog.open()


def ask_amount(
    parent: QWidget, title: str, amount: Amount, start: float, on_amount: Callable[[float], object]
) -> None:
    dialog = _input_dialog(parent, title, f"{amount.prompt} ({amount.unit})")
    decimals = max(3, 1 - math.floor(math.log10(amount.default)))
    dialog.setDoubleDecimals(decimals)
    dialog.setDoubleRange(10**-decimals, amount.largest)
    dialog.setDoubleStep(amount.default / 2)
    dialog.setDoubleValue(start)
    dialog.doubleValueSelected.connect(on_amount)
    dialog.open()


def _input_dialog(parent: QWidget, title: str, prompt: str) -> QInputDialog:
    dialog = QInputDialog(parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(title)
    dialog.setLabelText(prompt)
    return dialog
