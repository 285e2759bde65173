"""Works out a proposal in the background, shows it, and starts it."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QGridLayout, QLabel, QProgressBar, QVBoxLayout, QWidget

from engine.core import Progress, UserError, disk_text, duration_text
from engine.runner import Hardware, launch_study
from engine.workflows import StudyProposal, commit_study
from gui.common.messages import show_failure
from gui.common.tasks import Task
from gui.common.widgets import card, text_label
from gui.common.workspace import Workspace

Work = Callable[[Progress], StudyProposal]
_TYPING_PAUSE_MS = 400
_ROWS = ("Split", "Ladder", "Training", "Precision", "Time", "Disk")


class ProposalView(QWidget):
    readiness_changed = Signal(bool)
    started = Signal()

    def __init__(self, workspace: Workspace, make_work: Callable[[], Work]) -> None:
        """`make_work` reads the user's choices on the GUI thread; what it returns runs off it."""
        super().__init__()
        self.proposal: StudyProposal | None = None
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
        for row, title in enumerate(_ROWS):
            self._values[title] = text_label(role="heading" if title == "Time" else "", wrap=True)
            grid.addWidget(text_label(title, "muted"), row, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(self._values[title], row, 1, Qt.AlignmentFlag.AlignTop)
        self._activity = text_label(role="muted")
        self._bar = QProgressBar(maximum=0)
        self.warnings = text_label(role="warning", wrap=True)
        self.problem = text_label(role="error", wrap=True)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self._activity, self._bar, self.problem, self._summary, self.warnings):
            layout.addWidget(widget)
        layout.addStretch()

    def refresh(self) -> None:
        self._show(None, activity="Checking the cases…")
        self._stale = True
        self._delay.start()

    def stop(self) -> None:
        self._delay.stop()
        self._stale = False
        if self._task:
            self._task.cancel()

    def start_study(self, hardware: Hardware) -> None:
        proposal = self.proposal
        if proposal is None:
            return

        def finish(_: None) -> None:
            self._workspace.studies_changed.emit()
            self._workspace.study_requested.emit(proposal.study.name)
            self.started.emit()

        self._show(None, activity="Starting…")
        Task(self, lambda _: launch_study(commit_study(proposal.study), hardware), finish, self._fail)

    def _begin(self) -> None:
        """One at a time: two trials side by side would each measure a slower machine."""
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

    def _show_if_current(self, proposal: StudyProposal) -> None:
        if not self._stale:
            self._show(proposal)

    def _end(self) -> None:
        self._task = None
        if not self._delay.isActive():
            self._begin()

    def _fail(self, error: Exception) -> None:
        if not self._stale:
            self._show(None, problem=str(error) if isinstance(error, UserError) else "Something went wrong.")
        if not isinstance(error, UserError):
            show_failure(self, error)

    def _show(self, proposal: StudyProposal | None, activity: str = "", problem: str = "") -> None:
        self.proposal = proposal
        warnings = "\n".join(proposal.warnings) if proposal else ""
        for label, text in ((self._activity, activity), (self.problem, problem), (self.warnings, warnings)):
            label.setText(text)
            label.setVisible(bool(text))
        self._bar.setVisible(bool(activity))
        self._summary.setVisible(proposal is not None)
        if proposal:
            for title, text in _summary(proposal).items():
                self._values[title].setText(text)
        self.readiness_changed.emit(proposal is not None)


def _summary(proposal: StudyProposal) -> dict[str, str]:
    study, precision = proposal.study, proposal.precision
    record, split = study.record, study.record.split
    sides = [
        f"{len(cases)} cases ({len({study.groups[case] for case in cases})} patients) {purpose}"
        for cases, purpose in (
            (split.pool, "to train on"),
            (split.validation, "to validate on"),
            (split.test, "to test on"),
        )
        if cases
    ]
    remaining = " Each size is also scored on the patients it did not train on." * record.scored_on_remaining
    repeats = len(record.orders)
    each = "once" if repeats == 1 else f"{repeats} times"
    kept = sum(run.result_path.exists() for run in study.runs)
    time = f"About {duration_text(proposal.estimate.seconds)}, with {proposal.devices}."
    if proposal.full_length:
        time += f" At full length it would take about {duration_text(proposal.full_length.seconds)}."
    spread = "as in your last study" if precision.measured else "an assumption until a study has run"
    return {
        "Split": f"{'; '.join(sides)}. No patient is on two sides.{remaining}",
        "Ladder": f"{', '.join(map(str, record.sizes))} cases, {each} each: "
        f"{len(record.sizes) * repeats} runs{f', of which {kept} are done and kept' if kept else ''}.",
        "Training": f"Recipe {record.recipe.name}. {_length_text(proposal)}",
        "Precision": f"This test set gives the mean Dice to about ±{precision.margin:.2g}, "
        f"if cases differ by {precision.dice_sd:.2g} ({spread}).",
        "Time": time,
        "Disk": f"About {disk_text(proposal.estimate.disk_bytes)}.",
    }


def _length_text(proposal: StudyProposal) -> str:
    record = proposal.study.record
    if record.training_length is None:
        return (
            f"About {record.plan.steps:,} updates a run. The study first checks that this is enough; "
            "if not, it trains for longer, and takes longer."
        )
    most = "Up to " if record.training_length.source == "recipe" else ""
    shortened = (
        " That is shortened, so the curve may be limited by training time." if proposal.full_length else ""
    )
    return f"{most}{record.training_length.steps:,} updates a run.{shortened}"
