"""The choices that a study makes for itself unless told otherwise."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFileDialog, QFormLayout, QLineEdit, QSpinBox, QWidget

from engine.runner.pool import MAX_WORKERS, Hardware
from engine.studies.designing import MAX_REPEATS, MAX_STEPS, whole_numbers
from engine.studies.recipes import RECIPE_NAMES
from gui.theme import icon

_AUTOMATIC = "Automatic"


class AdvancedPanel(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setVerticalSpacing(4)
        self.name = self._text("Name", _AUTOMATIC)
        self.recipe = self._recipe("Recipe", None)
        self.network = self._recipe("Network", "The recipe's")
        self.preprocessing = self._recipe("Preprocessing", "The recipe's")
        self.sizes = self._text("Sizes", "Automatic, or 4, 8, 16")
        self.repeats = self._number("Repeats", MAX_REPEATS)
        self.steps = self._number("Updates a run", MAX_STEPS)
        self.steps.setSingleStep(100)
        self.test_percent = self._number("Test share", 90)
        self.test_percent.setSuffix(" %")
        self.test_list = self._file("Test cases")
        self.pool_list = self._file("Training pool")
        self.seed = self._number("Seed", 1_000_000, "0")
        self.devices = self._text("Devices", "Automatic, or cpu, cuda:0")
        self.workers = self._number("Runs at a time", MAX_WORKERS)

    @property
    def hardware(self) -> Hardware:
        return Hardware(self.workers.value() or None, self.devices.text().strip() or None)

    @property
    def case_lists(self) -> dict[str, Path]:
        fields = {"test_cases": self.test_list, "pool_cases": self.pool_list}
        return {name: Path(field.text().strip()) for name, field in fields.items() if field.text().strip()}

    def answers(self) -> dict[str, Any]:
        """Raises `UserError` for sizes that are not numbers."""
        return {
            "name": self.name.text().strip() or None,
            "recipe": self.recipe.currentData(),
            "network": self.network.currentData(),
            "preprocessing": self.preprocessing.currentData(),
            "sizes": whole_numbers(self.sizes.text(), "Sizes") or None,
            "repeats": self.repeats.value() or None,
            "steps": self.steps.value() or None,
            "test_share": self.test_percent.value() / 100 or None,
            "seed": self.seed.value(),
        }

    def _text(self, title: str, placeholder: str) -> QLineEdit:
        field = QLineEdit(placeholderText=placeholder)
        field.textChanged.connect(self.changed)
        self._form.addRow(title, field)
        return field

    def _number(self, title: str, most: int, zero_text: str = _AUTOMATIC) -> QSpinBox:
        field = QSpinBox(maximum=most, specialValueText=zero_text)
        field.valueChanged.connect(self.changed)
        self._form.addRow(title, field)
        return field

    def _recipe(self, title: str, unset_text: str | None) -> QComboBox:
        field = QComboBox()
        if unset_text:
            field.addItem(unset_text, None)
        for name in RECIPE_NAMES:
            field.addItem(name, name)
        field.currentIndexChanged.connect(self.changed)
        self._form.addRow(title, field)
        return field

    def _file(self, title: str) -> QLineEdit:
        field = self._text(title, "Automatic, or a file of ids")

        def browse() -> None:
            chosen, _ = QFileDialog.getOpenFileName(self, f"{title}: a file with one case id a line")
            field.setText(chosen or field.text())

        field.addAction(
            icon("folder-open-outline"), QLineEdit.ActionPosition.TrailingPosition
        ).triggered.connect(browse)
        return field
