"""The fields with the chosen tool's options. A tool lists those that it has in `option_names`."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QComboBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QLineEdit,
    QSizePolicy,
    QSpinBox,
    QWidget,
)

from engine.editing import IntensityRange
from gui.common.widgets import framed_button, text_label
from gui.viewer.commands import Commands
from gui.viewer.editing import Editing

_LIMIT_WIDTH_PX = 62
_SHORT_TEXTS = {"ball": "3D", "in_range": "In range", "accept": "Apply", "label_statistics": "Of each label…"}


class ToolOptions(QWidget):
    def __init__(self, actions: Mapping[str, QAction], commands: Commands, editing: Editing) -> None:
        super().__init__()
        self._commands = commands
        self._editing = editing
        self._shown: object = None
        self.diameter = QDoubleSpinBox()
        self.diameter.setToolTip(
            "\n".join(["Brush diameter", actions["larger"].toolTip(), actions["smaller"].toolTip()])
        )
        self.diameter.valueChanged.connect(commands.set_brush_mm)
        self.tolerance = QSpinBox(prefix="± ", suffix=" %", minimum=1, maximum=100)
        self.tolerance.setToolTip(
            "How far intensities may stray from the pressed one, as a share of the window"
        )
        self.tolerance.valueChanged.connect(self._set_tolerance)
        for box in (self.diameter, self.tolerance):
            box.setKeyboardTracking(False)
        self.low, self.high = (QLineEdit(placeholderText=text) for text in ("lowest", "highest"))
        for limit in (self.low, self.high):
            limit.setFixedWidth(_LIMIT_WIDTH_PX)
            limit.setToolTip("A limit of the range. Leave it empty for none")
            limit.editingFinished.connect(self._read_range)
        fields: list[QAbstractSpinBox | QLineEdit] = [self.diameter, self.tolerance, self.low, self.high]
        for field in fields:
            field.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
            field.editingFinished.connect(field.clearFocus)
        automatic = QAction(
            "Auto", self, toolTip="Otsu's method: the brighter class, or pressed again, the darker"
        )
        automatic.triggered.connect(editing.range.choose_automatically)
        self.within = _choice(lambda: commands.threshold.choose_within(self.within.currentData()))
        self.within.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.within.setMinimumContentsLength(10)
        self.every_label = _choice(self._set_every_label)
        self.every_label.addItems(["This label", "Every label"])
        self._widgets: dict[str, list[QWidget]] = {
            "size": [self.diameter],
            "tolerance": [self.tolerance],
            **{name: [framed_button(actions[name], _SHORT_TEXTS[name])] for name in ("ball", "in_range")},
            "range": [self.low, text_label("to", "muted"), self.high, framed_button(automatic)],
            "within": [self.within],
            "every_label": [self.every_label],
            **{
                name: [framed_button(actions[name], _SHORT_TEXTS[name])]
                for name in ("accept", "label_statistics")
            },
        }
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Preferred)
        row = QHBoxLayout(self)
        row.setContentsMargins(4, 0, 4, 0)
        for widgets in self._widgets.values():
            for widget in widgets:
                row.addWidget(widget)
        for signal in (commands.changed, editing.range.changed, editing.state.changed):
            signal.connect(self._follow)
        editing.labels.changed.connect(self._list_labels)
        editing.state.scan_changed.connect(self._start_scan)
        self._start_scan()
        self._list_labels()
        self._follow()

    def _start_scan(self) -> None:
        smallest_mm, largest_mm = self._commands.brush_limits_mm
        with QSignalBlocker(self.diameter):
            self.diameter.setSuffix(f" {self._editing.state.grid.length_unit}")
            self.diameter.setDecimals(max(1, -math.floor(math.log10(smallest_mm))))
            self.diameter.setRange(smallest_mm, largest_mm)
        self._shown = None

    def _list_labels(self) -> None:
        labels = self._editing.labels
        self.within.clear()
        self.within.addItem("On background", 0)
        for value, label in labels.by_value.items():
            if not label.is_union:
                self.within.addItem(f"{'Trim' if value == labels.active else 'Inside'} {label.name}", value)
        self.within.setCurrentIndex(max(self.within.findData(self._commands.threshold.within), 0))

    def _set_tolerance(self, percent: int) -> None:
        self._commands.brush.tolerance_of_window = percent / 100

    def _set_every_label(self) -> None:
        self._commands.scissors.cuts_every_label = bool(self.every_label.currentIndex())

    def _read_range(self) -> None:
        if self._editing.state.channels and (self.low.isModified() or self.high.isModified()):
            with suppress(ValueError):  # what is no number gives way to the range as it was
                limits = sorted(
                    [_typed_number(self.low.text() or "-inf"), _typed_number(self.high.text() or "inf")]
                )
                self._editing.range.choose(IntensityRange(*limits))
            self._shown = None
            self._follow()

    def _follow(self) -> None:
        brush, state, chosen = self._commands.brush, self._editing.state, self._editing.range
        names = set(state.tool.option_names) - ({"ball"} if state.is_one_slice else set())
        if "in_range" in names and chosen.limits_painting:
            names.add("range")
        limits = chosen.now if "range" in names and state.channels else ()
        if self._shown == (shown := (names, limits, brush.diameter_mm, brush.tolerance_of_window)):
            return
        self._shown = shown
        for name, widgets in self._widgets.items():
            for widget in widgets:
                widget.setVisible(name in names)
        for field, limit in zip((self.low, self.high), limits, strict=False):
            field.setText("" if math.isinf(limit) else f"{limit:.7g}")
        with QSignalBlocker(self.diameter), QSignalBlocker(self.tolerance):
            self.diameter.setValue(brush.diameter_mm)
            self.tolerance.setValue(round(brush.tolerance_of_window * 100))


def _typed_number(text: str) -> float:
    number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if math.isnan(number):
        raise ValueError(text)
    return number


def _choice(on_choice: Callable[[], object]) -> QComboBox:
    box = QComboBox()
    box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    box.activated.connect(lambda: on_choice())
    return box
