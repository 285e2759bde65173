"""Sets a sample aside for a second reader, and shows how the two readers agree."""

from PySide6.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QSpinBox,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from engine.assist import SAMPLE_SIZE, SecondReading, draw_sample, read_twice
from engine.core import Progress
from engine.studies import MIN_CASES, second_reader_folder
from gui.common.tasks import Task
from gui.common.widgets import button, text_label
from gui.common.workspace import Workspace

_EXPLANATION = (
    "No model can be shown to match the masks better than two readers match each other. The second reader "
    "gets a window with the scans alone, and approves each case when it is drawn. Their agreement with the "
    "first is drawn on the curve. Several readers' masks that were imported with a case count too."
)


class SecondReaderDialog(QDialog):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self.setWindowTitle("Second reader")
        self.resize(560, 480)
        self.sample_size = QSpinBox(minimum=MIN_CASES, maximum=1000, value=SAMPLE_SIZE, suffix=" cases")
        self.sample_button = button("Set aside", self._draw_sample)
        self.open_button = button("Open the second reader's window", self.open_window, primary=True)
        self.open_button.setEnabled(False)
        self.sentence = text_label(wrap=True)
        self.cases = QTreeWidget()
        self.cases.setRootIsDecorated(False)
        self.cases.setHeaderLabels(["Case", "Second reading", "Dice"])
        self.cases.setColumnWidth(0, 170)
        self.cases.setColumnWidth(1, 230)
        sampling, buttons = QHBoxLayout(), QHBoxLayout()
        for widget in (text_label("Sample"), self.sample_size, self.sample_button):
            sampling.addWidget(widget)
        sampling.addStretch()
        buttons.addStretch()
        buttons.addWidget(button("Close", self.accept))
        buttons.addWidget(self.open_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(24, 18, 24, 18)
        layout.setSpacing(12)
        layout.addWidget(text_label(_EXPLANATION, "muted", wrap=True))
        layout.addLayout(sampling)
        layout.addWidget(self.cases, 1)
        layout.addWidget(self.sentence)
        layout.addLayout(buttons)
        self.finished.connect(workspace.studies_changed)
        Task(self, lambda _: read_twice(workspace.project), self._show)

    def open_window(self) -> None:
        self.accept()
        self._workspace.window_requested.emit(second_reader_folder(self._workspace.project))

    def _draw_sample(self) -> None:
        project, size = self._workspace.project, self.sample_size.value()

        def work(progress: Progress) -> SecondReading:
            draw_sample(project, size, progress)
            return read_twice(project)

        self.sample_button.setEnabled(False)
        Task(self, work, self._show).ended.connect(lambda: self.sample_button.setEnabled(True))

    def _show(self, reading: SecondReading) -> None:
        scores = reading.agreement.case_dice if reading.agreement else {}
        self.cases.clear()
        for case in reading.cases:
            readers = ", ".join(reading.imported.get(case, []))
            state = f"Imported: {readers}" if readers else "Approved" if case in reading.finished else "To do"
            dice = f"{scores[case]:.3f}" if case in scores else ""
            self.cases.addTopLevelItem(QTreeWidgetItem([case, state, dice]))
        self.sentence.setText(reading.sentence)
        self.open_button.setEnabled(bool(reading.sample))
