"""Shows one case after each step of the MS preprocessing. It changes nothing in the case."""

from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QDialog,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from engine.core import Progress, UserError
from engine.imaging import Volume
from engine.preprocessing import STEP_TITLES, BrainStep, PreprocessingFailed
from engine.project import Label, Project
from gui.common.messages import show_failure
from gui.common.tasks import Task
from gui.common.widgets import button, text_label
from gui.common.workspace import Workspace
from gui.viewer.preview import ScanPreview
from gui.viewer.views.overlays import Overlay

_BRAIN = Label(value=1, name="Brain", colour="#3ddc84")
_PANEL_WIDTH = 290


@dataclass(frozen=True, slots=True)
class _Inspection:
    """A case's channels after each preprocessing step (None: as acquired), and what was found."""

    channels_by_step: dict[BrainStep | None, dict[str, Volume]]
    brain: Volume | None
    summary: list[str]
    failure: str


class PreprocessingDialog(QDialog):
    """A preview of the case, beside a switch and a Show button for each preprocessing step."""

    def __init__(self, workspace: Workspace, case_id: str, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Brain preprocessing: {case_id}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(1180, 700)
        self._project, self._case_id = workspace.project, case_id
        self._task: Task | None = None
        self._inspection: _Inspection | None = None
        self.preview = ScanPreview()
        self.switches = {step: QCheckBox(title) for step, title in STEP_TITLES.items()}
        self.show_buttons = {step: QPushButton("Show") for step in (None, *STEP_TITLES)}
        self.summary = text_label(role="muted", wrap=True)
        self.failure = text_label(role="error", wrap=True)
        self.failure.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._bar = QProgressBar(maximum=0)
        self._lay_out()
        self._group = QButtonGroup(self)
        for show in self.show_buttons.values():
            show.setCheckable(True)
            show.clicked.connect(self._show_stage)
            self._group.addButton(show)
        for switch in self.switches.values():
            switch.setChecked(True)
            switch.toggled.connect(self._start)
        self.finished.connect(self._stop)
        self._start()

    def _lay_out(self) -> None:
        steps = QGridLayout()
        steps.setColumnStretch(0, 1)
        for row, (step, show) in enumerate(self.show_buttons.items()):
            show.setAutoDefault(False)
            show.setAccessibleName(f"Show after {STEP_TITLES[step]}" if step else "Show as acquired")
            steps.addWidget(self.switches[step] if step else text_label("As acquired"), row, 0)
            steps.addWidget(show, row, 1)
        panel = QFrame()
        panel.setProperty("role", "card")
        panel.setFixedWidth(_PANEL_WIDTH)
        column = QVBoxLayout(panel)
        column.setSpacing(10)
        column.addWidget(text_label("Steps", "heading"))
        column.addLayout(steps)
        for widget in (self._bar, self.failure, self.summary):
            column.addWidget(widget)
        column.addStretch()
        column.addWidget(text_label("A preview only: each study chooses its own steps.", "muted", wrap=True))
        column.addWidget(button("Close", self.reject))
        layout = QHBoxLayout(self)
        layout.addWidget(panel)
        layout.addWidget(self.preview, 1)

    def _start(self) -> None:
        self._stop()
        project, case_id = self._project, self._case_id
        steps = tuple(step for step, switch in self.switches.items() if switch.isChecked())
        self._show_state("Starting…", "", working=True)
        self._task = Task(
            self, lambda progress: _inspect(project, case_id, steps, progress), self._show_result, self._fail
        )
        self._task.progressed.connect(self._show_progress)

    def _stop(self) -> None:
        if self._task:
            self._task.cancel()

    def _show_progress(self, done: int, total: int, activity: str) -> None:
        if self.sender() is self._task:
            self.summary.setText(f"{activity}…")

    def _show_state(self, summary: str, failure: str, working: bool = False) -> None:
        self._bar.setVisible(working)
        self.summary.setText(summary)
        self.failure.setText(failure)
        self.failure.setVisible(bool(failure))
        stages = self._inspection.channels_by_step if self._inspection and not working else {}
        for step, show in self.show_buttons.items():
            show.setEnabled(step in stages)

    def _fail(self, error: Exception) -> None:
        self._inspection = None
        self.preview.show_volumes({}, None, ())
        self._show_state("", str(error))
        if not isinstance(error, UserError):
            show_failure(self, error)

    def _show_result(self, inspection: _Inspection) -> None:
        self._inspection = inspection
        self._show_state("\n".join(inspection.summary), inspection.failure)
        self.show_buttons[list(inspection.channels_by_step)[-1]].click()

    def _show_stage(self) -> None:
        """Shows the chosen stage at the same place and zoom, so that two can be compared by switching."""
        assert self._inspection is not None
        state = self.preview.state
        step = next(step for step, show in self.show_buttons.items() if show.isChecked())
        was_shown, cursor, cameras = bool(state.channels), state.cursor, dict(state.cameras)
        self.preview.show_volumes(self._inspection.channels_by_step[step], self._inspection.brain, [_BRAIN])
        if brain := self._inspection.brain:  # in outline, since a tint would hide what the steps do
            voxels = brain.to_ras().voxels
            state.set_overlay("mask", Overlay.coloured(lambda box: voxels[box], {1: _BRAIN.colour}, 0))
        if was_shown:
            state.move_cursor(cursor)
            for plane, camera in cameras.items():
                state.set_camera(plane, camera)


def _inspect(project: Project, case_id: str, steps: tuple[BrainStep, ...], progress: Progress) -> _Inspection:
    # Imported here, since SimpleITK is slow to load.
    from engine.exporting import case_settings
    from engine.project import open_head

    case = project.case(case_id)
    head = open_head(project, case, case_settings(case, steps), progress)
    names, space = head.settings.channels, head.settings.reference
    failure = ""
    try:
        head.check()
    except PreprocessingFailed as error:
        failure = f"{error} A study would leave this case out."
    stages = {stage.step: dict(zip(names, stage.channels, strict=True)) for stage in head.stages(space)}
    summary = [f"Shown on the grid of {names[space]}."]
    summary += [
        f"{names[index]} moved {found.shift_mm:.1f} mm; edges agree {found.edge_agreement:.2f}."
        for index, found in head.registrations.items()
    ]
    if brain := head.brain_mask(space):
        summary.append(f"Brain: {brain.grid.volume_ml(brain.voxels.sum()):,.0f} ml.")
        brain = Volume(brain.voxels.view("u1"), brain.grid)
    return _Inspection(stages, brain, summary, failure)
