"""Works out a study's preview in the background, shows it, and starts it."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLabel, QProgressBar, QVBoxLayout, QWidget

from engine.core import Progress, UserError
from engine.runner import Hardware, launch_study
from engine.studies import Study
from engine.weights import FEATURE_WEIGHTS, WEIGHTS_MISSING
from gui.common.messages import show_failure
from gui.common.tasks import Task
from gui.common.weights_offer import offer_weights
from gui.common.widgets import Banner, button, card, text_label
from gui.common.workspace import Workspace
from gui.wizard.preview import PREVIEW_ROWS, Preview

Work = Callable[[Progress], Preview]
_TYPING_PAUSE_MS = 400
_WEIGHTS_OFFER = "With pretrained weights, a network often needs far fewer cases. They are not installed yet."


class PreviewView(QWidget):
    readiness_changed = Signal(bool)
    started = Signal()

    def __init__(self, workspace: Workspace, make_work: Callable[[], Work]) -> None:
        """Builds the view. `make_work` reads the choices on the GUI thread; what it returns runs off it."""
        super().__init__()
        self._preview: Preview | None = None
        self._workspace, self._make_work = workspace, make_work
        self._task: Task | None = None
        self._stale = False
        self._delay = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._delay.timeout.connect(self._begin)

        self._summary = card()
        grid = QGridLayout(self._summary)
        grid.setContentsMargins(16, 14, 16, 14)
        grid.setSpacing(12)
        grid.setColumnStretch(1, 1)
        self._values: dict[str, QLabel] = {}
        for row, (key, title) in enumerate(PREVIEW_ROWS.items()):
            self._values[key] = text_label(role="heading" if key == "time" else "", wrap=True)
            grid.addWidget(text_label(title, "muted"), row, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(self._values[key], row, 1, Qt.AlignmentFlag.AlignTop)
        self._activity = text_label(role="muted")
        self._bar = QProgressBar(maximum=0)
        self.warnings = text_label(role="warning", wrap=True)
        self.problem = text_label(role="error", wrap=True)
        self.accept_unfinished = QCheckBox("These masks are as they should be: start anyway")
        self.accept_unfinished.hide()
        self.accept_unfinished.toggled.connect(lambda _: self.readiness_changed.emit(self.study is not None))
        self.weights_banner = Banner()
        self.weights_button = button(
            "Get them…", lambda: offer_weights(self, FEATURE_WEIGHTS, lambda _: self.refresh()), "download"
        )
        self.weights_banner.row.addWidget(self.weights_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (
            self._activity,
            self._bar,
            self.problem,
            self.weights_banner,
            self._summary,
            self.warnings,
            self.accept_unfinished,
        ):
            layout.addWidget(widget)
        layout.addStretch()

    @property
    def study(self) -> Study | None:
        """The study, once it is ready to start."""
        preview = self._preview
        if preview is None or (preview.asks_about_unfinished and not self.accept_unfinished.isChecked()):
            return None
        return preview.study

    def refresh(self, at_once: bool = False) -> None:
        """Works out the preview again, by default after a pause in the typing."""
        self._show(None, activity="Checking the cases…")
        self._stale = True
        self._delay.start(0 if at_once else _TYPING_PAUSE_MS)

    def stop(self) -> None:
        self._delay.stop()
        self._stale = False
        if self._task:
            self._task.cancel()

    def start_study(self, hardware: Hardware) -> None:
        study = self.study
        if study is None:
            return

        def finish(_: None) -> None:
            self._workspace.studies_changed.emit()
            self._workspace.study_requested.emit(study.name)
            self.started.emit()

        self._show(None, activity="Starting…")
        Task(self, lambda _: launch_study(study.store(), hardware), finish, self._fail)

    def _begin(self) -> None:
        """Starts the next preview. One at a time: two trials would each measure a slower machine."""
        if self._task or not self._stale:
            return
        self._stale = False
        try:
            work = self._make_work()
        except UserError as error:
            self._fail(error)
            return
        self._task = Task(self, work, self._show_if_current, self._fail)
        self._task.progressed.connect(lambda done, total, activity: self._activity.setText(f"{activity}…"))
        self._task.ended.connect(self._end)

    def _show_if_current(self, preview: Preview) -> None:
        if not self._stale:
            self._show(preview)

    def _end(self) -> None:
        self._task = None
        if not self._delay.isActive():
            self._begin()

    def _fail(self, error: Exception) -> None:
        if not self._stale:
            self._show(None, problem=str(error) if isinstance(error, UserError) else "Something went wrong.")
            if isinstance(error, UserError) and error.notice.code == WEIGHTS_MISSING:
                self._show(None)
                self.weights_banner.say("A pretrained start needs its weights, which are not installed yet.")
        if not isinstance(error, UserError):
            show_failure(self, error)

    def _show(self, preview: Preview | None, activity: str = "", problem: str = "") -> None:
        self._preview = preview
        self.accept_unfinished.setVisible(preview is not None and preview.asks_about_unfinished)
        warnings = "\n".join(preview.warnings) if preview else ""
        for label, text in ((self._activity, activity), (self.problem, problem), (self.warnings, warnings)):
            label.setText(text)
            label.setVisible(bool(text))
        self._bar.setVisible(bool(activity))
        self.weights_banner.say(_WEIGHTS_OFFER if preview and preview.lacks_weights else "")
        self._summary.setVisible(preview is not None)
        if preview:
            for key, text in preview.rows.items():
                self._values[key].setText(text)
        self.readiness_changed.emit(self.study is not None)
