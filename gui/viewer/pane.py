"""What the slice views and the surface view have in common."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QToolButton, QWidget

from gui.theme import MUTED, icon


class Pane(QWidget):
    maximise_requested = Signal()

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setMinimumSize(120, 100)
        self._corner = QToolButton(self)
        self._corner.setIcon(icon("arrow-expand", MUTED))
        self._corner.setToolTip("Maximise or restore this view")
        self._corner.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._corner.setCursor(Qt.CursorShape.ArrowCursor)
        self._corner.clicked.connect(self.maximise_requested)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._corner.setGeometry(self.width() - 34, 2, 24, 24)
