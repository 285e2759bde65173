"""The wizard's Advanced panel: the choices that a study makes for itself unless told otherwise."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QFormLayout, QLineEdit, QSpinBox, QWidget

from engine.preprocessing import STEP_TITLES, BrainStep
from engine.runner import MAX_WORKERS, Hardware
from engine.studies import (
    ARCHITECTURES,
    CAPACITIES,
    MAX_FOLDS,
    MAX_REPEATS,
    MAX_STEPS,
    RECIPE_NAMES,
    load_recipe,
    whole_numbers,
)
from gui.common.theme import icon

_AUTOMATIC = "Automatic"
_STARTS = {"Whichever does better": "auto", "From scratch": "scratch", "Pretrained": "pretrained"}
_UNLABELLED = {"Use if pretrained": "auto", "Use": "yes", "Do not use": "no"}
_CASE_LIST = "Automatic, or a file of ids"


class AdvancedPanel(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 6, 0)
        self._form.setVerticalSpacing(4)
        self.name = self._text("Name", _AUTOMATIC)
        self.start = self._choice("Start", _STARTS, None)
        self.unlabelled = self._choice("Unlabelled scans", _UNLABELLED, None)
        self.recipe = self._choice("Recipe", RECIPE_NAMES, None)
        self.network = self._choice("Network", ARCHITECTURES, "The recipe's")
        self.preprocessing = self._choice("Preprocessing", RECIPE_NAMES, "The recipe's")
        self.brain_steps = {step: self._switch(title) for step, title in STEP_TITLES.items()}
        self.changed.connect(self._show_brain_steps)
        self._show_brain_steps()
        self.sizes = self._text("Sizes", "Automatic, or 4, 8, 16")
        self.repeats = self._number("Repeats", MAX_REPEATS)
        self.independent_subsets = self._switch("Draw each size's cases afresh", checked=False)
        self.steps = self._number("Steps a run", MAX_STEPS)
        self.steps.setSingleStep(100)
        self.folds = self._number("Folds", MAX_FOLDS)
        self.folds.setMinimum(1)  # which stands for automatic
        self.test_percent = self._number("Test share", 90)
        self.test_percent.setSuffix(" %")
        self.test_list = self._path("Test cases", _CASE_LIST, self._ask_file)
        self.pool_list = self._path("Training pool", _CASE_LIST, self._ask_file)
        self.leave_sites_out = self._switch("Also leave each site out")
        self.seed = self._number("Seed", 1_000_000, "0")
        self.devices = self._text("Devices", "Automatic, or cpu, cuda:0")
        self.plan_for = self._choice("Network sized for", CAPACITIES, "These devices")
        self.workers = self._number("Runs at a time", MAX_WORKERS)
        self.scheduler = self._text("Dask scheduler", "None, or tls://HOST:8786")
        self.tls = self._path("Its certificates", "None, or a folder", self._ask_folder)
        self.slurm = self._path("SLURM", "None, or a file of settings", self._ask_file)

    @property
    def hardware(self) -> Hardware:
        devices, scheduler, tls, slurm = (
            field.text().strip() or None for field in (self.devices, self.scheduler, self.tls, self.slurm)
        )
        paths = (Path(text).absolute() if text else None for text in (tls, slurm))
        return Hardware(self.workers.value() or None, devices, scheduler, *paths)

    @property
    def case_lists(self) -> dict[str, Path]:
        """The files of case ids that were given, by their field of `StudyRequest`."""
        fields = {"test_cases": self.test_list, "pool_cases": self.pool_list}
        return {name: Path(field.text().strip()) for name, field in fields.items() if field.text().strip()}

    def answers(self) -> dict[str, Any]:
        """The choices, as fields of `StudyRequest`. Raises `UserError` for sizes that are not numbers."""
        return {
            "name": self.name.text().strip() or None,
            "recipe": self.recipe.currentData(),
            "network": self.network.currentData(),
            "preprocessing": self.preprocessing.currentData(),
            "skip_steps": tuple(
                step for step in self._offered_steps if not self.brain_steps[step].isChecked()
            ),
            "sizes": whole_numbers(self.sizes.text(), "Sizes") or None,
            "repeats": self.repeats.value() or None,
            "independent_subsets": self.independent_subsets.isChecked(),
            "plan_for": self.plan_for.currentData(),
            "steps": self.steps.value() or None,
            "test_share": self.test_percent.value() / 100 or None,
            "folds": self.folds.value() if self.folds.value() > 1 else None,
            "start": _STARTS[self.start.currentData()],
            "unlabelled": _UNLABELLED[self.unlabelled.currentData()],
            "leave_sites_out": self.leave_sites_out.isChecked(),
            "seed": self.seed.value(),
        }

    @property
    def _offered_steps(self) -> tuple[BrainStep, ...]:
        recipe = load_recipe(self.recipe.currentData(), preprocessing=self.preprocessing.currentData())
        return recipe.preprocessing.brain_steps or ()

    def _show_brain_steps(self) -> None:
        offered = self._offered_steps
        for step, switch in self.brain_steps.items():
            self._form.setRowVisible(switch, step in offered)

    def _switch(self, title: str, checked: bool = True) -> QCheckBox:
        field = QCheckBox(title)
        field.setChecked(checked)
        field.toggled.connect(self.changed)
        self._form.addRow("", field)
        return field

    def _text(self, title: str, placeholder: str) -> QLineEdit:
        field = QLineEdit(placeholderText=placeholder)
        field.textChanged.connect(self.changed)
        self._form.addRow(title, field)
        return field

    def _number(self, title: str, most: int, zero_text: str = _AUTOMATIC) -> QSpinBox:
        field = QSpinBox(maximum=most)
        field.setSpecialValueText(zero_text)
        field.valueChanged.connect(self.changed)
        self._form.addRow(title, field)
        return field

    def _choice(self, title: str, names: Iterable[str], unset_text: str | None) -> QComboBox:
        field = QComboBox()
        if unset_text:
            field.addItem(unset_text, None)
        for name in names:
            field.addItem(name, name)
        field.currentIndexChanged.connect(self.changed)
        self._form.addRow(title, field)
        return field

    def _ask_file(self, title: str) -> str:
        return QFileDialog.getOpenFileName(self, title)[0]

    def _ask_folder(self, title: str) -> str:
        return QFileDialog.getExistingDirectory(self, title)

    def _path(self, title: str, placeholder: str, ask: Callable[[str], str]) -> QLineEdit:
        field = self._text(title, placeholder)

        def browse() -> None:
            field.setText(ask(title) or field.text())

        field.addAction(
            icon("folder-open-outline"), QLineEdit.ActionPosition.TrailingPosition
        ).triggered.connect(browse)
        return field
