"""The side panel's two questions of cost: what the target takes, and what a given effort gives."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QHBoxLayout, QSpinBox, QVBoxLayout, QWidget

from engine.core import duration_text
from engine.curves import Bill, Stock, bill_of, outlook_sentence
from gui.common.widgets import text_label
from gui.curve.fit_results import FitResults
from gui.curve.summary_item import SummaryItem

_CASES, _HOURS = range(2)
_FIRST_HOURS = 40


class Planner(QWidget):
    """The whole bill, and the reverse question. Both follow the minutes that a case takes."""

    minutes_chosen = Signal(float)  # 0 for none

    def __init__(self) -> None:
        super().__init__()
        self._fit: FitResults | None = None
        self._is_asked = False  # once the user has set the amount, it no longer follows the ladder
        self.bill, self.outlook = SummaryItem("The whole bill", True), SummaryItem("What would we get?", True)
        self.minutes = QDoubleSpinBox(decimals=1, maximum=100_000)
        self.minutes.setSpecialValueText("not set")
        self.minutes.setToolTip("What you type here comes before the time that the editor has measured.")
        self.amount = QSpinBox(minimum=1, maximum=100_000_000)
        self.unit = QComboBox()
        self.unit.addItems(["training cases in all", "more hours of labelling"])
        for box, name in ((self.minutes, "Minutes a case"), (self.amount, "Cases or hours")):
            box.setKeyboardTracking(False)
            box.setAccessibleName(name)
            box.setFixedWidth(96)
        pace, question = QHBoxLayout(), QHBoxLayout()
        pace.addWidget(text_label("Minutes to label a case"), 1)
        pace.addWidget(self.minutes)
        question.addWidget(self.amount)
        question.addWidget(self.unit, 1)
        self.bill.details.addLayout(pace)
        self.outlook.details.insertLayout(0, question)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for item in (self.bill, self.outlook):
            item.details.setSpacing(4)
            item.hide()
            layout.addWidget(item)
        self.minutes.valueChanged.connect(self._show)
        self.minutes.valueChanged.connect(self.minutes_chosen)
        self.amount.valueChanged.connect(self._ask)
        self.unit.currentIndexChanged.connect(self._change_unit)

    def set_question(self, minutes: float | None, size: int | None, hours: float | None) -> None:
        """Shows what a study has stored: the typed minutes a case, and a size or hours to forecast."""
        self._is_asked = bool(size or hours)
        with QSignalBlocker(self.minutes), QSignalBlocker(self.amount), QSignalBlocker(self.unit):
            self.minutes.setValue(minutes or 0)
            self.unit.setCurrentIndex(_HOURS if hours and not size else _CASES)
            self.amount.setValue(size or round(hours or 1))

    def show_fit(self, fit: FitResults) -> None:
        self._fit = fit
        if not self._is_asked:
            with QSignalBlocker(self.amount):
                self.amount.setValue(
                    2 * fit.stock.pool if self.unit.currentIndex() == _CASES else _FIRST_HOURS
                )
        self._show()

    def _ask(self) -> None:
        self._is_asked = True
        self._show()

    def _change_unit(self) -> None:
        self._is_asked = False
        if self._fit:
            self.show_fit(self._fit)

    def _stock(self, fit: FitResults) -> Stock:
        if minutes := self.minutes.value():
            return replace(fit.stock, minutes_per_case=minutes, minutes_are_measured=False)
        return fit.stock if fit.stock.minutes_are_measured else replace(fit.stock, minutes_per_case=None)

    def _show(self) -> None:
        if (fit := self._fit) is None:
            return
        answer, stock, amount = fit.traces[0].answer, self._stock(fit), self.amount.value()
        bill = bill_of(fit.billed, stock)
        unbilled = "Set a target first." if answer.target is None else "None yet: the answer names no size."
        self.bill.show_figure(_total(bill), (bill.sentence or unbilled) if answer.curve else None)
        size = amount if self.unit.currentIndex() == _CASES else stock.size_after(amount)
        outlook = (
            "Set the minutes that a case takes, above." if size is None else outlook_sentence(answer, size)
        )
        self.outlook.show_figure("", outlook if answer.curve else None)


def _total(bill: Bill) -> str:
    if bill.more_training is None:
        return ""
    if bill.hours:
        return duration_text(3600 * bill.hours)
    cases = bill.more_training + (bill.more_testing or 0)
    return f"{cases:,} more" if cases else "nothing more"
