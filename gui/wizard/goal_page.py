"""The wizard's second page: how good is good enough, and how long it may take."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QScrollArea,
    QWidget,
)

from engine.metrics import DEFAULT_TOLERANCE_MM, target_metric
from engine.project import Case, Label
from engine.studies import measured_minutes_per_case
from gui.common.widgets import text_label
from gui.wizard.questions import add_question, page_layout

_TIME_LIMITS_MINUTES = {
    "As long as it needs": None,
    "10 minutes": 10,
    "30 minutes": 30,
    "1 hour": 60,
    "2 hours": 120,
    "4 hours": 240,
    "Overnight (12 hours)": 720,
    "A weekend (60 hours)": 3600,
}
_FIELD_WIDTH_PX = 240
_SHARE_KEY = "dice-above"


class _MetricChoice(NamedTuple):
    """A metric as the wizard offers it."""

    title: str
    usual_target: float
    hint: str  # {length} is the project's unit of length


_METRIC_CHOICES = {
    "dice": _MetricChoice(
        "Dice", 0.85, "Dice is the overlap with your masks, from 0 (none) to 1 (identical)."
    ),
    "surface-dice": _MetricChoice(
        "Surface Dice",
        0.9,
        f"The share of the outline that lies within {DEFAULT_TOLERANCE_MM:g} {{length}} of yours.",
    ),
    "hd95": _MetricChoice("HD95", 5, "The distance within which 95% of the outline lies from yours."),
    "volume-error": _MetricChoice("Volume error", 10, "How far the measured size is off, up or down."),
    "lesion-sensitivity": _MetricChoice(
        "Lesion sensitivity", 0.85, "The share of your lesions that are found."
    ),
    "lesion-f1": _MetricChoice(
        "Lesion F1", 0.8, "From 0 to 1. It falls with each missed and each false lesion."
    ),
    _SHARE_KEY: _MetricChoice(
        "Share of good cases", 0.9, "The share of cases whose overlap with your mask is good."
    ),
}


class GoalPage(QWidget):
    """The page that asks how good is good enough, and how long it may take."""

    def __init__(self, cases: Iterable[Case]) -> None:
        super().__init__()
        cases = list(cases)
        self._length_unit = "mm" if all(case.grid.calibrated for case in cases if case.mask) else "px"
        self.metric_choice = QComboBox()
        for key, choice in _METRIC_CHOICES.items():
            self.metric_choice.addItem(choice.title, key)
        self.good_dice = QDoubleSpinBox(
            minimum=0.05, maximum=0.99, singleStep=0.05, value=0.8, prefix="Dice above "
        )
        self.target = QDoubleSpinBox()
        self.each_its_own = QCheckBox("A target for each structure")
        self.label_targets: dict[int, QDoubleSpinBox] = {}
        self._label_list = QScrollArea(widgetResizable=True)
        self._label_list.setFrameShape(QFrame.Shape.NoFrame)
        self.time_limit = QComboBox()
        for text, minutes in _TIME_LIMITS_MINUTES.items():
            self.time_limit.addItem(text, minutes)
        measured = measured_minutes_per_case(cases)
        self.labelling = QDoubleSpinBox(maximum=1000, decimals=1, suffix=" minutes")
        self.labelling.setSpecialValueText(
            f"As timed here: {measured:.3g} minutes" if measured else "I do not know"
        )
        for field in (self.metric_choice, self.time_limit, self.labelling):
            field.setFixedWidth(_FIELD_WIDTH_PX)

        aim = QWidget()
        row = QHBoxLayout(aim)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(10)
        for widget in (self.metric_choice, self.good_dice, self.target, self.each_its_own):
            row.addWidget(widget)
        row.addStretch()
        layout = page_layout(self)
        self._hint = add_question(layout, "How good is good enough?", "", aim, self._label_list)
        hint = "A tight limit shortens training, which can make more cases look useless."
        add_question(layout, "How long may the study take?", hint, self.time_limit)
        hint = "Turns the number of cases into hours of work."
        add_question(layout, "How long does labelling one case take?", hint, self.labelling)
        layout.addStretch()
        self.metric_choice.currentIndexChanged.connect(self._show_metric)
        self.each_its_own.toggled.connect(self._show_targets)
        self._show_metric()
        self._show_targets()

    def set_labels(self, labels: Sequence[Label]) -> None:
        """Offers a target for each of these structures."""
        if [label.value for label in labels] == list(self.label_targets):
            return
        rows = QWidget()
        form = QFormLayout(rows)
        form.setContentsMargins(0, 0, 0, 0)
        self.label_targets = {label.value: QDoubleSpinBox() for label in labels}
        for label, field in zip(labels, self.label_targets.values(), strict=True):
            self._fit_to_metric(field)
            name = text_label(label.name)
            name.setMinimumHeight(field.sizeHint().height())
            form.addRow(name, field)
        self._label_list.setWidget(rows)
        self._label_list.setFixedHeight(min(150, rows.sizeHint().height()))
        self.each_its_own.setVisible(len(labels) > 1)
        self.each_its_own.setChecked(False)

    def answers(self) -> dict[str, Any]:
        """The choices, as fields of `StudyRequest`."""
        own = {str(value): round(field.value(), 2) for value, field in self.label_targets.items()}
        return {
            "metric": self._metric_name,
            **(
                {"label_targets": own}
                if self.each_its_own.isChecked()
                else {"target": round(self.target.value(), 2)}
            ),
            "time_limit_minutes": self.time_limit.currentData(),
            "minutes_per_case": self.labelling.value() or None,
        }

    @property
    def _metric_name(self) -> str:
        key = self.metric_choice.currentData()
        return f"{key}-{self.good_dice.value():.2f}" if key == _SHARE_KEY else key

    def _show_metric(self) -> None:
        hint = _METRIC_CHOICES[self.metric_choice.currentData()].hint.format(length=self._length_unit)
        self._hint.setText(f"{hint} Aim no higher than two readers would agree. You can change this later.")
        self.good_dice.setVisible(self.metric_choice.currentData() == _SHARE_KEY)
        for field in (self.target, *self.label_targets.values()):
            self._fit_to_metric(field)

    def _show_targets(self) -> None:
        is_own = self.each_its_own.isChecked()
        self.target.setEnabled(not is_own)
        self._label_list.setVisible(is_own)
        for field in self.label_targets.values():
            field.setValue(self.target.value())

    def _fit_to_metric(self, field: QDoubleSpinBox) -> None:
        metric = target_metric(self._metric_name)
        is_share = metric.higher_is_better
        field.setRange(0.05, 0.99 if is_share else 999)
        field.setSingleStep(0.01 if is_share else 0.5)
        field.setPrefix("at least " if is_share else "at most ")
        field.setSuffix({"mm": f" {self._length_unit}", "%": " %"}.get(metric.unit, ""))
        field.setValue(_METRIC_CHOICES[self.metric_choice.currentData()].usual_target)
        field.setFixedWidth(170)
