"""Asks for files and folders, by dialog or by drag and drop."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QFileDialog, QWidget

from gui.common.widgets import opened

OnPaths = Callable[[list[Path]], object]


def ask_folder(parent: QWidget, title: str, then: OnPaths) -> None:
    _ask(parent, title, QFileDialog.FileMode.Directory, "", then)


def ask_file(parent: QWidget, title: str, kinds: str, then: OnPaths) -> None:
    """Asks for one existing file. `kinds` is a Qt name filter, such as "Models (*.onnx)"."""
    _ask(parent, title, QFileDialog.FileMode.ExistingFile, kinds, then)


def ask_files(parent: QWidget, title: str, then: OnPaths) -> None:
    _ask(parent, title, QFileDialog.FileMode.ExistingFiles, "", then)


def ask_new_file(parent: QWidget, title: str, suffix: str, then: Callable[[Path], object]) -> None:
    """Asks for the name of a file to write, and for leave to replace one that exists."""
    dialog = QFileDialog(parent, title, "", f"*.{suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    opened(dialog)


def _ask(parent: QWidget, title: str, mode: QFileDialog.FileMode, kinds: str, then: OnPaths) -> None:
    dialog = QFileDialog(parent, title, "", kinds)
    dialog.setFileMode(mode)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.filesSelected.connect(lambda names: then([Path(name) for name in names]))
    dialog.open()


class DropTarget(QObject):
    """Makes `widget` take dropped files."""

    def __init__(self, widget: QWidget, then: OnPaths) -> None:
        super().__init__(widget)
        self._then = then
        widget.setAcceptDrops(True)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QDropEvent):  # drag events are drop events too
            return False
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if paths:
            event.setDropAction(Qt.DropAction.CopyAction)  # after a move, the sender would delete the files
            event.accept()
            if event.type() == QEvent.Type.Drop:
                self._then(paths)
        return bool(paths)
