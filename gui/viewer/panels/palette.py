"""The palette beside the views: the tools, undo and redo, and the display switches."""

from collections.abc import Mapping

from PySide6.QtCore import QSize
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QGridLayout, QVBoxLayout

from gui.common.widgets import action_button
from gui.viewer.bindings import TOOLS

_GROUPS = (
    tuple(tool.name for tool in TOOLS if tool.icon),
    ("undo", "redo"),
    ("draft", "hide_mask", "outline", "hide_crosshair", "fit", "surface"),
)
_COLUMNS = 3


class ToolPalette(QFrame):
    def __init__(self, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self.setProperty("role", "palette")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(3, 3, 3, 3)
        layout.setSpacing(12)
        for names in _GROUPS:
            grid = QGridLayout()
            grid.setSpacing(0)
            for place, name in enumerate(names):
                widget = action_button(actions[name])
                widget.setIconSize(QSize(20, 20))
                actions[name].visibleChanged.connect(
                    lambda each=widget: each.setVisible(each.defaultAction().isVisible())
                )
                grid.addWidget(widget, *divmod(place, _COLUMNS))
            grid.setColumnStretch(_COLUMNS, 1)
            layout.addLayout(grid)
        layout.addStretch()
