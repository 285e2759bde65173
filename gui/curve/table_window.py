"""The window that fits a user's own table of sizes and scores, with no project."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QHBoxLayout, QVBoxLayout, QWidget

from engine.core import UserError
from engine.curves import CurveTable, read_curves
from gui.common.file_choosers import DropTarget, ask_file
from gui.common.messages import show_failure
from gui.common.small_screens import fit_to_screen, scrolling_body
from gui.common.tasks import Latest
from gui.common.widgets import Banner, button, text_label
from gui.curve.fit_results import fit_ladders
from gui.curve.view import CurveView

TABLE_KINDS = "Tables (*.csv *.tsv *.txt *.xlsx);;All files (*)"


class TableWindow(QWidget):
    def __init__(self, path: Path, parent: QWidget | None = None) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.resize(1200, 680)
        fit_to_screen(self)
        self._table = CurveTable((), ())
        self._reads = Latest(self, self._show_table, self._show_failure)
        self._title = text_label(role="title")
        self.remarks = Banner()
        self.view = CurveView("{}", "All series")
        self.stopped_early = QCheckBox("Training was stopped early")
        self.stopped_early.setToolTip("Then a flat curve proves nothing, so no plateau is named.")
        self.stopped_early.toggled.connect(self._fit)
        self.lower_is_better = QCheckBox("Lower is better")
        self.lower_is_better.setToolTip("The table holds an error, such as HD95 or volume error.")
        self.lower_is_better.toggled.connect(self._reread)
        self.share_above = QDoubleSpinBox(maximum=0.99, singleStep=0.05, prefix="Share of cases above ")
        self.share_above.setSpecialValueText("Mean of the cases")
        self.share_above.setToolTip(
            "Forecasts the share of cases above a score. It needs a row for each case."
        )
        self.share_above.setKeyboardTracking(False)
        self.share_above.valueChanged.connect(self._reread)
        self.lower_is_better.toggled.connect(self.share_above.setDisabled)
        bar = QHBoxLayout()
        bar.addWidget(self._title, 1)
        bar.addWidget(self.share_above)
        bar.addWidget(self.lower_is_better)
        bar.addWidget(self.stopped_early)
        bar.addWidget(button("Open another table…", self._ask_table, "table"))
        layout = QVBoxLayout(scrolling_body(self))
        layout.addLayout(bar)
        layout.addWidget(self.remarks)
        layout.addWidget(self.view, 1)
        layout.addStretch()
        DropTarget(self, lambda paths: self.open(paths[0]))
        self.open(path)

    def open(self, path: Path) -> None:
        self._path = path
        self.setWindowTitle(f"{path.name} – segladder")
        self._title.setText(path.name)
        self._table = CurveTable((), ())
        self.view.start_over(())
        self.view.hide()
        self.remarks.say("")
        self._reads.drop()
        is_error = self.lower_is_better.isChecked()
        share_above = None if is_error else self.share_above.value() or None
        self._reads.request(partial(read_curves, path, is_error, share_above))

    def _reread(self) -> None:
        self.open(self._path)
        self.view.set_targets(None, {})

    def _ask_table(self) -> None:
        ask_file(self, "A table of sizes and scores", TABLE_KINDS, lambda paths: self.open(paths[0]))

    def _show_table(self, table: CurveTable) -> None:
        self._table = table
        self.remarks.say("\n".join(table.remarks))
        self.view.start_over([ladder.name for ladder in table.ladders])
        self.view.show()
        self._fit()

    def _fit(self) -> None:
        if ladders := self._table.ladders:
            self.view.set_source(partial(fit_ladders, ladders, not self.stopped_early.isChecked()))

    def _show_failure(self, error: Exception) -> None:
        if isinstance(error, UserError):
            self.remarks.say(str(error))
        else:
            show_failure(self, error)
