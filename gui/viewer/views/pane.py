"""What the slice views and the surface view have in common."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QWidget

from gui.common.theme import MUTED, icon
from gui.common.widgets import action_button


class Pane(QWidget):
    maximise_requested = Signal()

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setMinimumSize(120, 100)
        maximise = QAction(icon("arrow-expand", MUTED), "Maximise or restore this view", self)
        maximise.triggered.connect(self.maximise_requested)
        self._corner = action_button(maximise, self)
        self._corner.setCursor(Qt.CursorShape.ArrowCursor)

    def offer_maximising(self, offered: bool) -> None:
        self._corner.setVisible(offered)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._corner.setGeometry(self.width() - 34, 2, 24, 24)
