"""Dialogs that ask for a text or a number. Each returns at once, so that no nested event loop runs."""

import math
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QWidget

from engine.editing import Amount


def ask_text(
    parent: QWidget, title: str, prompt: str, on_text: Callable[[str], object], start: str = ""
) -> None:
    dialog = _input_dialog(parent, title, prompt)
    dialog.setTextValue(start)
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
