"""Buttons and lists that leave the keyboard focus with the views."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QToolButton, QTreeWidget, QWidget


def action_button(action: QAction, parent: QWidget | None = None) -> QToolButton:
    widget = QToolButton(parent)
    widget.setDefaultAction(action)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return widget


class SideList(QTreeWidget):
    def __init__(self, columns: int) -> None:
        super().__init__(columnCount=columns)
        self.setProperty("role", "sidebar")
        self.setRootIsDecorated(False)
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.header().setMinimumSectionSize(20)
