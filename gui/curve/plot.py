"""The learning curve, with a target line to drag and points to click."""

import math
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor

from engine.core import cases_text
from engine.curves import Backtest, Measure
from engine.report import Trace, score_limits, size_limits, size_ticks
from gui.common.theme import BORDER, DISABLED, ERROR, MUTED, PANEL, TEXT, WARNING
from gui.common.widgets import plain_tooltip
from gui.curve.fit_results import FitResults

_TARGET_STEP = 0.001
_FLOOR_SHARE = 0.03
_MOST_TICKS = 16
_LEAST_SIZE = QSize(300, 250)


def target_limits(measure: Measure) -> tuple[float, float]:
    return 0.01, 0.999 if measure.higher_is_better else 99_999


class CurvePlot(pg.PlotWidget):
    target_dragged = Signal(float)
    target_dropped = Signal(float)
    # A size, and the score clicked on: NaN for a mark on the axis.
    point_clicked = Signal(int, float)

    def __init__(self) -> None:
        super().__init__(background=PANEL, enableMenu=False)
        self._fit: FitResults | None = None
        self._target: float | None = None
        self._measure = Measure()
        self._logarithmic = True
        self._drawn: list[Any] = []
        self._scores = (0.0, 1.0)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.showGrid(x=True, y=True, alpha=0.1)
        self.plotItem.layout.setContentsMargins(6, 12, 22, 6)
        for side in ("left", "bottom"):
            axis = self.getAxis(side)
            axis.setPen(MUTED)
            axis.setTextPen(MUTED)
            axis.setStyle(maxTickLevel=1, maxTextLevel=1, tickTextOffset=6)
            axis.enableAutoSIPrefix(False)
            axis.setZValue(-100)
        self.setLabel("bottom", "Training cases", color=MUTED)

        self.target_line = pg.InfiniteLine(angle=0, movable=True, hoverPen=pg.mkPen(WARNING, width=3))
        self.target_line.setCursor(Qt.CursorShape.SizeVerCursor)
        self.target_line.setZValue(5)
        self._target_label = pg.InfLineLabel(self.target_line)
        self.addItem(self.target_line, ignoreBounds=True)
        self.target_line.sigDragged.connect(lambda: self.target_dragged.emit(self._dragged_target()))
        self.target_line.sigPositionChangeFinished.connect(
            lambda: self.target_dropped.emit(self._dragged_target())
        )

    def minimumSizeHint(self) -> QSize:
        return _LEAST_SIZE

    def set_logarithmic(self, logarithmic: bool) -> None:
        self._logarithmic = logarithmic
        self.show_fit(self._fit)

    def set_measure(self, measure: Measure, title: str) -> None:
        self._measure = measure
        with QSignalBlocker(self.target_line):
            self.target_line.setBounds(target_limits(measure))
        self.setLabel("left", escape(title), color=MUTED)

    def set_target(self, target: float | None) -> None:
        self._target = target
        colour = DISABLED if target is None else WARNING
        self.target_line.setPen(pg.mkPen(colour, width=1))
        self._target_label.setColor(MUTED if target is None else WARNING)
        self._target_label.setFormat(
            "↕ Drag to set a target" if target is None else f"↕ Target {self._measure.target_text(target)}"
        )
        if not self.target_line.moving:
            self.target_line.setValue(self._height(0.9) if target is None else target)

    def show_fit(self, fit: FitResults | None) -> None:
        self._fit = fit
        for item in self._drawn:
            self.removeItem(item)
        self._drawn = []
        if fit is None:
            return
        focus = fit.traces[0]
        # The axes hold still while the target line is dragged.
        if not self.target_line.moving:
            self._frame(fit)
        self.set_target(self._target)
        self._place_target_label(at_right=False)
        self._draw_untrained(focus, fit.planned_sizes)
        if focus.ceiling is not None:
            pen = pg.mkPen(TEXT, width=1.2, style=Qt.PenStyle.DotLine)
            self._add(pg.InfiniteLine(focus.ceiling, angle=0, pen=pen))
        for trace in reversed(fit.traces):
            self._draw_curve(trace, trace is focus)
            self._draw_points(trace, trace is focus)
        if fit.holdout:
            self._draw_holdout(fit.holdout)
        else:
            self._draw_required(focus)

    def x_of(self, sizes: ArrayLike) -> NDArray[np.float64]:
        """Where these sizes lie on the horizontal axis, be it logarithmic or linear."""
        return np.log10(sizes) if self._logarithmic else np.asarray(sizes, float)

    def _frame(self, fit: FitResults) -> None:
        limits = size_limits(fit.traces, fit.planned_sizes)
        measured = [*fit.planned_sizes, *fit.traces[0].trained_sizes]
        if fit.holdout:
            limits = (limits[0], 1.4 * max(measured))
        ticks = [(math.log10(size), f"{size:,}") for size in size_ticks(measured, limits, _MOST_TICKS)]
        self.getAxis("bottom").setTicks([ticks] if self._logarithmic else None)
        self.setXRange(*(self.x_of(limits) if self._logarithmic else (0, limits[1])), padding=0.015)
        self._scores = score_limits(fit.traces, self._target, limits[1])
        self.setYRange(*self._scores, padding=0)

    def _draw_curve(self, trace: Trace, in_focus: bool) -> None:
        if trace.fitted is None and not in_focus:  # without a fit, a line joins its points
            ladder, pen = trace.answer.ladder, pg.mkPen(trace.colour, width=1.2)
            self._add(
                pg.PlotCurveItem(
                    self.x_of(ladder.usable_sizes), ladder.usable_scores, pen=pen, antialias=True
                )
            )
        for band, dashes, alpha in (
            (trace.fitted, Qt.PenStyle.SolidLine, 64),
            (trace.forecast, Qt.PenStyle.DashLine, 34),
        ):
            if band is None:
                continue
            x = self.x_of(band.sizes)
            if band.low is not None:
                edges = (pg.PlotCurveItem(x, edge) for edge in (band.low, band.high))
                self._add(
                    pg.FillBetweenItem(*edges, brush=_faded(trace.colour, alpha // (1 if in_focus else 3)))
                )
            pen = pg.mkPen(trace.colour, width=2.2 if in_focus else 1.5, style=dashes)
            self._add(pg.PlotCurveItem(x, band.score, pen=pen, antialias=True), 1)
        if in_focus and trace.forecast:
            start, end = self.x_of(trace.forecast.sizes[[0, -1]])
            self._add(
                pg.LinearRegionItem((start, 2 * end), brush=_faded("black", 50), pen=BORDER, movable=False),
                -50,
            )
            self._write("Extrapolated", start, self._height(0.02), MUTED, anchor=(-0.08, 1))

    def _draw_points(self, trace: Trace, in_focus: bool) -> None:
        ladder, colour = trace.answer.ladder, trace.colour
        spreads = [point.run_sd or point.stated_sd or 0 for point in ladder.usable]
        for point, spread in zip(ladder.usable, spreads, strict=True):
            if spread:
                self._draw_bar(point.size, point.score - spread, point.score + spread, _faded(colour, 200))
        if len(trace.runs) > len(ladder.usable):
            runs = [
                (size, score, f"One run with {cases_text(size)}: {trace.measure.text(score)}")
                for size, score in trace.runs
            ]
            self._scatter(runs, in_focus, size=5, brush=_faded(colour, 170), pen=None)
        means = [
            (
                point.size,
                point.score,
                f"{trace.name}, {cases_text(point.size)}: {trace.measure.text(point.score)}"
                + (f" ± {trace.measure.number(spread)} (SD)" if spread else "")
                + (f" over {point.runs} runs" if point.runs > 1 else ""),
            )
            for point, spread in zip(ladder.usable, spreads, strict=True)
        ]
        self._scatter(
            means, in_focus, size=11 if in_focus else 8, brush=colour, pen=pg.mkPen(PANEL, width=1.5)
        )
        chosen = [
            (*run, f"On cases that a model picked: {trace.measure.text(run[1])}") for run in trace.chosen_runs
        ]
        self._scatter(chosen, in_focus, symbol="s", size=10, brush=None, pen=pg.mkPen(colour, width=1.5))
        if in_focus:
            collapsed = [
                (
                    point.size,
                    math.nan,
                    f"Collapsed: {cases_text(point.size)} scored {trace.measure.text(point.score)}. Not "
                    f"fitted.",
                )
                for point in ladder.points
                if point.collapsed
            ]
            unscored = [
                (size, math.nan, f"A run with {cases_text(size)} has no score.")
                for size in trace.unscored_sizes
            ]
            self._scatter(collapsed, True, symbol="t", size=12, brush=ERROR, pen=None)
            self._scatter(unscored, True, symbol="x", size=12, brush=ERROR, pen=None)

    def _draw_untrained(self, focus: Trace, planned: Sequence[int]) -> None:
        waiting = sorted(set(planned) - focus.trained_sizes)
        spots = [(size, math.nan, f"{cases_text(size)}: not trained yet") for size in waiting]
        self._scatter(spots, False, size=9, brush=None, pen=pg.mkPen(MUTED, width=1.2))

    def _draw_required(self, trace: Trace) -> None:
        target, size = trace.answer.target, trace.answer.required.size
        if target is None or size is None:
            return
        if span := trace.required_span:
            pen = pg.mkPen(_faded(WARNING, 110), width=7)
            pen.setCapStyle(Qt.PenCapStyle.FlatCap)
            self._add(pg.PlotCurveItem(self.x_of([span.low, span.high]), [target, target], pen=pen), 2)
            for end, is_open, arrow in ((span.low, span.open_low, "t3"), (span.high, span.open_high, "t2")):
                if is_open:
                    spot = (end, target, "The range is open: it goes on past here.")
                    self._scatter([spot], False, symbol=arrow, size=13, brush=WARNING, pen=None)
        self._scatter(
            [(size, target, trace.answer.sentence)], False, symbol="d", size=17, brush=WARNING, pen=PANEL
        )
        left, right = self.viewRange()[0]
        x = float(self.x_of(size))
        anchor = (
            0.0 if x < left + 0.1 * (right - left) else 1.0 if x > right - 0.1 * (right - left) else 0.5,
            -0.4 if trace.measure.higher_is_better else 1.4,  # on the side that the curve has left
        )
        if min(x, float(self.x_of(span.low)) if span else x) < left + 0.2 * (right - left):
            self._place_target_label(at_right=True)
        self._write(trace.required_text, x, target, WARNING, anchor, bold=True)

    def _place_target_label(self, at_right: bool) -> None:
        self._target_label.anchors = [(int(at_right), 1)] * 2
        self._target_label.setPosition(0.992 if at_right else 0.008)

    def _draw_holdout(self, holdout: Backtest) -> None:
        """Draws each hidden size's measured interval, with its forecast just to the left."""
        spots = []
        for each in holdout.comparisons:
            size = each.observed.size
            if each.observed.interval:
                self._draw_bar(size, *each.observed.interval, QColor(TEXT))
            if each.low is not None and each.high is not None:
                self._draw_bar(size / 1.04, each.low, each.high, QColor(WARNING))
            spots.append(
                (
                    size / 1.04,
                    each.predicted,
                    f"Predicted for {cases_text(size)}: {self._measure.text(each.predicted)}",
                )
            )
        self._scatter(spots, False, symbol="d", size=13, brush=WARNING, pen=PANEL)

    def _draw_bar(self, size: float, low: float, high: float, colour: QColor) -> None:
        self._add(pg.PlotCurveItem(self.x_of([size, size]), [low, high], pen=pg.mkPen(colour, width=1.5)), 2)

    def _scatter(self, spots: Sequence[tuple[float, float, str]], clickable: bool, **style: Any) -> None:
        """Draws spots, each a size, a score and a tooltip. One without a score sits on the axis."""
        if not spots:
            return
        item = pg.ScatterPlotItem(
            self.x_of([size for size, _, _ in spots]),
            [self._height(_FLOOR_SHARE) if math.isnan(score) else score for _, score, _ in spots],
            data=list(range(len(spots))),
            hoverable=True,
            hoverPen=pg.mkPen(TEXT, width=2) if clickable else -1,
            tip=lambda x, y, data: plain_tooltip(spots[data][2]),
            antialias=True,
            **style,
        )
        if clickable:
            item.sigClicked.connect(lambda _, hits, __: self.point_clicked.emit(*spots[hits[0].data()][:2]))
        self._add(item, 7 if clickable else 6)

    def _write(
        self, text: str, x: float, y: float, colour: str, anchor: tuple[float, float], bold: bool = False
    ) -> None:
        item = pg.TextItem(text, colour, anchor=anchor, fill=_faded(PANEL, 190) if bold else None)
        font = self.font()
        font.setBold(bold)
        item.setFont(font)
        item.setPos(x, y)
        self._add(item, 4)

    def _add(self, item: Any, layer: int = 0) -> None:
        item.setZValue(layer)
        self.addItem(item, ignoreBounds=True)
        self._drawn.append(item)

    def _height(self, share: float) -> float:
        return self._scores[0] + share * (self._scores[1] - self._scores[0])

    def _dragged_target(self) -> float:
        # Round numbers are easier to hit where the axis is long.
        span, (low, high) = self._scores[1] - self._scores[0], target_limits(self._measure)
        step = _TARGET_STEP * (5 if span > 0.15 else 1)
        if not self._measure.higher_is_better:
            step = max(low, 10 ** math.floor(math.log10(span / 20)))
        return min(max(round(round(self.target_line.value() / step) * step, 3), low), high)


def _faded(colour: str, alpha: int) -> QColor:
    faded = QColor(colour)
    faded.setAlpha(alpha)
    return faded
