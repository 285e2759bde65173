"""The wizard's first page, and the layout of a question. It asks only what a radiologist knows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLabel, QListWidget, QListWidgetItem, QRadioButton, QVBoxLayout, QWidget

from engine.core import cases_text
from engine.project import Label, Snapshot
from gui.common.theme import icon
from gui.common.widgets import text_label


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
        self._labels = snapshot.labels_in(labelled)
        for label in self._labels:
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
        layout = page_layout(self)
        add_question(
            layout,
            "Which structures should be segmented?",
            "Each gets its own curve and answer.",
            self.structures,
        )
        hint = "A network is only ever tested on patients that it did not learn from."
        add_question(layout, "Which cases?", hint, self.every, self.approved, self.chosen)
        layout.addStretch()

    @property
    def label_values(self) -> tuple[int, ...]:
        items = map(self.structures.item, range(self.structures.count()))
        return tuple(
            item.data(Qt.ItemDataRole.UserRole)
            for item in items
            if item.checkState() == Qt.CheckState.Checked
        )

    @property
    def labels(self) -> list[Label]:
        return [label for label in self._labels if label.value in self.label_values]

    def answers(self) -> dict[str, Any]:
        """The choices, as fields of `StudyRequest`."""
        every_label = len(self.label_values) == self.structures.count()
        return {
            "labels": None if every_label else self.label_values,
            "approved_only": self.approved.isChecked(),
            "pool_cases": self._selected if self.chosen.isChecked() else None,
        }


def page_layout(page: QWidget) -> QVBoxLayout:
    layout = QVBoxLayout(page)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(8)
    return layout


def add_question(layout: QVBoxLayout, question: str, hint: str, *fields: QWidget) -> QLabel:
    """Adds a question with its fields, and gives the label of its hint."""
    hint_label = text_label(hint, "muted", wrap=True)
    for widget in (text_label(question, "answer"), hint_label, *fields):
        layout.addWidget(widget)
    layout.addSpacing(22)
    return hint_label
