"""Dialogs that report a failure or ask a question."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMessageBox, QWidget

from engine.core import Notice, UserError
from engine.storage import OutputExists

_MOST_CHARACTERS = 600


class _FailureBox(QMessageBox):
    """A message box that knows which error it reports."""

    notice: Notice | None = None  # of a `UserError`


def show_failure(parent: QWidget | None, error: BaseException) -> QMessageBox:
    """Reports an error in a dialog: a `UserError` as it is, any other with a report to copy.

    Returns at once, so that no nested event loop runs inside the caller.
    """
    box = _FailureBox(parent)
    box.setWindowTitle("segladder")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if isinstance(error, UserError):
        box.setIcon(QMessageBox.Icon.Warning)
        box.setText(str(error))
        box.notice = error.notice
    else:
        _offer_report(box, error)
    box.open()
    return box


def show_output_failure(
    parent: QWidget, error: BaseException, overwrite: Callable[[], object]
) -> QMessageBox:
    """Reports why files were not written. If others are in the way, it asks, and a yes calls `overwrite`."""
    if not isinstance(error, OutputExists):
        return show_failure(parent, error)
    text = f"{error.finding}\n\nWhat is replaced cannot be brought back."
    return ask(parent, text, "Replace", "Cancel", overwrite, QMessageBox.Icon.Warning)


def ask(
    parent: QWidget,
    text: str,
    yes: str,
    no: str,
    then: Callable[[], object],
    icon: QMessageBox.Icon = QMessageBox.Icon.NoIcon,
) -> QMessageBox:
    """Asks a question whose default answer is no, and returns at once."""
    box = QMessageBox(parent, textFormat=Qt.TextFormat.PlainText, text=text)
    box.setWindowTitle("segladder")
    box.setIcon(icon)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.addButton(yes, QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: then())
    box.setDefaultButton(box.addButton(no, QMessageBox.ButtonRole.RejectRole))
    box.open()
    return box


def is_failure_shown(parent: QWidget, error: BaseException) -> bool:
    """Whether a dialog under `parent` is open on the same `UserError`."""
    return isinstance(error, UserError) and any(
        box.isVisible() and box.notice == error.notice for box in parent.findChildren(_FailureBox)
    )


def _offer_report(box: QMessageBox, error: BaseException) -> None:
    from engine.maintenance import describe_fault

    report = describe_fault(error)
    box.setIcon(QMessageBox.Icon.Critical)
    box.setText(
        "segladder met an error that it did not expect:\n"
        f"{str(error)[:_MOST_CHARACTERS] or type(error).__name__}"
        "\n\nYour edits are kept. The report leaves this message out and names no patient, "
        "so you can send it to whoever looks after segladder."
    )
    box.setDetailedText(report)
    copy = box.addButton("Copy report and close", QMessageBox.ButtonRole.AcceptRole)
    copy.clicked.connect(lambda: QGuiApplication.clipboard().setText(report))
    box.setEscapeButton(box.addButton(QMessageBox.StandardButton.Close))
