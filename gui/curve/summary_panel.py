"""The summary beside the plot: each item is one figure, which unfolds into its sentence."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from engine.core import cases_text, counted, texts
from engine.curves import PLATEAU_GAIN, Answer
from gui.common.theme import MUTED, icon
from gui.common.widgets import text_label
from gui.curve.fit_results import FitResults


class SummaryItem(QWidget):
    """A title and a figure, with a sentence that folds away."""

    def __init__(self, title: str, unfolded: bool = False, role: str = "heading") -> None:
        super().__init__()
        self._toggle = QToolButton()
        self._toggle.setText(title)
        self._toggle.setCheckable(True)
        self._toggle.setChecked(unfolded)
        self._toggle.setProperty("role", "fold")
        self._toggle.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.figure = text_label(role=role)
        self.sentence = text_label(role="muted", wrap=True)
        self.sentence.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._details = QWidget()
        self.details = QVBoxLayout(self._details)
        self.details.setContentsMargins(8, 0, 0, 6)
        self.details.addWidget(self.sentence)
        head = QHBoxLayout()
        head.addWidget(self._toggle)
        head.addStretch()
        head.addWidget(self.figure)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(head)
        layout.addWidget(self._details)
        self._toggle.toggled.connect(self._unfold)
        self._unfold(unfolded)

    def show_figure(self, figure: str, sentence: str | None) -> None:
        """Sets the figure and its sentence. Without a sentence the item is hidden."""
        self.figure.setText(figure)
        self.sentence.setText(sentence or "")
        self.setVisible(bool(sentence))

    def _unfold(self, unfolded: bool) -> None:
        self._toggle.setIcon(icon("chevron-down" if unfolded else "chevron-right", MUTED))
        self._details.setVisible(unfolded)


class SummaryPanel(QWidget):
    """The summary of the curve in focus: next doubling, plateau, backtest, costs and notes."""

    plateau_gain_changed = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        self.doubling = SummaryItem("Next doubling", unfolded=True)
        self.labelling = SummaryItem("Labelling time", unfolded=True)
        self.plateau = SummaryItem("Plateau")
        self.backtest = SummaryItem("Forecast check")
        self.training_length = SummaryItem("Training length")
        self.notes = SummaryItem("Keep in mind", unfolded=True, role="warning")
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
        for item in (
            self.doubling,
            self.labelling,
            self.plateau,
            self.backtest,
            self.training_length,
            self.notes,
        ):
            item.hide()
            layout.addWidget(item)
        layout.addStretch()

    def show_fit(self, fit: FitResults) -> None:
        answer = fit.traces[0].answer
        doubling, backtest = answer.doubling, answer.backtest
        self.doubling.show_figure(f"{doubling.gain:+.3f}" if doubling else "", answer.doubling_sentence)
        self.labelling.show_figure("", fit.labelling)
        self.plateau.show_figure(*_plateau(answer))
        miss = f"off by {abs(backtest.comparisons[-1].error):.3f}" if backtest else ""
        self.backtest.show_figure(miss, answer.backtest_sentence)
        self.training_length.show_figure(fit.training_length_figure, fit.training_length)
        notes = [*fit.remarks, *texts(answer.notes)] if answer.ladder.sizes else []
        self.notes.show_figure(counted(len(notes), "note"), "\n\n".join(notes))


def _plateau(answer: Answer) -> tuple[str, str | None]:
    if answer.plateau:
        size = answer.plateau.size
        return f"from {cases_text(size)}" if size else "none in sight", answer.plateau_sentence
    if answer.curve is None:
        return "", None
    cause = "the score falls" if answer.ladder.is_falling else "training was not shown to have converged"
    return "withheld", f"No plateau is named, because {cause}."
