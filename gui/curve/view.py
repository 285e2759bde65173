"""An answer, its plot and its controls: what a study and a user's table have in common."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from gui.common.tasks import Latest
from gui.common.theme import MUTED
from gui.common.widgets import card, text_label
from gui.curve.answers import AnswerPanel, key_html, rich_label, scrolling
from gui.curve.fit_results import Choices, FitResults
from gui.curve.method_panel import MethodPanel
from gui.curve.plot import TARGET_LIMITS, CurvePlot
from gui.curve.summary_panel import SummaryPanel

_SIDEBAR_WIDTH_PX = 330


class CurveView(QWidget):
    target_chosen = Signal(float)

    def __init__(self, score_name: str, all_series_name: str) -> None:
        super().__init__()
        self.fit: FitResults | None = None
        self._source: Callable[[Choices], FitResults] | None = None
        self._fits = Latest(self, self._show_fit)
        self.answers, self.plot, self.key = AnswerPanel(), CurvePlot(), rich_label()
        self.summary, self.methods = SummaryPanel(), MethodPanel()
        self.plot.setLabel("left", score_name, color=MUTED)

        self.target = QDoubleSpinBox(decimals=3, maximum=TARGET_LIMITS[1], singleStep=0.005)
        self.target.setSpecialValueText("none")
        self.target.setKeyboardTracking(False)
        self.target.setToolTip("The score that is good enough. You can also drag the line in the plot.")
        self.series = QComboBox()
        self.series.setMaximumWidth(240)
        self.series.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.draw_all = QCheckBox(all_series_name)
        self.logarithmic = QCheckBox("Log axis")
        self.logarithmic.setChecked(True)
        self.sidebar = QTabWidget(documentMode=True)
        self.sidebar.setFixedWidth(_SIDEBAR_WIDTH_PX)
        self._lay_out()
        self._target: float | None = None

        self.target.valueChanged.connect(self._type_target)
        self.plot.target_dragged.connect(self._drag_target)
        self.plot.target_dropped.connect(self._choose_target)
        self.logarithmic.toggled.connect(self.plot.set_logarithmic)
        for signal in (
            self.series.currentIndexChanged,
            self.draw_all.toggled,
            self.methods.changed,
            self.summary.plateau_gain_changed,
        ):
            signal.connect(self.refit)

    @property
    def choices(self) -> Choices:
        return Choices(
            target=self._target,
            focus=max(0, self.series.currentIndex()),
            draw_all=self.draw_all.isChecked(),
            method=self.methods.method.currentData(),
            plateau_gain=self.summary.gain.value(),
            first_sizes=self.methods.first_sizes.currentData(),
        )

    @property
    def is_fitting(self) -> bool:
        return self._fits.is_busy

    def start_over(self, series_names: Sequence[str]) -> None:
        """Clears the view for another study or table: nothing of the last one may stay on show."""
        self._source = self.fit = None
        self._fits.drop()
        self.series.clear()
        self.series.addItems(series_names)
        self.methods.clear_first_sizes()
        for widget in (self.series, self.draw_all):
            widget.setVisible(len(series_names) > 1)
        self.answers.show_fit(None)
        self.plot.show_fit(None)
        self.key.clear()

    def set_source(self, source: Callable[[Choices], FitResults]) -> None:
        """Sets what makes the fit. `source` is called off the GUI thread, at once and after each choice."""
        self._source = source
        self.refit()

    def set_target(self, target: float | None) -> None:
        changed, self._target = target != self._target, target
        self.target.blockSignals(True)
        self.target.setValue(target or 0)
        self.target.blockSignals(False)
        self.plot.set_target(target)
        if changed:
            self.refit()

    def refit(self) -> None:
        if source := self._source:
            choices = self.choices
            self._fits.request(lambda: source(choices))

    def _type_target(self, target: float) -> None:
        points = self.fit.traces[0].answer.ladder.points if self.fit else ()
        if self._target is None and target == self.target.singleStep() and points:
            target = round(points[-1].score, 2)  # the first step up from "none" starts near the curve
        self._choose_target(min(max(target, TARGET_LIMITS[0]), TARGET_LIMITS[1]))

    def _drag_target(self, target: float) -> None:
        self.answers.hold_height(True)
        self.set_target(target)

    def _choose_target(self, target: float) -> None:
        self.answers.hold_height(False)
        self.set_target(target)
        if self.fit:
            self._show_fit(self.fit)
        self.target_chosen.emit(target)

    def _show_fit(self, fit: FitResults) -> None:
        self.fit = fit
        self.answers.show_fit(fit, self.series.currentText())
        self.plot.show_fit(fit)
        if not self.plot.target_line.moving:
            self.key.setText(key_html(fit))
        self.summary.show_fit(fit)
        self.methods.show_fit(fit)

    def _lay_out(self) -> None:
        self.controls = QHBoxLayout()
        self.controls.setSpacing(10)
        for widget in (text_label("Target"), self.target, self.series, self.draw_all):
            self.controls.addWidget(widget)
        self.controls.addStretch()
        self.controls.addWidget(self.logarithmic)
        plot_card = card()
        inside = QVBoxLayout(plot_card)
        inside.setSpacing(2)
        inside.addLayout(self.controls)
        inside.addWidget(self.plot, 1)
        inside.addWidget(self.key)
        main = QVBoxLayout()
        main.addWidget(self.answers)
        main.addWidget(plot_card, 1)

        self.sidebar.addTab(scrolling(self.summary), "Summary")
        self.sidebar.addTab(self.methods, "Method")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 6, 0, 0)
        layout.setSpacing(12)
        layout.addLayout(main, 1)
        layout.addWidget(self.sidebar)
