"""The scans that wait for the model, what became of each, and the controls around them."""

from datetime import datetime
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from engine.core import Notice, UserError, texts
from engine.imaging import mask_format, mask_formats
from engine.prediction import Queue, Segmented
from gui.common.file_choosers import ask_folder
from gui.common.theme import ERROR, GOOD, MUTED, WARNING, icon
from gui.common.widgets import button, plain_tooltip, text_label

Outcome = Segmented | Notice
_KEY = Qt.ItemDataRole.UserRole
_QUALITY_TEXTS = {"ok": "", "check": " · check it", "corrected": " · corrected"}


class QueueList(QTreeWidget):
    """One row for each scan: waiting, segmented or refused."""

    def __init__(self) -> None:
        super().__init__()
        self.outcomes: dict[str, Outcome] = {}  # by case id, or by path for a file that is no case
        self._items: dict[str, QTreeWidgetItem] = {}
        self._only_doubtful = self._has_result = False
        self.setHeaderLabels(["Scan", "Result"])
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)

    @property
    def current_outcome(self) -> Outcome | None:
        item = self.currentItem()
        return self.outcomes.get(item.data(0, _KEY)) if item else None

    @property
    def results(self) -> list[Segmented]:
        return [outcome for outcome in self.outcomes.values() if isinstance(outcome, Segmented)]

    @property
    def selected_results(self) -> list[Segmented]:
        outcomes = (self.outcomes.get(item.data(0, _KEY)) for item in self.selectedItems())
        return [outcome for outcome in outcomes if isinstance(outcome, Segmented)]

    def show_queue(self, queue: Queue | None) -> None:
        """Lists the queue, with refusals first so that they are seen before starting."""
        earlier = {result.case.id: result for result in self.results}
        self.outcomes, self._items, self._has_result = {}, {}, False
        self.clear()
        if queue is None:
            return
        for problem in queue.refused:
            self.show_outcome(problem)
        waiting = icon("clock-outline", MUTED)
        for case in queue.cases:
            item = self._item(case.id, case.id)
            item.setIcon(0, waiting)
            item.setText(1, "Waiting")
            result = earlier.get(case.id)
            if result and [e.source for e in result.case.scans] == [e.source for e in case.scans]:
                self.show_outcome(result)

    def show_outcome(self, outcome: Outcome) -> None:
        if isinstance(outcome, Notice):
            key = outcome.case or outcome.path
            item = self._item(key, outcome.case or Path(outcome.path).name)
            text, tip, picture = outcome.text, outcome.text, icon("close-circle", ERROR)
        else:
            key = outcome.case.id
            item = self._item(key, key)
            text = outcome.grid.size_text(outcome.labelled_voxels) + _QUALITY_TEXTS[outcome.quality]
            tip = "\n".join(texts(outcome.flags))
            picture = icon("alert", WARNING) if outcome.quality == "check" else icon("check-circle", GOOD)
        self.outcomes[key] = outcome
        self._filter(key)
        item.setIcon(0, picture)
        item.setText(1, text)
        item.setToolTip(1, plain_tooltip(tip))
        is_first_result = isinstance(outcome, Segmented) and not self._has_result
        self._has_result |= is_first_result
        if is_first_result or not self.selectedItems():
            self.setCurrentItem(item)

    def show_only_doubtful(self, only: bool) -> None:
        """Hides the results that carry no flag, or shows them again."""
        self._only_doubtful = only
        for key in self.outcomes:
            self._filter(key)

    def _filter(self, key: str) -> None:
        outcome = self.outcomes[key]
        is_sound = isinstance(outcome, Segmented) and outcome.quality != "check"
        self._items[key].setHidden(self._only_doubtful and is_sound)

    def _item(self, key: str, title: str) -> QTreeWidgetItem:
        if key not in self._items:
            self._items[key] = QTreeWidgetItem(self, [title])
            self._items[key].setData(0, _KEY, key)
        return self._items[key]


class QueuePanel(QWidget):
    """The queue with its buttons, and the format and folder of the results."""

    def __init__(self, project_root: Path) -> None:
        super().__init__()
        self._default_parent = project_root / "segmented"
        self.add_folder = QPushButton(icon("folder-plus-outline"), "Folder…")
        self.add_files = QPushButton(icon("file-plus-outline"), "Files…")
        self.pairing = QPushButton("Channels…")
        self.pairing.setToolTip("Say which file is which case and channel")
        self.clear = QPushButton("Clear")
        self.queue = QueueList()
        self.only_doubtful = QCheckBox("Show only what needs a look")
        self.only_doubtful.toggled.connect(self.queue.show_only_doubtful)
        self.status = text_label(role="muted", wrap=True)
        self.bar = QProgressBar()
        self.format = QComboBox()
        self.format.addItem("NIfTI, or PNG for pictures", None)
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
        layout.addWidget(self.only_doubtful)
        layout.addWidget(self.bar)
        layout.addWidget(self.status)
        layout.addLayout(form)
        layout.addLayout(_row(self.add_to_project, self.start, self.stop))

    def output_folder(self) -> Path:
        """Where the results go: by default a new folder for each run, so that none is replaced."""
        text = self.folder.text().strip()
        if text and (folder := Path(text).expanduser()).is_absolute():
            return folder
        if text or ((format := self.format.currentData()) and mask_format(format).needs_series):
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
