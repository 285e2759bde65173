"""The import's choices about masks: what was not drawn, and whose masks count."""

from collections.abc import Iterable

from PySide6.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QSpinBox, QWidget

from engine.imaging import MAX_LABEL
from engine.importing import VOTES, ImportProposal, ProposedCase, reading_choices
from gui.common.widgets import text_label


class NotDrawnChoices(QWidget):
    """Lets the user declare the parts of the masks that nobody drew."""

    def __init__(self) -> None:
        super().__init__()
        self.missing_labels = QCheckBox("Structures that a mask lacks")
        self.empty_slices = QCheckBox("Slices without a label")
        self.ignore_value = QSpinBox(maximum=MAX_LABEL)
        self.ignore_value.setSpecialValueText("none")
        self.setToolTip(
            "What was not drawn is left out of training and of the scores.\n"
            "Anything else that a mask leaves empty counts as background."
        )
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for widget in (self.missing_labels, self.empty_slices, text_label("Voxels with the value")):
            row.addSpacing(14 if row.count() else 0)
            row.addWidget(widget)
        row.addWidget(self.ignore_value)
        row.addStretch()

    def load(self, proposal: ImportProposal) -> None:
        """Shows what the files declare. The user's own choices stay."""
        if proposal.ignore_value:
            self.ignore_value.setValue(proposal.ignore_value)

    def store(self, proposal: ImportProposal) -> None:
        proposal.missing_labels = "unknown" if self.missing_labels.isChecked() else "absent"
        proposal.empty_slices = "unknown" if self.empty_slices.isChecked() else "absent"
        proposal.ignore_value = self.ignore_value.value() or None


class ReadingChoice(QComboBox):
    """Chooses among several readers' masks. Its data is the proposal's `reading`."""

    def load(self, proposal: ImportProposal, cases: Iterable[ProposedCase]) -> None:
        """Lists the proposal's readers, and keeps the choice if it is still among them."""
        chosen, choices = self.currentData(), reading_choices(proposal.entries)
        # Only reading DICOM masks shows whether they are several readers'.
        masks = [case.masks for case in cases]
        may_be_several = any(len(own) > 1 and own[0].source.series_uid for own in masks)
        self.clear()
        if choices or may_be_several:
            self.addItem(f"Use {choices[0]}" if choices else "Use the first reader's mask", "")
        for choice in choices[1:] or (VOTES if may_be_several else ()):
            self.addItem(f"Use the readers' {choice}" if choice in VOTES else f"Use {choice}", choice)
        self.setCurrentIndex(max(0, self.findData(chosen)))
