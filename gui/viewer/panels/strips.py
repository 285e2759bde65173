"""The lines above and below the views: banners, and the status strip."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QWidget

from gui.common.theme import icon
from gui.common.widgets import Banner, action_button, text_label
from gui.viewer.editing import Editing
from gui.viewer.views.readout import Readout

_NOTICE_MS = 5000


class ClosableBanner(Banner):
    """A banner with a button that dismisses it."""

    dismissed = Signal()

    def __init__(self) -> None:
        super().__init__()
        close = QAction(icon("close"), "Close", self)
        close.triggered.connect(self.hide)
        close.triggered.connect(self.dismissed)
        self.row.setContentsMargins(10, 1, 4, 1)
        self.row.addWidget(action_button(close))


class StatusStrip(QWidget):
    """The line below the views: the readout, the tool's hint or a notice, and what is saved."""

    def __init__(self, editing: Editing) -> None:
        super().__init__()
        self._editing = editing
        self.readout = Readout(editing.state)
        self.hint = text_label(role="muted")
        self.notice = text_label(role="warning")
        self.saved = text_label(role="muted")
        self._notice_timer = QTimer(self, singleShot=True, interval=_NOTICE_MS)
        self._notice_timer.timeout.connect(self.show_hint)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(8, 4, 10, 4)
        layout.addWidget(self.readout, 5)
        for label, stretch in ((self.hint, 9), (self.notice, 9), (self.saved, 3)):
            # A fixed share each, so that a change of text never lays the window out again.
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            layout.addWidget(label, stretch)
        self.saved.setAlignment(Qt.AlignmentFlag.AlignRight)
        editing.noticed.connect(self.show_notice)
        editing.step_made.connect(self.show_saved)
        editing.busy_changed.connect(self.show_saved)
        self.show_hint()

    def show_hint(self) -> None:
        self.hint.setText(self._editing.state.tool.hint)
        self.notice.hide()
        self.readout.show()
        self.hint.show()

    def show_notice(self, text: str) -> None:
        self.notice.setText(text)
        self.hint.hide()
        # In a narrow window it needs the readout's room too.
        self.readout.setHidden(self.notice.sizeHint().width() > self.width() / 2)
        self.notice.show()
        self._notice_timer.start()

    def show_saved(self) -> None:
        editing, session = self._editing, self._editing.session
        if editing.busy_with or session is None:
            self.saved.setText(editing.busy_with and f"{editing.busy_with}…")
        elif session.has_unsaved_strokes:
            self.saved.setText("Every stroke is saved")
        else:
            self.saved.setText(
                f"Version {len(session.case.versions)}" if session.case.mask else "No mask yet"
            )
