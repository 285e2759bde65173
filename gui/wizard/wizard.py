"""The wizard: two pages of questions, then the study that they lead to."""

from collections.abc import Sequence

from PySide6.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QPushButton,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from engine.core import Progress
from engine.project import Snapshot
from engine.studies import StudyRequest, read_case_list
from engine.workflows import Estimator
from gui.common.small_screens import scrolling
from gui.common.tasks import Task
from gui.common.theme import icon
from gui.common.widgets import button, empty_state, text_label
from gui.common.workspace import Workspace
from gui.wizard.advanced import AdvancedPanel
from gui.wizard.goal_page import GoalPage
from gui.wizard.preview import Preview, preview_of
from gui.wizard.preview_view import PreviewView, Work
from gui.wizard.questions import SubjectPage

_STEP_TITLES = ("Structures and cases", "Target and time", "Check and start")


class StudyWizard(QDialog):
    def __init__(
        self, workspace: Workspace, selected_ids: Sequence[str], parent: QWidget | None = None
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("New study")
        self.resize(920, 620)
        self._workspace, self._selected_ids = workspace, selected_ids
        self._estimator = Estimator()
        self._case_ids: list[str] = []
        self.advanced = AdvancedPanel()
        self.review = PreviewView(workspace, self._make_work)
        self.advanced.changed.connect(self.review.refresh)
        self.review.readiness_changed.connect(self._update_buttons)
        self.review.started.connect(self.accept)
        self.finished.connect(self.review.stop)

        self._step = text_label(role="muted")
        self._pages = QStackedWidget()
        self._back = button("Back", lambda: self._go(-1))
        self.next_button = button("Next", lambda: self._go(1), primary=True)
        self.next_button.setDefault(True)
        self.next_button.setEnabled(False)
        self.advanced_button = QPushButton(icon("tune"), "Advanced", autoDefault=False)
        self.advanced_button.setCheckable(True)
        buttons = QHBoxLayout()
        buttons.addWidget(self.advanced_button)
        buttons.addStretch()
        for widget in (button("Cancel", self.reject), self._back, self.next_button):
            buttons.addWidget(widget)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(24, 18, 24, 18)
        layout.setSpacing(12)
        layout.addWidget(self._step)
        layout.addWidget(self._pages, stretch=1)
        layout.addLayout(buttons)
        for widget in (self._back, self.advanced_button):
            widget.hide()
        Task(self, lambda _: workspace.project.snapshot(), self._build_pages)

    def _build_pages(self, snapshot: Snapshot) -> None:
        if not snapshot.labels_in(snapshot.labelled().values()):
            explanation = "A study learns from masks. Import some, or draw them in the viewer."
            self._pages.addWidget(empty_state("draw", "No case has a mask yet", explanation))
            return
        self._case_ids = list(snapshot.cases)
        self.subject = SubjectPage(snapshot, self._selected_ids)
        self.subject.changed.connect(self._update_buttons)
        self.goal = GoalPage(snapshot.cases.values())
        last_page = QWidget()
        columns = QHBoxLayout(last_page)
        columns.setContentsMargins(0, 0, 0, 0)
        columns.setSpacing(20)
        columns.addWidget(scrolling(self.review), stretch=1)
        scroller = scrolling(self.advanced)
        scroller.setFixedWidth(350)
        columns.addWidget(scroller)
        scroller.hide()
        self.advanced_button.toggled.connect(scroller.setVisible)
        for page in (scrolling(self.subject), scrolling(self.goal), last_page):
            self._pages.addWidget(page)
        self._update_buttons()
        self.next_button.setFocus()
        self.review.refresh()  # the slow part is done while the user reads the questions

    @property
    def _on_last_page(self) -> bool:
        return self._pages.currentIndex() == len(_STEP_TITLES) - 1

    def _go(self, pages: int) -> None:
        if pages > 0 and self._on_last_page:
            self.review.start_study(self.advanced.hardware)
            return
        self._pages.setCurrentIndex(self._pages.currentIndex() + pages)
        if pages > 0:
            self.goal.set_labels(self.subject.labels)
            self.review.refresh(at_once=True)
        self._update_buttons()

    def _update_buttons(self) -> None:
        index = self._pages.currentIndex()
        self._step.setText(f"Step {index + 1} of {len(_STEP_TITLES)}  ·  {_STEP_TITLES[index]}")
        self._back.setVisible(index > 0)
        self.advanced_button.setVisible(self._on_last_page)
        self.next_button.setText("Start" if self._on_last_page else "Next")
        self.next_button.setEnabled(
            self.review.study is not None if self._on_last_page else bool(self.subject.label_values)
        )

    def _make_work(self) -> Work:
        answers = self.subject.answers() | self.goal.answers() | self.advanced.answers()
        case_lists, hardware = self.advanced.case_lists, self.advanced.hardware
        project, case_ids, estimator = self._workspace.project, self._case_ids, self._estimator

        def work(progress: Progress) -> Preview:
            listed = {name: read_case_list(path, case_ids) for name, path in case_lists.items()}
            study = estimator.propose(
                project, StudyRequest.model_validate(answers | listed), hardware, progress
            )
            return preview_of(study, estimator, hardware, progress)

        return work
