"""Dialogs that report a failure."""

import traceback

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from engine.errors import UserError


def show_failure(parent: QWidget | None, error: BaseException) -> QMessageBox:
    """Returns at once, so that no nested event loop runs inside the caller."""
    box = QMessageBox(parent)
    box.setWindowTitle("segladder")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if isinstance(error, UserError):
        box.setIcon(QMessageBox.Icon.Warning)
        box.setText(str(error))
    else:
        box.setIcon(QMessageBox.Icon.Critical)
        box.setText(f"segladder met an error that it did not expect: {error}")
        box.setDetailedText("".join(traceback.format_exception(error)))
    box.open()
    return box
