"""An answer, its plot and its controls: what a study and a user's table have in common."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from engine.curves import Measure
from gui.common.small_screens import scrolling
from gui.common.tasks import Latest
from gui.common.widgets import card, text_label
from gui.curve.answers import AnswerPanel, key_html, rich_label
from gui.curve.fit_results import Choices, FitResults
from gui.curve.method_panel import MethodPanel
from gui.curve.plot import CurvePlot, target_limits
from gui.curve.summary_panel import SummaryPanel

_SIDEBAR_WIDTH_PX = 330


class CurveView(QWidget):
    targets_chosen = Signal()
    focus_changed = Signal()

    def __init__(self, score_name: str, all_series_name: str) -> None:
        """`score_name` titles the axis, with {} for the measure."""
        super().__init__()
        self.fit: FitResults | None = None
        self._score_name = score_name
        self._source: Callable[[Choices], FitResults] | None = None
        self._fits = Latest(self, self._show_fit)
        self._measure = Measure()
        self._common_target: float | None = None
        self._own_targets: dict[int, float] = {}
        self._focus: int | None = None  # None until the user picks a series
        self._has_mean = False  # whether the first series is the mean of the others
        self.answers, self.plot, self.key = AnswerPanel(), CurvePlot(), rich_label()
        self.summary, self.methods = SummaryPanel(), MethodPanel()

        self.target = QDoubleSpinBox()
        self.target.setSpecialValueText("none")
        self.target.setKeyboardTracking(False)
        self.target.setToolTip("The result that is good enough. You can also drag the line in the plot.")
        self.own_target = QCheckBox("Only for")
        self.own_target.setToolTip("Gives this curve a target of its own. Otherwise the target is for all.")
        self.series = QComboBox()
        self.series.setMaximumWidth(200)
        self.series.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.draw_all, self.draw_sites = QCheckBox(all_series_name), QCheckBox("Sites")
        self.draw_sites.setToolTip("Draws each site's test patients apart, for the mean of the structures.")
        self.draw_sites.hide()
        self.logarithmic = QCheckBox("Log axis")
        self.logarithmic.setChecked(True)
        self.sidebar = QTabWidget(documentMode=True)
        self.sidebar.setFixedWidth(_SIDEBAR_WIDTH_PX)
        self._lay_out()
        self._set_measure(self._measure)

        self.target.valueChanged.connect(self._type_target)
        self.own_target.clicked.connect(self._toggle_own_target)
        self.plot.target_dragged.connect(self._drag_target)
        self.plot.target_dropped.connect(self._choose_target)
        self.logarithmic.toggled.connect(self.plot.set_logarithmic)
        self.series.currentIndexChanged.connect(self._choose_series)
        self.draw_sites.clicked.connect(self._toggle_sites)
        for signal in (self.draw_all.toggled, self.methods.changed, self.summary.plateau_gain_changed):
            signal.connect(self.refit)

    @property
    def choices(self) -> Choices:
        return Choices(
            target=self._common_target,
            own_targets=dict(self._own_targets),
            focus=self._focus,
            draw_all=self.draw_all.isChecked(),
            draw_sites=self.draw_sites.isChecked(),
            method=self.methods.method.currentData(),
            plateau_gain=self.summary.gain.value(),
            first_sizes=self.methods.first_sizes.currentData(),
        )

    @property
    def is_fitting(self) -> bool:
        return self._fits.is_busy

    def start_over(self, series_names: Sequence[str], has_mean: bool = False) -> None:
        """Clears the view for another study or table: nothing of the last one may stay on show."""
        self._source = self.fit = self._focus = None
        self._own_targets, self._has_mean = {}, has_mean
        self._fits.drop()
        with QSignalBlocker(self.series):
            self.series.clear()
            self.series.addItems(series_names)
        self.methods.clear_first_sizes()
        self.draw_sites.setChecked(False)
        for widget in (self.own_target, self.series, self.draw_all):
            widget.setVisible(len(series_names) > 1)
        self.answers.show_fit(None)
        self.plot.show_fit(None)
        self.key.clear()

    def set_source(self, source: Callable[[Choices], FitResults]) -> None:
        """Sets what makes the fit. `source` is called off the GUI thread, at once and after each choice."""
        self._source = source
        self.refit()

    def set_targets(self, common: float | None, own: Mapping[int, float]) -> None:
        """Sets the target of all series, and those that single ones have instead."""
        changed = (common, own) != (self._common_target, self._own_targets)
        self._common_target, self._own_targets = common, dict(own)
        self._show_target(own.get(self.series.currentIndex(), common))
        if changed:
            self.refit()

    def refit(self) -> None:
        if source := self._source:
            choices = self.choices
            self._fits.request(lambda: source(choices))

    def _choose_series(self, index: int) -> None:
        self._focus = index
        self.draw_sites.setChecked(self.draw_sites.isChecked() and not index)
        self.focus_changed.emit()
        self.refit()

    def _toggle_sites(self, shown: bool) -> None:
        if shown:
            self._focus = 0
        self.refit()

    def _toggle_own_target(self, is_own: bool) -> None:
        self._focus = index = self.series.currentIndex()
        own = {other: target for other, target in self._own_targets.items() if other != index}
        if is_own:
            own[index] = self._common_target or self._first_target()
        self.set_targets(self._common_target, own)
        self.targets_chosen.emit()

    def _first_target(self) -> float:
        """A target to start from: near the curve's end."""
        points = self.fit.traces[0].answer.ladder.points if self.fit else ()
        low, high = target_limits(self._measure)
        return min(max(float(f"{points[-1].score:.2g}") if points else 0.8, low), high)

    def _type_target(self, target: float) -> None:
        was_unset = self._common_target is None and not self.own_target.isChecked()
        if was_unset and target == self.target.singleStep():  # the first step up from "none"
            target = self._first_target()
        self._choose_target(max(target, target_limits(self._measure)[0]))

    def _move_target(self, target: float) -> None:
        index = self.series.currentIndex()
        if index in self._own_targets:
            self._focus = index
            self.set_targets(self._common_target, self._own_targets | {index: target})
        else:
            # The mean's target follows from those of the structures, so setting it sets them all.
            self.set_targets(target, {} if self._has_mean and not index else self._own_targets)

    def _drag_target(self, target: float) -> None:
        self.answers.hold_height(True)
        self._move_target(target)

    def _choose_target(self, target: float) -> None:
        self.answers.hold_height(False)
        self._move_target(target)
        if self.fit:
            self._show_fit(self.fit)
        self.targets_chosen.emit()

    def _show_target(self, target: float | None) -> None:
        with QSignalBlocker(self.target):
            self.target.setValue(target or 0)
        index = self.series.currentIndex()
        self.own_target.setChecked(index in self._own_targets)
        self.own_target.setEnabled(bool(index) or not self._has_mean)
        self.plot.set_target(target)

    def _set_measure(self, measure: Measure) -> None:
        self._measure, is_score = measure, measure.higher_is_better
        with QSignalBlocker(self.target):
            self.target.setDecimals(3 if is_score else 2)
            self.target.setMaximum(target_limits(measure)[1])
            self.target.setSingleStep(0.005 if is_score else 0.1)
        self.plot.set_measure(measure, self._score_name.format(measure.title))

    def _show_fit(self, fit: FitResults) -> None:
        self.fit, focus = fit, fit.traces[0]
        if focus.measure != self._measure:
            self._set_measure(focus.measure)
        # An older fit must not undo what the user has chosen since.
        if fit.choices == self.choices:
            if fit.focus != self.series.currentIndex():
                with QSignalBlocker(self.series):
                    self.series.setCurrentIndex(fit.focus)
                self.focus_changed.emit()
            self._show_target(focus.answer.target)
        self.answers.show_fit(fit)
        self.plot.show_fit(fit)
        if not self.plot.target_line.moving:
            self.key.setText(key_html(fit))
        self.summary.show_fit(fit)
        self.methods.show_fit(fit)

    def _lay_out(self) -> None:
        self.controls = QHBoxLayout()
        self.controls.setSpacing(10)
        for widget in (text_label("Target"), self.target, self.own_target, self.series):
            self.controls.addWidget(widget)
        self.controls.addStretch()
        self.controls.addWidget(self.draw_all)
        below = QHBoxLayout()
        below.addWidget(self.key, 1)
        for widget in (self.draw_sites, self.logarithmic):
            below.addWidget(widget, alignment=Qt.AlignmentFlag.AlignTop)
        plot_card = card()
        inside = QVBoxLayout(plot_card)
        inside.setSpacing(2)
        inside.addLayout(self.controls)
        inside.addWidget(self.plot, 1)
        inside.addLayout(below)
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
