"""The wizard's two pages of questions. They ask only what a radiologist knows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QListWidget,
    QListWidgetItem,
    QRadioButton,
    QVBoxLayout,
    QWidget,
)

from engine.core import cases_text
from engine.project import Case, Snapshot
from engine.studies import measured_minutes_per_case
from gui.common.theme import icon
from gui.common.widgets import text_label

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


class SubjectPage(QWidget):
    """The page that asks which structures, and which cases."""

    changed = Signal()

    def __init__(self, snapshot: Snapshot, selected_ids: Sequence[str]) -> None:
        super().__init__()
        labelled = snapshot.labelled().values()
        usable_ids = {case.id for case in labelled}
        self._selected = tuple(case for case in selected_ids if case in usable_ids)
        drawn = Counter(value for case in labelled for value in case.versions[-1].voxels_by_label)
        self.structures = QListWidget()
        for label in snapshot.labels_in(labelled):
            item = QListWidgetItem(
                icon("circle", label.colour), f"{label.name}  ·  in {cases_text(drawn[label.value])}"
            )
            item.setData(Qt.ItemDataRole.UserRole, label.value)
            item.setCheckState(Qt.CheckState.Checked)
            self.structures.addItem(item)
        self.structures.setSpacing(3)
        self.structures.setMaximumHeight(min(220, 16 + 34 * self.structures.count()))
        self.structures.itemChanged.connect(self.changed)

        approved = len(snapshot.labelled(approved_only=True))
        self.every = QRadioButton(f"All {len(labelled)} labelled cases")
        self.every.setChecked(True)
        self.approved = QRadioButton(f"Only approved cases ({approved})")
        self.approved.setEnabled(approved > 1)
        self.chosen = QRadioButton(
            f"Train only on those selected on the Cases screen ({len(self._selected)})"
        )
        self.chosen.setEnabled(len(self._selected) > 1)
        layout = _page_layout(self)
        _ask(
            layout,
            "Which structures should be segmented?",
            "Each gets its own curve and answer.",
            self.structures,
        )
        hint = "Some patients are set aside for testing, and never trained on."
        _ask(layout, "Which cases?", hint, self.every, self.approved, self.chosen)
        layout.addStretch()

    @property
    def label_values(self) -> tuple[int, ...]:
        items = map(self.structures.item, range(self.structures.count()))
        return tuple(
            item.data(Qt.ItemDataRole.UserRole)
            for item in items
            if item.checkState() == Qt.CheckState.Checked
        )

    def answers(self) -> dict[str, Any]:
        """The choices, as fields of `StudyRequest`."""
        every_label = len(self.label_values) == self.structures.count()
        return {
            "labels": None if every_label else self.label_values,
            "approved_only": self.approved.isChecked(),
            "pool_cases": self._selected if self.chosen.isChecked() else None,
        }


class GoalPage(QWidget):
    """The page that asks how good is good enough, and how long it may take."""

    def __init__(self, cases: Iterable[Case]) -> None:
        super().__init__()
        self.target = QDoubleSpinBox(minimum=0.05, maximum=0.99, singleStep=0.01, value=0.85, prefix="Dice ")
        self.time_limit = QComboBox()
        for text, minutes in _TIME_LIMITS_MINUTES.items():
            self.time_limit.addItem(text, minutes)
        measured = measured_minutes_per_case(cases)
        self.labelling = QDoubleSpinBox(maximum=1000, decimals=1, suffix=" minutes")
        self.labelling.setSpecialValueText("I do not know")
        self.labelling.setValue(measured or 0)
        self.labelling.setEnabled(measured is None)
        for field in (self.target, self.time_limit, self.labelling):
            field.setFixedWidth(240)

        layout = _page_layout(self)
        hint = (
            "Dice is the overlap with your masks, from 0 (none) to 1 (identical). "
            "Aim no higher than two readers would agree with each other. You can move the target later."
        )
        _ask(layout, "How good is good enough?", hint, self.target)
        hint = "A tight limit shortens training, which can make more cases look useless."
        _ask(layout, "How long may the study take?", hint, self.time_limit)
        hint = "As measured in the editor." if measured else "Turns the number of cases into hours of work."
        _ask(layout, "How long does labelling one case take?", hint, self.labelling)
        layout.addStretch()

    def answers(self) -> dict[str, Any]:
        """The choices, as fields of `StudyRequest`."""
        return {
            "target": round(self.target.value(), 2),
            "time_limit_minutes": self.time_limit.currentData(),
            "minutes_per_case": self.labelling.value() or None,
        }


def _page_layout(page: QWidget) -> QVBoxLayout:
    layout = QVBoxLayout(page)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(8)
    return layout


def _ask(layout: QVBoxLayout, question: str, hint: str, *fields: QWidget) -> None:
    for widget in (text_label(question, "answer"), text_label(hint, "muted", wrap=True), *fields):
        layout.addWidget(widget)
    layout.addSpacing(22)
