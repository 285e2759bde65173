"""The answer above the plot, and the key below it."""

from html import escape

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLabel, QVBoxLayout, QWidget

from gui.common.small_screens import scrolling
from gui.common.theme import ERROR, MUTED, TEXT, WARNING
from gui.common.widgets import text_label
from gui.curve.fit_results import FitResults

_MAX_LIST_HEIGHT_PX = 84
_SPACING_PX = 4
_UNLIMITED_PX = 16_777_215  # Qt's QWIDGETSIZE_MAX


class AnswerPanel(QWidget):
    """The answer for the series in focus, and under it those of the others."""

    def __init__(self) -> None:
        super().__init__()
        self.subject = text_label(role="muted", wrap=True)
        self.answer = text_label(role="answer", wrap=True)
        self.answer.setObjectName("answer")
        self.others = rich_label()
        for label in (self.answer, self.others):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._list = scrolling(self.others)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(_SPACING_PX)
        for widget in (self.subject, self.answer, self._list):
            layout.addWidget(widget)

    def show_fit(self, fit: FitResults | None) -> None:
        self.subject.setText(fit.subject if fit else "Working out the curve…")
        self.answer.setText(fit.traces[0].answer.sentence if fit else "")
        others = fit.others if fit else []
        rows = (
            f"<tr><td style='white-space: pre; color: {TEXT}'>{_mark('●', each.colour)} "
            f"{escape(each.short_name)}  </td><td>{escape(each.remark or each.answer.sentence)}</td></tr>"
            for each in others
            if each.answer.ladder.points
        )
        self.others.setText(f"<table cellspacing='1'>{''.join(rows)}</table>")
        self._list.setVisible(any(each.answer.ladder.points for each in others))
        self._fit_list()

    def hold_height(self, held: bool) -> None:
        """Fixes the height, so that a longer sentence cannot move the plot while the target is dragged."""
        self.setMinimumHeight(self.height() if held else 0)
        self.setMaximumHeight(self.height() if held else _UNLIMITED_PX)
        self._fit_list()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_list()

    def _fit_list(self) -> None:
        wanted = min(_MAX_LIST_HEIGHT_PX, self.others.heightForWidth(self.width()))
        above = self.subject.heightForWidth(self.width()) + self.answer.heightForWidth(self.width())
        self._list.setFixedHeight(max(0, min(wanted, self.maximumHeight() - above - 2 * _SPACING_PX)))


def rich_label() -> QLabel:
    """A label that reads its text as HTML. Whoever fills it escapes the users' text."""
    label = text_label(role="muted", wrap=True)
    label.setTextFormat(Qt.TextFormat.RichText)
    label.setAlignment(Qt.AlignmentFlag.AlignTop)
    return label


def key_html(fit: FitResults) -> str:
    """The plot's legend, which names only what is on the plot."""
    focus = fit.traces[0]
    ladder, curve, colour = focus.answer.ladder, focus.answer.curve, focus.colour
    level = f"{curve.level:.0%}" if curve and curve.has_interval else ""
    spread = any(point.run_sd or point.stated_sd for point in ladder.usable)
    hidden = fit.holdout.comparisons if fit.holdout else ()
    entries = [
        *((True, "●", each.colour, each.short_name) for each in fit.traces if fit.traces[1:]),
        (ladder.usable, "●", colour, "measured ± SD" if spread else "measured"),
        (focus.fitted, "━", colour, f"fit, {level} band" if level else "fit"),
        (focus.forecast, "╍", colour, "extrapolation"),
        (focus.required_span and not hidden, "◆", WARNING, f"cases needed, {level} range"),
        (hidden, "◆", WARNING, f"predicted, {level} interval" if level else "predicted"),
        (any(each.observed.interval for each in hidden), "┃", TEXT, "measured, 95% interval"),
        (focus.ceiling is not None, "┈", TEXT, f"second reader {focus.ceiling or 0:.3f}"),
        (focus.chosen_runs, "□", colour, "picked by a model, not fitted"),
        (ladder.collapsed_sizes, "▼", ERROR, "collapsed"),
        (focus.unscored_sizes, "✕", ERROR, "no score"),
        (set(fit.planned_sizes) - focus.trained_sizes, "○", MUTED, "still to train"),
    ]
    return " &nbsp; &nbsp; ".join(
        f"{_mark(symbol, ink)}&nbsp;{escape(name).replace(' ', '&nbsp;')}"
        for shown, symbol, ink, name in entries
        if shown
    )


def _mark(symbol: str, colour: str) -> str:
    return f"<span style='color: {colour}'>{symbol}</span>"
