"""What keeps the window and its dialogs usable where there is little room."""

from PySide6.QtCore import QEvent, QMargins, Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QScrollArea, QVBoxLayout, QWidget

# A title bar and a border, which the system adds only once the window is shown.
_FRAME = QMargins(8, 32, 8, 8)
# More than the gap between an icon and its words, so that a button never flickers between its two forms.
_SLACK_PX = 12


def fit_to_screen(window: QWidget) -> bool:
    """Shrinks a window to what its screen can show. Says whether it had to."""
    wanted = window.size()
    fitting = wanted.boundedTo(window.screen().availableSize().shrunkBy(_FRAME))
    if fitting != wanted:
        window.resize(fitting)
    return fitting != wanted


def scrolling(content: QWidget) -> QScrollArea:
    """A frameless scroll area around `content`."""
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidget(content)
    return area


def scrolling_if_need_be(content: QWidget) -> QScrollArea:
    """A scroll area that squeezes `content` to its least size before it scrolls."""
    area = scrolling(_Squeezable(content))
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return area


def scrolling_body(window: QWidget) -> QWidget:
    """An empty widget that fills the window, and scrolls where the window is too small for it."""
    body, layout = QWidget(), QVBoxLayout(window)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(scrolling_if_need_be(body))
    return body


class _Squeezable(QWidget):
    """Asks for its least height. With a wrapped label in it, a widget would ask for its preferred one."""

    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.addWidget(content)

    def heightForWidth(self, width: int) -> int:
        return self._layout.minimumSize().height()


class ButtonRow(QWidget):
    """A row in which buttons give up their words for a tooltip, one by one, until it fits."""

    def __init__(self) -> None:
        super().__init__()
        self._words: dict[QPushButton, str] = {}
        self.row = QHBoxLayout(self)
        self.row.setContentsMargins(0, 0, 0, 0)
        self.setMinimumWidth(1)

    def let_shrink(self, *buttons: QPushButton) -> None:
        """Names the buttons whose icon can stand alone, in the order in which they shrink."""
        for each in buttons:
            self._words[each] = each.text()
            each.setAccessibleName(each.text())
            each.setToolTip("\n".join(filter(None, (each.text().rstrip("…"), each.toolTip()))))

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self._fit()
        return super().event(event)

    def _fit(self) -> None:
        widths = {
            each: each.fontMetrics().horizontalAdvance(words) + (0 if each.text() else _SLACK_PX)
            for each, words in self._words.items()
            if each.isVisibleTo(self)
        }
        needed = self.row.minimumSize().width() + sum(px for each, px in widths.items() if not each.text())
        for each, px in widths.items():
            each.setText("" if needed > self.width() else self._words[each])
            needed -= px
