"""Chooses the model, and says how accurate it was measured to be."""

from pathlib import Path

from engine.studies.study import Study
from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QFrame, QHBoxLayout, QVBoxLayout

from engine.errors import UserError
from engine.exchange.segmenting import accuracy_text
from engine.inference.model import Model
from gui.cases.importing.choosing import ask_file
from gui.messages import show_failure
from gui.tasks import Task
from gui.widgets import button, text_label
from gui.workspace import Workspace


class ModelPicker(QFrame):
    chosen = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._workspace = workspace
        self._loading: Task | None = None
        self._path: Path | None = None
        self._files: list[Path] = []
        self.model: Model | None = None
        self.choices = QComboBox(placeholderText="No model yet")
        self.choices.setMinimumWidth(240)
        self.choices.activated.connect(lambda: self.use(Path(self.choices.currentData())))
        self.accuracy = text_label(
            "Run a study, or open a model that someone exported.", "heading", wrap=True
        )
        self._details = text_label("", "muted", wrap=True)
        self._details.hide()
        texts = QVBoxLayout()
        texts.setSpacing(2)
        texts.addWidget(self.accuracy)
        texts.addWidget(self._details)
        layout = QHBoxLayout(self)
        layout.setSpacing(12)
        layout.addWidget(text_label("Model", "muted"))
        layout.addWidget(self.choices)
        layout.addWidget(button("Open file…", self._ask, "folder-open-outline"))
        layout.addLayout(texts, 1)
        workspace.studies_changed.connect(self._list_choices)

    def use(self, path: Path) -> None:
        def opened(model: Model) -> None:
            self.model, self._path = model, path
            if self.choices.findData(str(path)) < 0:
                self._files.append(path)
            self._list_choices()
            self.accuracy.setText(f"Measured accuracy: {accuracy_text(model.card)}")
            channels = ", ".join(model.card.channels)
            self._details.setText(f"Channels: {channels} · runs on the {model.device} · not for diagnosis")
            self._details.show()
            self.chosen.emit()

        def failed(error: Exception) -> None:
            self._list_choices()
            show_failure(self, error)

        if self._loading:
            self._loading.cancel()
        self._loading = Task(self, lambda _: Model.open(path), opened, failed)

    def showEvent(self, event: QShowEvent) -> None:
        self._list_choices()
        if self._loading is None and self.choices.count():
            self.use(Path(self.choices.itemData(0)))

    def _ask(self) -> None:
        ask_file(self, "Open a model", "Models (*.onnx)", lambda paths: self.use(paths[0]))

    def _list_choices(self) -> None:
        titles = {path: path.name for path in self._files}
        for study in reversed(Study.all(self._workspace.project)):
            try:
                titles[study.model_path()] = f"Study {study.name}"
            except UserError:  # no run has finished yet
                continue
        if self._path:
            titles.setdefault(self._path, self._path.name)
        self.choices.clear()
        for path, title in titles.items():
            self.choices.addItem(title, str(path))
        self.choices.setCurrentIndex(self.choices.findData(str(self._path)))
