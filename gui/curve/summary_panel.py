"""The summary beside the plot: the caveats by weight, then the costs, then the curve's other figures."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDoubleSpinBox, QHBoxLayout, QVBoxLayout, QWidget

from engine.core import cases_text, counted, listed, texts
from engine.curves import LONGER_TRAINING, MORE_REPEATS, MORE_SIZES, PLATEAU_GAIN, Answer
from gui.common.widgets import button, text_label
from gui.curve.fit_results import FitResults
from gui.curve.planner import Planner
from gui.curve.summary_item import SummaryItem

_EXTENSIONS = {LONGER_TRAINING: "longer training", MORE_SIZES: "more sizes", MORE_REPEATS: "more repeats"}


class SummaryPanel(QWidget):
    """The summary of the curve in focus."""

    plateau_gain_changed = Signal(float)
    extension_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._can_extend = self._is_advised = False
        self.notes = SummaryItem("Keep in mind", unfolded=True, role="warning")
        self.extend = button("Extend as advised…", self.extension_requested.emit, "stairs-up")
        self.notes.details.addSpacing(4)
        self.notes.details.addWidget(self.extend)
        self.planner = Planner()
        self.doubling = SummaryItem("Next doubling")
        self.plateau = SummaryItem("Plateau")
        self.backtest = SummaryItem("Forecast check")
        self.training = SummaryItem("Training")
        self.gain = QDoubleSpinBox(decimals=3, minimum=0.001, maximum=0.2, singleStep=0.005)
        self.gain.setValue(PLATEAU_GAIN)
        self.gain.setKeyboardTracking(False)
        self.gain.valueChanged.connect(self.plateau_gain_changed)
        row = QHBoxLayout()
        row.addWidget(text_label("Gain worth a doubling"), 1)
        row.addWidget(self.gain)
        self.plateau.details.addLayout(row)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 8, 10, 8)
        layout.setSpacing(4)
        for item in (self.notes, self.planner, self.doubling, self.plateau, self.backtest, self.training):
            item.setVisible(item is self.planner)
            layout.addWidget(item)
        layout.addStretch()

    def offer_extension(self, is_possible: bool) -> None:
        """Says whether the curve is of a study that could be extended now."""
        self._can_extend = is_possible
        self.extend.setVisible(is_possible and self._is_advised)

    def show_fit(self, fit: FitResults) -> None:
        answer, measure = fit.traces[0].answer, fit.traces[0].measure
        notes = fit.notes if len(answer.ladder.sizes) else ()
        self.notes.show_figure(counted(len(notes), "note"), "\n\n".join(texts(notes)))
        advised = [words for code, words in _EXTENSIONS.items() if any(note.code == code for note in notes)]
        self._is_advised = bool(advised)
        self.extend.setToolTip(f"Opens Extend, set for {listed(advised)}." if advised else "")
        self.offer_extension(self._can_extend)
        self.planner.show_fit(fit)
        doubling, backtest = answer.doubling, answer.backtest
        gain = measure.text(doubling.gain, signed=True) if doubling else ""
        self.doubling.show_figure(gain, answer.doubling_sentence)
        self.plateau.show_figure(*_plateau(answer))
        miss = f"off by {measure.text(abs(backtest.comparisons[-1].error))}" if backtest else ""
        self.backtest.show_figure(miss, answer.backtest_sentence)
        self.training.show_figure(fit.training_figure, fit.training)


def _plateau(answer: Answer) -> tuple[str, str | None]:
    if answer.plateau:
        size = answer.plateau.size
        return f"from {cases_text(size)}" if size else "none in sight", answer.plateau_sentence
    if answer.curve is None:
        return "", None
    cause = "the curve gets worse" if answer.ladder.is_falling else "training was not shown to have converged"
    if answer.ladder.self_trained_sizes and not answer.ladder.is_falling:
        cause = "self-training flattens the curve"
    return "withheld", f"No plateau is named, because {cause}."
