"""Segment new scans: a model, a queue of scans, and each result."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QSplitter, QStackedLayout, QVBoxLayout, QWidget

from engine.core import Progress, UserError, texts
from engine.importing import ImportProposal, ImportResult, propose
from engine.prediction import Queue, add_predictions, plan_queue, segment_scans, summary_text
from gui.common.file_choosers import DropTarget, ask_files, ask_folder
from gui.common.messages import show_failure, show_output_failure
from gui.common.tasks import Task
from gui.common.widgets import button, empty_state, opened, text_label
from gui.common.workspace import Workspace
from gui.importing.pairing import PATIENT, PairingModel, PairingTable
from gui.segment.model_picker import ModelPicker
from gui.segment.queue_panel import QueuePanel
from gui.segment.result_view import ResultView


class SegmentScreen(QWidget):
    _outcome_ready = Signal(object)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._paths: list[Path] = []
        self._queue: Queue | None = None
        self._task: Task | None = None
        self.picker = ModelPicker(workspace)
        self.panel = panel = QueuePanel(workspace.project.root)
        self.result = ResultView()
        self._blank = empty_state(
            "auto-fix",
            "Drop new scans here",
            "Files or folders in any format that can be imported. The model runs on this computer.",
            button("Choose a folder…", self._ask_folder, "folder-outline", primary=True),
            button("Choose files…", self._ask_files, "file-outline"),
        )
        self._split = QSplitter(childrenCollapsible=False)
        self._split.addWidget(panel)
        self._split.addWidget(self.result)
        self._split.setStretchFactor(1, 1)
        self._split.setSizes([400, 860])
        self._pages = QStackedLayout()
        self._pages.addWidget(self._blank)
        self._pages.addWidget(self._split)
        layout = QVBoxLayout(self)
        layout.addWidget(self.picker)
        layout.addLayout(self._pages, 1)

        panel.add_folder.clicked.connect(self._ask_folder)
        panel.add_files.clicked.connect(self._ask_files)
        panel.pairing.clicked.connect(self.edit_pairing)
        panel.clear.clicked.connect(self._clear)
        panel.start.clicked.connect(lambda: self._start())
        panel.stop.clicked.connect(lambda: self._task and self._task.cancel())
        panel.add_to_project.clicked.connect(self._add_to_project)
        panel.queue.itemSelectionChanged.connect(self._refresh)
        self.picker.chosen.connect(self._change_model)
        self.picker.loading_changed.connect(self._refresh)
        self._outcome_ready.connect(self._show_outcome, Qt.ConnectionType.QueuedConnection)
        DropTarget(self, self.add_paths)
        self._refresh()

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def use_model(self, path: Path) -> None:
        if self.is_busy:
            self._workspace.status_posted.emit("Stop the queue before choosing another model.")
        else:
            self.picker.use(path)

    def add_paths(self, paths: list[Path]) -> None:
        """Queues the scans in these files and folders. An ONNX file among them becomes the model."""
        if self.is_busy:
            self._workspace.status_posted.emit("Wait for the queue, or stop it, before adding scans.")
            return
        models = [path for path in paths if path.suffix.lower() == ".onnx"]
        self._paths += [path for path in paths if path not in models and path not in self._paths]
        if models:
            self.use_model(models[0])
        else:
            self._find_scans()

    def edit_pairing(self) -> None:
        """Opens the table that says which file is which case and channel."""
        if not (self._queue and self.picker.model):
            return
        proposal, channels = self._queue.proposal, self.picker.model.card.channels
        dialog = QDialog(self)
        dialog.setWindowTitle("Cases and channels")
        dialog.resize(940, 520)
        table = PairingTable()
        table.show_pairing(PairingModel(proposal))
        table.hideColumn(PATIENT)
        layout = QVBoxLayout(dialog)
        hint = f"The model takes {', '.join(channels)}. Double-click a case, role or channel to change it."
        layout.addWidget(text_label(hint, wrap=True))
        layout.addWidget(table)
        layout.addWidget(button("Done", dialog.accept, primary=True), alignment=Qt.AlignmentFlag.AlignRight)
        dialog.finished.connect(lambda: self._plan(lambda _: proposal))
        opened(dialog)

    def _ask_folder(self) -> None:
        ask_folder(self, "Scans to segment", self.add_paths)

    def _ask_files(self) -> None:
        ask_files(self, "Scans to segment", self.add_paths)

    def _change_model(self) -> None:
        self._show_queue(None)
        if self._task:  # scans were dropped while the model was opening
            self._task.cancel()
            self._task.ended.connect(self._change_model)
        else:
            self._find_scans()

    def _find_scans(self) -> None:
        self._paths = paths = [path for path in self._paths if path.exists()]
        if paths and self.picker.model:
            channels = self.picker.model.card.channels
            self._plan(lambda progress: propose(paths, channels=channels, progress=progress))
        else:
            self.panel.status.setText("Choose a model above." if paths else "")
            self._refresh()

    def _plan(self, get_proposal: Callable[[Progress], ImportProposal]) -> None:
        if model := self.picker.model:
            self._run(
                lambda progress: plan_queue(get_proposal(progress), model.card.channels), self._show_queue
            )

    def _show_queue(self, queue: Queue | None) -> None:
        self._queue = queue
        self.panel.queue.show_queue(queue)
        counts, assumed = {}, []
        if queue:
            assumed = [note for note in queue.notes if note.code == "channel-order"]
            counts = {"ready": len(queue.cases), "cannot be segmented": len(queue.refused)}
            counts["passed over, being masks or other series"] = (
                queue.mask_count + len(queue.notes) - len(assumed)
            )
        lines = [" · ".join(f"{n:,} {what}" for what, n in counts.items() if n)]
        self.panel.status.setText("\n".join([*lines, *dict.fromkeys(texts(assumed))]))
        self._refresh()

    def _clear(self) -> None:
        self._paths = []
        self._show_queue(None)

    def _waiting(self) -> Queue | None:
        done = {result.case.id for result in self.panel.queue.results}
        cases = [case for case in self._queue.cases if case.id not in done] if self._queue else []
        return replace(self._queue, cases=cases) if self._queue and cases else None

    def _start(self, overwrite: bool = False) -> None:
        model, queue, format = self.picker.model, self._waiting(), self.panel.format.currentData()
        try:
            folder = self.panel.output_folder()
        except UserError as error:
            show_failure(self, error)
            return

        def finish(outcomes: list[Any]) -> None:
            root = self._workspace.project.root
            shown = f"the project's {folder.relative_to(root)}" if folder.is_relative_to(root) else folder
            self.panel.status.setText(f"{summary_text(outcomes)} The results are in {shown}")

        def fail(error: Exception) -> None:
            self._task = None
            self._show_queue(self._queue)
            show_output_failure(self, error, lambda: self._start(overwrite=True))

        if model and queue:
            self._run(
                lambda p: segment_scans(model, queue, folder, format, self._outcome_ready.emit, p, overwrite),
                finish,
                fail,
            )

    def _show_outcome(self, outcome: Any) -> None:
        if self._queue:
            self.panel.queue.show_outcome(outcome)
            self._refresh()

    def _add_to_project(self) -> None:
        selected, project = self.panel.queue.selected_results, self._workspace.project
        results = selected if len(selected) > 1 else self.panel.queue.results

        def finish(result: ImportResult) -> None:
            problems = [f"{problem.case}: {problem.text}" for problem in result.problems]
            more = [f"…and {len(problems) - 2:,} more."] if problems[2:] else []
            self.panel.status.setText("\n".join([result.summary, *problems[:2], *more]))

        if queue := self._queue:
            self._workspace.save_requested.emit()
            task = self._run(
                lambda progress: add_predictions(project, results, queue.proposal, progress), finish
            )
            task.ended.connect(self._workspace.cases_changed)

    def _run(
        self,
        work: Callable[[Progress], Any],
        on_result: Callable[[Any], None],
        on_failure: Callable[[Exception], None] | None = None,
    ) -> Task:
        def show_progress(done: int, total: int, activity: str) -> None:
            self.panel.bar.setRange(0, total)
            self.panel.bar.setValue(done)
            self.panel.status.setText(activity)

        def deliver(result: Any) -> None:
            self._task = None
            on_result(result)

        def end() -> None:
            if self._task is task:
                self._task = None
                self.panel.status.setText("Stopped. Results so far are kept.")
            self._refresh()

        self._task = task = Task(self, work, deliver, on_failure)
        task.progressed.connect(show_progress)
        task.ended.connect(end)
        show_progress(0, 0, "")
        self._refresh()
        return task

    def _refresh(self) -> None:
        panel, idle = self.panel, not self.is_busy
        self._pages.setCurrentWidget(self._split if self._paths else self._blank)
        for widget in (
            self.picker.choices,
            self.picker.open_file,
            panel.add_folder,
            panel.add_files,
            panel.clear,
            panel.format,
        ):
            widget.setEnabled(idle)
        panel.pairing.setEnabled(idle and self._queue is not None)
        panel.only_doubtful.setVisible(bool(panel.queue.outcomes))
        panel.bar.setVisible(not idle)
        panel.stop.setVisible(not idle)
        panel.start.setVisible(idle)
        panel.start.setEnabled(idle and self._waiting() is not None and not self.picker.is_loading)
        selected = len(panel.queue.selected_results)
        panel.add_to_project.setText(f"Add {f'these {selected}' if selected > 1 else 'all'} to project")
        panel.add_to_project.setEnabled(idle and bool(panel.queue.results) and not self.picker.is_loading)
        if self.picker.model:
            proposal = self._queue.proposal if self._queue else ImportProposal()
            self.result.show_outcome(panel.queue.current_outcome, proposal, self.picker.model.card)
