"""The question that comes before a step which may be a mistake."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from gui.common.widgets import opened


def ask_to_confirm(
    parent: QWidget, question: str, details: str, verb: str, go_ahead: Callable[[], object]
) -> None:
    """Asks before `go_ahead`. Enter and Esc both decline, so that a hurried key decides nothing."""
    box = QMessageBox(QMessageBox.Icon.Question, "segladder", f"{question}\n\n{details}", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.addButton(verb, QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: go_ahead())
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    opened(box)
