"""The controls around the queue. The screen gives them their meaning."""

from datetime import datetime
from pathlib import Path

from PySide6.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from engine.core import UserError
from engine.imaging import mask_format, mask_formats
from gui.common.file_choosers import ask_folder
from gui.common.theme import icon
from gui.common.widgets import button, text_label
from gui.segment.queue_list import QueueList


class QueuePanel(QWidget):
    def __init__(self, project_root: Path) -> None:
        super().__init__()
        self._default_parent = project_root / "segmented"
        self.add_folder = QPushButton(icon("folder-plus-outline"), "Folder…")
        self.add_files = QPushButton(icon("file-plus-outline"), "Files…")
        self.pairing = QPushButton("Channels…")
        self.pairing.setToolTip("Say which file is which case and channel")
        self.clear = QPushButton("Clear")
        self.queue = QueueList()
        self.status = text_label(role="muted", wrap=True)
        self.bar = QProgressBar()
        self.format = QComboBox()
        for name, format in mask_formats().items():
            self.format.addItem(format.title, name)
        self.folder = QLineEdit(placeholderText="The project's folder 'segmented'")
        self.start = QPushButton("Segment")
        self.start.setProperty("role", "primary")
        self.stop = QPushButton(icon("stop"), "Stop")
        self.add_to_project = QPushButton("Add to project")
        self.add_to_project.setToolTip("Studies use a model's mask only once someone has approved it")

        where = QHBoxLayout()
        where.addWidget(self.folder, 1)
        choose = lambda: ask_folder(self, "Save to", lambda paths: self.folder.setText(str(paths[0])))  # noqa: E731
        where.addWidget(button("Choose…", choose))
        form = QFormLayout()
        form.addRow("Format", self.format)
        form.addRow("Save to", where)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 6, 0)
        layout.addLayout(_row(self.add_folder, self.add_files, self.pairing, self.clear))
        layout.addWidget(self.queue, 1)
        layout.addWidget(self.bar)
        layout.addWidget(self.status)
        layout.addLayout(form)
        layout.addLayout(_row(self.add_to_project, self.start, self.stop))

    def output_folder(self) -> Path:
        """By default a new folder for each run, so that no earlier result is replaced."""
        text = self.folder.text().strip()
        if text and (folder := Path(text).expanduser()).is_absolute():
            return folder
        if text or mask_format(self.format.currentData()).needs_series:
            raise UserError(
                f"{text}: is not a whole path. Choose the folder."
                if text
                else "DICOM results name their patient, so they are not kept in the project. Choose a folder."
            )
        return self._default_parent / f"{datetime.now():%Y-%m-%d_%H-%M-%S}"


def _row(*widgets: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row
