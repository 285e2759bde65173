"""Extends a study with more sizes, repeats or newly labelled cases."""

from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from engine.core import Progress, UserError, listed, texts
from engine.runner import last_hardware
from engine.studies import (
    MAX_REPEATS,
    TRAINING_REVISION,
    CannotTrain,
    Extension,
    Study,
    advised_extension,
    extended,
    whole_numbers,
)
from engine.workflows import Estimator
from gui.common.small_screens import scrolling
from gui.common.tasks import Task
from gui.common.widgets import button, text_label
from gui.common.workspace import Workspace
from gui.wizard.preview import Preview, preview_of
from gui.wizard.preview_view import PreviewView, Work


class ExtensionDialog(QDialog):
    def __init__(self, workspace: Workspace, study_name: str, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Extend {study_name}")
        self.resize(760, 620)
        self._study = Study.open(workspace.project, study_name)
        self._estimator = Estimator()
        repeats = len(self._study.record.orders)
        self.refresh_box = QCheckBox("Take in new cases, corrected masks, exclusions and patient tables")
        self.refresh_box.setChecked(True)
        self.retrain_box = QCheckBox("Train every run again, with this version's training code")
        self.longer_box = QCheckBox("Train every run again, for at least twice as long")
        self._advice = text_label(wrap=True)
        self._advice.hide()
        self.sizes = QLineEdit(placeholderText="None, or 12, 24")
        self.repeats = QSpinBox(minimum=repeats, maximum=MAX_REPEATS)
        self.review = PreviewView(workspace, self._make_work)
        hardware = last_hardware(self._study)
        self.start_button = button("Start", lambda: self.review.start_study(hardware), primary=True)
        self.start_button.setDefault(True)
        self.start_button.setEnabled(False)
        for signal in (
            self.refresh_box.toggled,
            self.retrain_box.toggled,
            self.longer_box.toggled,
            self.sizes.textChanged,
            self.repeats.valueChanged,
        ):
            signal.connect(lambda _: self.review.refresh())
        self.review.readiness_changed.connect(self.start_button.setEnabled)
        self.review.started.connect(self.accept)
        self.finished.connect(self.review.stop)

        form = QFormLayout()
        form.addRow(self.refresh_box)
        form.addRow(self.retrain_box)
        form.setRowVisible(self.retrain_box, self._study.record.training_revision != TRAINING_REVISION)
        form.addRow(self.longer_box)
        length = self._study.record.training_length
        form.setRowVisible(self.longer_box, length is not None and length.source != "recipe")
        form.addRow("More sizes", self.sizes)
        form.addRow("Repeats in all", self.repeats)
        buttons = QHBoxLayout()
        buttons.addStretch()
        buttons.addWidget(button("Cancel", self.reject))
        buttons.addWidget(self.start_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(24, 18, 24, 18)
        layout.setSpacing(12)
        hint = (
            "No test patient changes sides. "
            "A finished run is kept unless its cases, its masks or the training length change."
        )
        layout.addWidget(text_label(hint, "muted", wrap=True))
        layout.addWidget(self._advice)
        layout.addLayout(form)
        layout.addWidget(scrolling(self.review), stretch=1)
        layout.addLayout(buttons)
        Task(
            self, lambda _: advised_extension(self._study), self._take_advice, lambda _: self.review.refresh()
        )

    def _take_advice(self, advice: Extension) -> None:
        """Fills in what the answer's notes advise, unless the user has been quicker."""
        self.sizes.setText(self.sizes.text() or ", ".join(map(str, advice.sizes)))
        self.repeats.setValue(max(self.repeats.value(), advice.repeats or 0))
        self.longer_box.setChecked(self.longer_box.isChecked() or advice.longer)
        parts = {"longer training": advice.longer, "more sizes": advice.sizes, "more repeats": advice.repeats}
        if advised := [name for name, wanted in parts.items() if wanted]:
            self._advice.setText(f"The answer's notes advise {listed(advised)}, as filled in below.")
            self._advice.show()
        self.review.refresh(at_once=True)

    def _make_work(self) -> Work:
        sizes = whole_numbers(self.sizes.text(), "More sizes") or ()
        study, estimator, repeats = self._study, self._estimator, self.repeats.value()
        refresh, retrain = self.refresh_box.isChecked(), self.retrain_box.isChecked()
        longer = self.longer_box.isChecked()

        def work(progress: Progress) -> Preview:
            try:
                grown = extended(study, sizes, repeats, refresh, retrain, progress, longer)
            except CannotTrain as error:
                raise UserError(" ".join([*texts(error.causes), "Tick the box above to go on."])) from error
            if grown.is_finished and grown.record == study.record:
                raise UserError("There is nothing new to train. Add a size or a repeat, or label more cases.")
            return preview_of(grown, estimator, last_hardware(study), progress)

        return work
