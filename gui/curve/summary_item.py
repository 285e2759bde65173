"""One item of the side panel: a title and a figure, which unfold into a sentence."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from gui.common.theme import MUTED, icon
from gui.common.widgets import text_label


class SummaryItem(QWidget):
    """A title and a figure, with a sentence that folds away."""

    def __init__(self, title: str, unfolded: bool = False, role: str = "heading") -> None:
        super().__init__()
        self._toggle = QToolButton()
        self._toggle.setText(title)
        self._toggle.setCheckable(True)
        self._toggle.setChecked(unfolded)
        self._toggle.setProperty("role", "fold")
        self._toggle.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.figure = text_label(role=role)
        self.sentence = text_label(role="muted", wrap=True)
        self.sentence.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._details = QWidget()
        self.details = QVBoxLayout(self._details)
        self.details.setContentsMargins(8, 0, 0, 6)
        self.details.addWidget(self.sentence)
        head = QHBoxLayout()
        head.addWidget(self._toggle)
        head.addStretch()
        head.addWidget(self.figure)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(head)
        layout.addWidget(self._details)
        self._toggle.toggled.connect(self._unfold)
        self._unfold(unfolded)

    def show_figure(self, figure: str, sentence: str | None) -> None:
        """Sets the figure and its sentence. Without a sentence the item is hidden."""
        self.figure.setText(figure)
        self.sentence.setText(sentence or "")
        self.setVisible(bool(sentence))

    def _unfold(self, unfolded: bool) -> None:
        self._toggle.setIcon(icon("chevron-down" if unfolded else "chevron-right", MUTED))
        self._details.setVisible(unfolded)
