"""The row above the worklist: progress toward the required size, and the jobs that a model helps with."""

from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout, QMenu, QProgressBar, QVBoxLayout

from engine.assist import Batch, BatchOrder, ReviewQueue
from engine.core import Progress
from engine.project import Case, Project
from gui.cases.columns import NEXT, SUSPICION
from gui.common.tasks import Task
from gui.common.widgets import button, opened, text_label
from gui.common.workspace import Workspace

if TYPE_CHECKING:
    from engine.assist import Goal
    from gui.cases.second_reader import SecondReaderDialog

_SETTLE_MS = 150
_NO_STUDY = "Double-click a case to see or draw its mask. A study then says how many cases you need."


class LabellingBar(QFrame):
    list_made = Signal(str)  # the key of the column that holds it

    def __init__(self, workspace: Workspace, shown_cases: Callable[[], Collection[Case]]) -> None:
        super().__init__()
        self._workspace = workspace
        self._shown_cases = shown_cases
        self._goal: Goal | None = None
        self._sentence = ""
        self._job: Task | None = None
        self._goal_task: Task | None = None
        self._timer = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._timer.timeout.connect(self._read_goal)
        self.setProperty("role", "card")
        self.label = text_label(wrap=True)
        self.bar = QProgressBar()
        self.stop_button = button("Stop", self._stop)
        self.extend_button = button("Extend the study…", self._extend, "chart-line-variant")
        self.review_button = button("Review masks", self._review, "magnify-scan")
        self.review_button.setToolTip("Rank the masks by how likely they are to be wrong. It takes minutes.")
        self.next_button = button("Label next", lambda: None, "playlist-edit")
        menu = QMenu(self)
        menu.addAction("At random (keeps the forecast valid)", partial(self.choose_next, "random"))
        menu.addAction("Where the model is unsure", partial(self.choose_next, "model"))
        self.next_button.setMenu(menu)
        second = button("Second reader…", self.open_second_reader, "account-multiple-outline")

        status = QVBoxLayout()
        status.setSpacing(4)
        status.addWidget(self.label)
        status.addWidget(self.bar)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(12, 7, 8, 7)
        layout.addLayout(status, 1)
        layout.addSpacing(12)
        for widget in (self.stop_button, self.extend_button, self.next_button, self.review_button, second):
            layout.addWidget(widget)
        workspace.studies_changed.connect(self.refresh)
        self._show_status()

    def refresh(self) -> None:
        """Works out the labelling goal again, once the changes have paused."""
        self._timer.start()

    def choose_next(self, order: BatchOrder) -> None:
        """Chooses the batch of cases to label next, in the background."""

        def announce(batch: Batch) -> None:
            self._announce(NEXT, f"Next to label: {len(batch.cases):,}. Open the first case to begin.")

        self._run(partial(_choose_batch, self._workspace.project, order), announce)

    def open_second_reader(self) -> "SecondReaderDialog":
        from gui.cases.second_reader import SecondReaderDialog

        self._workspace.save_requested.emit()
        dialog = SecondReaderDialog(self._workspace, self)
        opened(dialog)
        return dialog

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def _review(self) -> None:
        def announce(queue: ReviewQueue) -> None:
            self._announce(SUSPICION, " ".join([queue.summary, *queue.notes[:1]]))

        self._run(partial(_review_masks, self._workspace.project), announce)

    def _announce(self, key: str, text: str) -> None:
        self._workspace.status_posted.emit(text)
        self.list_made.emit(key)

    def _extend(self) -> None:
        if self._goal:
            self._workspace.extend_study_requested.emit(self._goal.study.name)

    def _run(self, work: Callable[[Progress], Any], on_result: Callable[[Any], object]) -> None:
        self._workspace.save_requested.emit()
        self._job = Task(self, work, on_result)
        self._job.progressed.connect(self._show_progress)
        self._job.ended.connect(self._end_job)
        self._show_status()
        self._show_progress(0, 0, "Starting")

    def _stop(self) -> None:
        if self._job:
            self._job.cancel()

    def _end_job(self) -> None:
        self._job = None
        self._show_status()

    def _read_goal(self) -> None:
        def show(goal: "Goal | None", sentence: str) -> None:
            self._goal, self._sentence = goal, sentence
            self._show_status()

        if self._goal_task:
            self._goal_task.cancel()
        if self.isVisible():
            project, cases = self._workspace.project, list(self._shown_cases())
            self._goal_task = Task(
                self,
                lambda _: _labelling_goal(project, cases),
                lambda goal: show(goal, goal.sentence if goal else _NO_STUDY),
                lambda error: show(None, str(error)),
            )

    def _show_progress(self, done: int, total: int, activity: str) -> None:
        self.label.setText(f"{activity}…")
        self.bar.setRange(0, total)
        self.bar.setValue(min(done, total))
        self.bar.show()

    def _show_status(self) -> None:
        goal, busy = self._goal, self._job is not None
        self.stop_button.setVisible(busy)
        self.extend_button.setVisible(bool(goal and (goal.new or goal.changed)) and not busy)
        self.review_button.setEnabled(not busy)
        self.next_button.setEnabled(not busy)
        if not busy:
            if goal and goal.required:
                self._show_progress(goal.labelled, goal.required, "")
            self.bar.setVisible(bool(goal and goal.required))
            self.label.setText(self._sentence)


# These import the engine on their own thread, so that the window's first screen does not wait for it.
def _review_masks(project: Project, progress: Progress) -> ReviewQueue:
    from engine.assist import review_masks
    from engine.runner import Hardware

    return review_masks(project, Hardware(), progress=progress)


def _choose_batch(project: Project, order: BatchOrder, progress: Progress) -> Batch:
    from engine.assist import choose_batch

    return choose_batch(project, order, progress=progress)


def _labelling_goal(project: Project, cases: list[Case]) -> "Goal | None":
    from engine.assist import labelling_goal

    return labelling_goal(project, project.saved_snapshot(cases))
