"""Sends a study's ladder out to nnU-Net, and reads its results back."""

import re
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QHBoxLayout, QLineEdit, QStackedLayout, QVBoxLayout, QWidget

from engine.core import counted, texts
from engine.studies import Study
from engine.workflows import LadderExport, export_nnunet_ladder, import_nnunet_results
from gui.common.busy_page import BusyPage
from gui.common.file_choosers import ask_folder
from gui.common.messages import show_output_failure
from gui.common.tasks import run_modally
from gui.common.widgets import button, opened, text_label
from gui.common.workspace import Workspace

_FIRST_DATASET_NUMBER = 501


class LadderExportDialog(QDialog):
    """Writes a study's ladder as an nnU-Net dataset, and says how to train it."""

    def __init__(self, parent: QWidget, study: Study) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export the ladder for nnU-Net")
        self.resize(640, 280)
        self._study = study
        self.text = text_label(
            f"Each run of {study.name} becomes one of nnU-Net's folds, with the same training and test "
            f"cases. Its results then give a curve, a forecast and a report for nnU-Net.",
            wrap=True,
        )
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.folder = QLineEdit(placeholderText="A new folder in nnUNet_raw, such as Dataset501_Name")
        self.export_button = button("Export", self.export, primary=True)
        self.export_button.setEnabled(False)
        self.folder.textChanged.connect(lambda: self.export_button.setEnabled(self._target.is_absolute()))
        self._close_button = button("Cancel", self.reject)
        self.choose_button = button("Choose…", lambda: ask_folder(self, "Choose nnUNet_raw", self._choose))
        where, footer, page = QHBoxLayout(), QHBoxLayout(), QWidget()
        where.addWidget(self.folder, 1)
        where.addWidget(self.choose_button)
        footer.addStretch()
        footer.addWidget(self._close_button)
        footer.addWidget(self.export_button)
        body = QVBoxLayout(page)
        body.setContentsMargins(24, 18, 24, 18)
        body.setSpacing(12)
        body.addWidget(self.text)
        body.addLayout(where)
        body.addStretch()
        body.addLayout(footer)
        self._busy, self._pages = BusyPage(), QStackedLayout(self)
        self._pages.addWidget(page)
        self._pages.addWidget(self._busy)
        self.finished.connect(self._busy.cancel)

    def export(self, overwrite: bool = False) -> None:
        study, folder = self._study, self._target
        self._pages.setCurrentWidget(self._busy)
        self._busy.run(
            "Exporting",
            lambda progress: export_nnunet_ladder(study.project, study.name, folder, progress, overwrite),
            self._show_result,
            lambda: self._pages.setCurrentIndex(0),
            lambda error: show_output_failure(self, error, lambda: self.export(overwrite=True)),
        )

    @property
    def _target(self) -> Path:
        return Path(self.folder.text().strip()).expanduser()

    def _choose(self, paths: list[Path]) -> None:
        """Takes a dataset's own folder as it is, and names a new one in any other."""
        folder = paths[0]
        if not folder.name.startswith("Dataset"):
            number = _FIRST_DATASET_NUMBER
            while any(folder.glob(f"Dataset{number}_*")):
                number += 1
            folder /= f"Dataset{number}_{re.sub(r'[^A-Za-z0-9]', '', self._study.name) or 'Ladder'}"
        self.folder.setText(str(folder))

    def _show_result(self, export: LadderExport) -> None:
        paragraphs = (
            f"Wrote {counted(len(export.result.written), 'case')} and {counted(len(export.folds), 'fold')} "
            f"to {export.folder}.",
            export.instructions,
            "When folds have finished, choose “Import nnU-Net results” on the Curve screen.",
            *dict.fromkeys(texts(export.result.problems)),
        )
        self.text.setText("\n\n".join(paragraphs))
        for widget in (self.folder, self.choose_button, self.export_button):
            widget.hide()
        self._close_button.setText("Done")
        self._pages.setCurrentIndex(0)


def export_ladder(parent: QWidget, workspace: Workspace, study: Study) -> QDialog:
    workspace.save_requested.emit()
    return opened(LadderExportDialog(parent, study))


def import_results(parent: QWidget, workspace: Workspace, study: Study | None) -> None:
    """Asks for nnU-Net's results folder, and shows the study that it gives."""
    source = None if study is None or study.record.trained_by else study.name

    def read(paths: list[Path]) -> None:
        run_modally(
            parent,
            "Reading nnU-Net's results",
            lambda _: import_nnunet_results(workspace.project, paths[0], source),
            show,
        )

    def show(imported: Study) -> None:
        workspace.studies_changed.emit()
        workspace.study_requested.emit(imported.name)

    ask_folder(parent, "Choose the dataset's folder in nnUNet_results", read)
