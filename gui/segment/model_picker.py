"""Chooses the model, and says how accurate it was measured to be."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QFrame, QHBoxLayout, QVBoxLayout

from engine.core import Progress, texts
from engine.inference import Model
from engine.prediction import accuracy_text
from engine.runner import model_runs, study_model
from engine.studies import Study
from engine.workflows import model_warnings
from gui.common.file_choosers import ask_file
from gui.common.messages import show_failure
from gui.common.tasks import Task
from gui.common.widgets import button, text_label
from gui.common.workspace import Workspace

Choice = Path | str  # a model file, or the name of a study


class ModelPicker(QFrame):
    chosen = Signal()
    loading_changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._workspace = workspace
        self._loading: Task | None = None
        self._chosen: Choice | None = None
        self._listed: list[Choice] = []
        self._files: list[Path] = []
        self.is_loading = False
        self.model: Model | None = None
        self.choices = QComboBox(placeholderText="No model yet")
        self.choices.setMinimumWidth(240)
        self.choices.activated.connect(lambda index: self.use(self._listed[index]))
        self.open_file = button("Open file…", self._ask, "folder-open-outline")
        self.accuracy = text_label(role="heading", wrap=True)
        self._details = text_label("", "muted", wrap=True)
        self.outdated = text_label(role="warning", wrap=True)
        self.outdated.hide()
        lines = QVBoxLayout()
        lines.setSpacing(2)
        lines.addWidget(self.accuracy)
        lines.addWidget(self._details)
        lines.addWidget(self.outdated)
        layout = QHBoxLayout(self)
        layout.setSpacing(12)
        layout.addWidget(text_label("Model", "muted"))
        layout.addWidget(self.choices)
        layout.addWidget(self.open_file)
        layout.addLayout(lines, 1)
        workspace.studies_changed.connect(self._list_choices)
        self._describe()

    def use(self, choice: Choice) -> None:
        """Loads the model in the background; `chosen` follows if it opens."""
        project = self._workspace.project

        def load(_: Progress) -> tuple[Model, list[str]]:
            if isinstance(choice, Path):
                model, changes = Model.open(choice), []
            else:
                study = Study.open(project, choice)
                model, changes = Model.open(study_model(study)), texts(model_warnings(study))
            outdated = ["Its study is outdated.", *changes] if changes else []
            return model, [*outdated, *texts(model.device_notices())]

        def opened(loaded: tuple[Model, list[str]]) -> None:
            (self.model, warnings), self._chosen = loaded, choice
            self.outdated.setText(" ".join(warnings))
            self.outdated.setVisible(bool(warnings))
            if isinstance(choice, Path) and choice not in self._files:
                self._files.append(choice)
            self._describe()
            self.chosen.emit()
            self._set_loading(False)

        def failed(error: Exception) -> None:
            self._describe()
            self._set_loading(False)
            show_failure(self, error)

        if self._loading:
            self._loading.cancel()
        self.accuracy.setText("Opening the model…")
        self._loading = Task(self, load, opened, failed)
        self._set_loading(True)

    def showEvent(self, event: QShowEvent) -> None:
        self._list_choices()
        if self._loading is None and self._listed:
            self.use(self._listed[0])

    def _set_loading(self, is_loading: bool) -> None:
        self.is_loading = is_loading
        self.loading_changed.emit()

    def _ask(self) -> None:
        ask_file(self, "Open a model", "Models (*.onnx)", lambda paths: self.use(paths[0]))

    def _describe(self) -> None:
        self._list_choices()
        self._details.setVisible(self.model is not None)
        if self.model is None:
            self.accuracy.setText("Run a study, or open a model that someone exported.")
            return
        self.accuracy.setText(f"Measured accuracy: {accuracy_text(self.model.card)}")
        channels = ", ".join(self.model.card.channels)
        self._details.setText(f"Channels: {channels} · runs on the {self.model.device} · not for diagnosis")

    def _list_choices(self) -> None:
        studies = reversed(Study.all(self._workspace.project))
        trained = [study.name for study in studies if model_runs(study, study.intact_results())]
        self._listed = [*trained, *self._files]
        self.choices.clear()
        self.choices.addItems([*(f"From {name}" for name in trained), *(path.name for path in self._files)])
        self.choices.setCurrentIndex(self._listed.index(self._chosen) if self._chosen in self._listed else -1)
