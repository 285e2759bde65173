"""Runs the demo, and leads through it from a line above the project's screens."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QHBoxLayout

from engine.core import Progress
from engine.demo import OUTPUT_NAMES, Outline, draft_a_phantom, prompted_phantom_id, run_demo
from gui.common.tasks import Task
from gui.common.theme import icon
from gui.common.widgets import action_button, button, text_label
from gui.common.workspace import CaseRequest, Workspace

_TRAINING = "The demo trains networks on more and more phantoms: synthetic scans with known masks."
_MEANWHILE = "It takes about two minutes. Meanwhile, try a box."
_FINISHED = "The study has finished. Drag the curve's orange line to try another target"
_STOPPED = "The demo has stopped. Start it again in the same folder, and it goes on from here."
_BOX = "Drag a box around the organ in one view, then in a second. Enter keeps the outline."
_DRAFT = (
    "This phantom had no mask, so the study's model drafted one. Correct it (4 is the brush), or approve it."
)


class DemoGuide(QFrame):
    finished = Signal()
    _started = Signal(str)

    def __init__(self, workspace: Workspace, cohort: str) -> None:
        super().__init__()
        self._workspace = workspace
        self._study_name = ""
        self._prompted_id = prompted_phantom_id(cohort) or ""
        self._drafted_id = ""
        self._is_finished = False
        self._state = f"{_TRAINING} {_MEANWHILE}" if self._prompted_id else _TRAINING
        self.setProperty("role", "guide")
        self.label = text_label(self._state, wrap=True)
        self.curve_button = button("See the curve", self._show_curve)
        self.box_button = button("Try a box", self._try_box)
        self.draft_button = button("Open a draft", self._open_draft)
        self.draft_button.setToolTip("A model drafts once the study has trained it.")
        close = QAction(icon("close"), "Close this guide", self)
        close.triggered.connect(self.hide)
        row = QHBoxLayout(self)
        row.setContentsMargins(12, 4, 6, 4)
        row.addWidget(self.label, 1)
        for each in (self.curve_button, self.box_button, self.draft_button):
            row.addWidget(each)
            each.setEnabled(False)
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Enter and Space belong to the viewer
            each.setVisible(bool(self._prompted_id))
        row.addWidget(action_button(close))

        def work(progress: Progress) -> Outline | None:
            run_demo(workspace.project, cohort, progress, lambda study: self._started.emit(study.name))
            return draft_a_phantom(workspace.project, cohort)

        self._started.connect(self._follow, Qt.ConnectionType.QueuedConnection)
        self._task = Task(self, work, self._finish)
        self._task.progressed.connect(self._post_progress)
        self._task.ended.connect(self._end)

    def cancel(self) -> None:
        self._task.cancel()

    def _post_progress(self, done: int, total: int, activity: str) -> None:
        self._workspace.status_posted.emit(f"Demo – {activity}")

    def _follow(self, study_name: str) -> None:
        self._study_name = study_name
        self.curve_button.setEnabled(True)
        self.box_button.setEnabled(True)
        self._workspace.cases_changed.emit()
        self._show_curve()

    def _finish(self, draft: Outline | None) -> None:
        self._drafted_id, self._is_finished = draft.case_id if draft else "", True
        self.draft_button.setEnabled(draft is not None)
        self._say(f"{_FINISHED}, or open a draft by its model." if draft else f"{_FINISHED}.")
        left = f"The demo has left {', '.join(OUTPUT_NAMES)} in {self._workspace.project.root}"
        self._workspace.status_posted.emit(left)
        self.finished.emit()

    def _end(self) -> None:
        if not self._is_finished:
            self._say(_STOPPED)

    def _say(self, state: str) -> None:
        self._state = state
        self.label.setText(state)

    def _show_curve(self) -> None:
        self.label.setText(self._state)
        self._workspace.study_requested.emit(self._study_name)

    def _try_box(self) -> None:
        self.label.setText(_BOX)
        self._workspace.case_requested.emit(CaseRequest(self._prompted_id, prompting=True))

    def _open_draft(self) -> None:
        self.label.setText(_DRAFT)
        self._workspace.case_requested.emit(CaseRequest(self._drafted_id))
