"""The buttons that act on a study. Each does its work in the background."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QMenu, QPushButton, QWidget

from engine.core import Notice, Progress, texts
from engine.runner import launch_study, pause_study
from engine.studies import Study, delete_study
from engine.workflows import export_model
from gui.common.messages import ask, show_output_failure
from gui.common.tasks import Task
from gui.common.widgets import button
from gui.common.workspace import Workspace
from gui.curve.watching import StudiesState
from gui.wizard.nnunet import export_ladder, import_results


class StudyActions(QWidget):
    acted = Signal()

    def __init__(self, workspace: Workspace, plateau_gain: Callable[[], float]) -> None:
        super().__init__()
        self._workspace, self._plateau_gain = workspace, plateau_gain
        self._shown = StudiesState()
        self._tasks: dict[QPushButton, Task] = {}
        self.pause = button("Pause", self._pause, "pause")
        self.pause.setToolTip("Stops training. Finished runs are kept, and Resume goes on from here.")
        self.resume = button("Resume", self._resume, "play", primary=True)
        self.extend = button("Extend…", self.ask_extension, "stairs-up")
        self.extend.setToolTip("More sizes, more repeats, longer training, or newly labelled cases.")
        self.export = button("Export model…", self._ask_model_path, "export-variant")
        self.report = button("Report…", self._ask_report_path, "file-document-outline")
        self.nnunet = QPushButton("nnU-Net")
        self.nnunet.setMenu(menu := QMenu(self.nnunet))
        self.export_ladder = menu.addAction("Export the ladder for nnU-Net…", self._export_ladder)
        menu.addAction("Import nnU-Net results…", self.import_results)
        self.delete = button("", self._ask_deletion, "trash-can-outline")
        self.delete.setToolTip("Delete this study")
        self.delete.setAccessibleName("Delete study")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (
            self.pause,
            self.resume,
            self.extend,
            self.export,
            self.nnunet,
            self.report,
            self.delete,
        ):
            layout.addWidget(widget)

    def show_state(self, shown: StudiesState) -> None:
        self._shown = shown
        state = shown.progress.state if shown.progress else "finished"
        results = shown.results[shown.study.name] if shown.study else ()
        has_models = bool(shown.study and not shown.study.record.trained_by)
        self.export_ladder.setEnabled(has_models)
        self.pause.setVisible(state == "running")
        self.resume.setVisible(state in ("paused", "failed"))
        for widget, possible in (
            (self.pause, True),
            (self.resume, self.delete not in self._tasks),
            (self.extend, state != "running" and has_models),
            (self.export, has_models and any(not result.failure for _, result in results)),
            (self.report, bool(results)),
            (self.delete, state != "running" and not self._tasks),
        ):
            widget.setEnabled(possible and widget not in self._tasks)

    def ask_extension(self) -> None:
        if study := self._shown.study:
            self._workspace.extend_study_requested.emit(study.name)

    def import_results(self) -> None:
        import_results(self, self._workspace, self._shown.study)

    def cancel(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    def export_to(self, study: Study, path: Path, overwrite: bool = False) -> None:
        """Saves the study's model as `path`, and warns if the study is outdated."""
        warnings: list[Notice] = []

        def export(_: Progress) -> None:
            warnings.extend(export_model(study, path, overwrite=overwrite))

        def warn() -> None:
            if warnings:
                text = " ".join(["The model is saved, but its study is outdated.", *texts(warnings)])
                ask(self, text, "Bring up to date…", "Close", self.ask_extension)

        self._run(
            self.export,
            "Exporting the model…",
            export,
            f"Saved {path}",
            warn,
            partial(self.export_to, study, path, True),
        )

    def report_to(self, study: Study, path: Path, overwrite: bool = False) -> None:
        """Writes the study's report as `path`, and offers to open it."""
        gain = self._plateau_gain()

        def write(progress: Progress) -> None:
            from engine.report import write_report  # matplotlib is slow to load

            write_report(Study.open(study.project, study.name), path, gain, progress, overwrite)

        offer, again = partial(self._offer, path), partial(self.report_to, study, path, True)
        self._run(self.report, "Writing the report…", write, f"Saved {path}", offer, again)

    def _export_ladder(self) -> None:
        if study := self._shown.study:
            export_ladder(self, self._workspace, study)

    def _pause(self) -> None:
        if study := self._shown.study:
            self._run(self.pause, "Pausing…", lambda _: pause_study(study), f"Paused {study.name}")

    def _resume(self) -> None:
        if study := self._shown.study:
            self._run(self.resume, "Resuming…", lambda _: launch_study(study), "")

    def _ask_model_path(self) -> None:
        self._ask_path("Export the study's model", {"ONNX model": "onnx"}, self.export_to)

    def _ask_report_path(self) -> None:
        self._ask_path("Save the report", {"PDF": "pdf", "Web page": "html"}, self.report_to)

    def _ask_path(self, title: str, kinds: dict[str, str], then: Callable[[Study, Path], None]) -> None:
        if not (study := self._shown.study):
            return
        suffixes = {f"{name} (*.{suffix})": suffix for name, suffix in kinds.items()}
        dialog = QFileDialog(self, title, str(study.project.root.parent), ";;".join(suffixes))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)  # the output writer knows when to ask
        dialog.setDefaultSuffix(next(iter(kinds.values())))
        dialog.selectFile(study.folder.name.rpartition("-")[0])
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(suffixes[kind]))
        dialog.fileSelected.connect(lambda name: then(study, Path(name)))
        dialog.open()

    def _ask_deletion(self) -> None:
        if study := self._shown.study:
            question = (
                f"Delete the study “{study.name}” with all its runs and models? This cannot be undone.\n\n"
                "Your cases and masks stay, and so does anything that you exported."
            )
            ask(self, question, "Delete study", "Cancel", partial(self._delete, study))

    def _delete(self, study: Study) -> None:
        changed = self._workspace.studies_changed.emit
        self._run(self.delete, "Deleting…", lambda _: delete_study(study), f"Deleted {study.name}", changed)

    def _offer(self, path: Path) -> None:
        text = f"The report is saved as {path}, with its figures and the per-case results beside it."
        ask(self, text, "Open", "Close", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(path)))

    def _run(
        self,
        trigger: QPushButton,
        doing: str,
        work: Callable[[Progress], object],
        done: str,
        then: Callable[[], object] = lambda: None,
        overwrite: Callable[[], object] = lambda: None,
    ) -> None:
        post = self._workspace.status_posted.emit
        succeeded = False

        def succeed(_: object) -> None:
            nonlocal succeeded
            succeeded = True
            then()

        def end() -> None:
            self._tasks.pop(trigger, None)
            post(done if succeeded else "")
            self.acted.emit()

        post(doing)
        self._tasks[trigger] = task = Task(
            self, work, succeed, lambda error: show_output_failure(self, error, overwrite)
        )
        task.progressed.connect(lambda _, __, activity: post(f"{doing} {activity}"))
        task.ended.connect(end)
        self.show_state(self._shown)
