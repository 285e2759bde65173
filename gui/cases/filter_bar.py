"""The row that narrows the worklist: by words, state, site, flag and missing structure."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QLineEdit, QWidget

from engine.project import Case, CaseFilter, CaseFlag, Label
from gui.cases.columns import AWAITING_ICON, STATE_ICONS, WARNING_ICON, natural_order
from gui.common import theme

# Each text follows a count, as in "3 to approve".
FLAGS: dict[CaseFlag, tuple[str, tuple[str, str]]] = {
    "to-approve": ("to approve", AWAITING_ICON),
    "unfinished": ("perhaps unfinished", WARNING_ICON),
    "partly-drawn": ("partly drawn", ("texture-box", theme.MUTED)),
    "no-mask": ("without a mask", ("selection", theme.MUTED)),
    "warnings": ("with import warnings", WARNING_ICON),
}


class FilterBar(QWidget):
    changed = Signal()

    def __init__(self, unfinished: Collection[str]) -> None:
        super().__init__()
        self._unfinished = unfinished
        self._labels: Sequence[Label] = ()
        self.search = QLineEdit(placeholderText="Search cases, patients, notes", clearButtonEnabled=True)
        self.search.addAction(theme.icon("magnify"), QLineEdit.ActionPosition.LeadingPosition)
        self.search.setMaximumWidth(300)
        self.search.textChanged.connect(self.changed)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.search, 3)
        self.state, self.site, self.flag, self.missing = self._boxes = [QComboBox() for _ in range(4)]
        for box, text in zip(
            self._boxes, ("Any state", "Any site", "Any flag", "Any structures"), strict=True
        ):
            box.addItem(text, None)
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            box.setMaximumWidth(190)
            box.currentIndexChanged.connect(self.changed)
            row.addWidget(box)
        row.addStretch(1)
        for state, state_icon in STATE_ICONS.items():
            self.state.addItem(theme.icon(*state_icon), state.capitalize(), state)
        for flag, (text, flag_icon) in FLAGS.items():
            self.flag.addItem(theme.icon(*flag_icon), text.capitalize(), flag)

    @property
    def chosen(self) -> CaseFilter:
        state, site, flag, value = (box.currentData() for box in self._boxes)
        missing = next((label for label in self._labels if label.value == value), None)
        return CaseFilter(self._labels, self._unfinished, state, site, flag, missing)

    def offer(self, cases: Iterable[Case], labels: Sequence[Label]) -> None:
        """Lists the project's sites and structures. A choice stays if it is still among them."""
        self._labels, sites = labels, sorted({case.site for case in cases}, key=natural_order)
        _refill(self.site, {site: site or "No site" for site in sites if any(sites)})
        _refill(self.missing, {label.value: f"Without {label.name}" for label in labels})

    def clear(self) -> None:
        self.search.clear()
        for box in self._boxes:
            box.setCurrentIndex(0)

    def counts(self, cases: Collection[Case]) -> dict[str, int]:
        """How many of these cases have each state and each flag, by its text."""
        chosen, states = self.chosen, Counter(case.state for case in cases)
        flags = {
            text: sum(chosen.has_flag(case, flag) for case in cases) for flag, (text, _) in FLAGS.items()
        }
        return {**{state: states[state] for state in STATE_ICONS}, **flags}


def _refill(box: QComboBox, texts: Mapping[Any, str]) -> None:
    with QSignalBlocker(box):
        chosen = box.currentData()
        box.model().removeRows(1, box.count() - 1)
        for key, text in texts.items():
            box.addItem(text, key)
        box.setCurrentIndex(list(texts).index(chosen) + 1 if chosen in texts else 0)
    box.setVisible(bool(texts))
