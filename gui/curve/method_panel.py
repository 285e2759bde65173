"""The panel that chooses the fitting method, and backtests it on sizes hidden from the fit."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QHeaderView, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from engine.curves import METHOD_TITLES, MIN_SIZES, Backtest, Curve, Ladder, Measure
from gui.common.widgets import text_label
from gui.curve.fit_results import FitResults


class MethodPanel(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.method = QComboBox()
        for method, title in METHOD_TITLES.items():
            self.method.addItem(f"{title} (recommended)" if method == "auto" else title, method)
        self.parameters = text_label(role="muted", wrap=True)
        self.parameters.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.first_sizes = QComboBox()
        # What it lists: each count of first sizes, with the largest of them. None while it is empty.
        self._offers: dict[int, int] | None = None
        self.outcome = text_label(role="muted", wrap=True)
        self.comparisons = QTreeWidget()
        self.comparisons.setRootIsDecorated(False)
        self.comparisons.setProperty("role", "roomy")
        self.comparisons.setAlternatingRowColors(True)
        self.comparisons.setHeaderLabels(["Cases", "Predicted", "Measured"])
        self.comparisons.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.comparisons.hide()
        layout = QVBoxLayout(self)
        layout.addWidget(text_label("Curve", "heading"))
        layout.addWidget(self.method)
        layout.addWidget(self.parameters)
        layout.addSpacing(10)
        layout.addWidget(text_label("Predict the later sizes", "heading"))
        layout.addWidget(self.first_sizes)
        layout.addWidget(self.outcome)
        layout.addWidget(self.comparisons, 100)
        layout.addStretch(1)
        self.method.currentIndexChanged.connect(self.changed)
        self.first_sizes.currentIndexChanged.connect(self.changed)

    def show_fit(self, fit: FitResults) -> None:
        answer, holdout = fit.traces[0].answer, fit.holdout
        curve = holdout.curve if holdout else answer.curve
        self.parameters.setText(_parameters(curve) if curve else f"A fit needs {MIN_SIZES} usable sizes.")
        # The papers' formulas are for scores from 0 to 1.
        self.method.setEnabled(answer.ladder.measure.higher_is_better)
        self._offer_first_sizes(answer.ladder)
        self.comparisons.clear()
        self.comparisons.setVisible(holdout is not None)
        if holdout:
            self._list_comparisons(holdout)
        elif self.first_sizes.isEnabled():
            self.outcome.setText("Hide the larger sizes from the fit, to see how well it predicts them.")
        else:
            self.outcome.setText(f"This needs at least {MIN_SIZES + 1} usable sizes.")

    def clear_first_sizes(self) -> None:
        self._offers = None
        self.first_sizes.clear()

    def _offer_first_sizes(self, ladder: Ladder) -> None:
        box, points = self.first_sizes, ladder.points
        counts = range(len(ladder.collapsed_sizes) + MIN_SIZES, len(points))
        offers = {count: points[count - 1].size for count in counts}
        if offers != self._offers:
            self._offers, chosen = offers, box.currentData()
            box.blockSignals(True)
            box.clear()
            box.addItem("Off: fit all sizes", None)
            for count, size in offers.items():
                box.addItem(f"From the first {count}, up to {size:,} cases", count)
            box.setCurrentIndex(max(0, box.findData(chosen)))
            box.blockSignals(False)
        box.setEnabled(bool(counts))

    def _list_comparisons(self, holdout: Backtest) -> None:
        self.outcome.setText(
            f"Error on the hidden sizes: mean {holdout.mean_error:.3f}, RMSE {holdout.rmse:.3f}. "
            "The answer above the plot still uses all sizes."
        )
        measure = holdout.curve.ladder.measure
        for each in holdout.comparisons:
            observed = each.observed
            predicted = _with_interval(measure, each.predicted, each.low, each.high)
            measured = _with_interval(measure, observed.score, *(observed.interval or (None, None)))
            self.comparisons.addTopLevelItem(QTreeWidgetItem([f"{observed.size:,}", predicted, measured]))


def _parameters(curve: Curve) -> str:
    values = ", ".join(f"{name}\N{NBSP}=\N{NBSP}{value:.5g}" for name, value in curve.parameters.items())
    return (
        f"Score = {curve.formula}\n{values}\nRMSE {curve.rmse:.3g}, MSE {curve.mse:.3g} on the fitted sizes"
    )


def _with_interval(measure: Measure, score: float, low: float | None, high: float | None) -> str:
    span = (
        "no interval" if low is None or high is None else f"{measure.number(low)} to {measure.number(high)}"
    )
    return f"{measure.number(score)}\n{span}"
