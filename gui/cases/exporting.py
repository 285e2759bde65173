"""The dialog that writes a project's masks, or its whole cohort, for other programs."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QStackedLayout,
    QVBoxLayout,
    QWidget,
)

from engine.core import Progress, cases_text
from engine.exporting import ExportResult, SeriesMoved, export_masks, export_nnunet
from engine.imaging import default_mask_format, mask_format, mask_formats
from engine.studies import Study
from gui.common.busy_page import BusyPage
from gui.common.file_choosers import ask_folder
from gui.common.messages import show_output_failure
from gui.common.notice_list import NoticeList
from gui.common.widgets import button, text_label
from gui.common.workspace import Workspace

_NNUNET = "nnunet"
_NNUNET_HINT = "Scans and latest masks of all labelled cases, with cross-validation folds by patient."


class ExportDialog(QDialog):
    def __init__(
        self, workspace: Workspace, parent: QWidget | None = None, case_ids: Sequence[str] | None = None
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Export {cases_text(len(case_ids))}" if case_ids else "Export")
        self._case_ids = case_ids
        self.resize(640, 260)
        self._workspace = workspace
        self.kind = QComboBox()
        for name, format in mask_formats().items():
            self.kind.addItem(f"Masks as {format.title}", name)
        if not case_ids:
            self.kind.addItem("nnU-Net dataset", _NNUNET)
        usual = {default_mask_format(case.grid) for case in workspace.project.cases()}
        self.kind.setCurrentIndex(self.kind.findData(usual.pop() if len(usual) == 1 else "nifti"))
        self.split = QComboBox()
        for study in reversed(Study.all(workspace.project)):
            self.split.addItem(f"Those of the study {study.name}", list(study.record.split.every_test_case))
        self.split.addItem("None", [])
        self.folder = QLineEdit(placeholderText="A folder for the export")
        self._explanation = text_label(role="muted", wrap=True)
        self.moved = text_label(role="warning", wrap=True)
        self._find_button = button(
            "Find the DICOM folder…", lambda: ask_folder(self, "DICOM folder", self.export)
        )
        self.export_button = button("Export", self.export, primary=True)
        self.export_button.setDefault(True)
        self.summary = text_label(role="answer", wrap=True)
        self._findings = NoticeList(workspace)

        self._form = QFormLayout()
        self._form_page, self._busy_page, self._result_page = (
            self._build_form(),
            BusyPage(),
            self._build_result(),
        )
        self._pages = QStackedLayout(self)
        for page in (self._form_page, self._busy_page, self._result_page):
            self._pages.addWidget(page)
        self.kind.currentIndexChanged.connect(self._refresh)
        self.folder.textChanged.connect(self._refresh)
        self.finished.connect(self._busy_page.cancel)
        self._refresh()

    def export(self, search: Sequence[Path] = (), overwrite: bool = False) -> None:
        """Starts the export. `search` is where to look for DICOM series that have moved."""
        project, kind, folder = self._workspace.project, self.kind.currentData(), self._target
        test_ids = set(self.split.currentData())

        def work(progress: Progress) -> ExportResult:
            if kind == _NNUNET:
                return export_nnunet(project, folder, test_ids, progress, overwrite)
            return export_masks(project, folder, kind, self._case_ids, search, progress, overwrite)

        self._workspace.save_requested.emit()
        self._pages.setCurrentWidget(self._busy_page)
        self._busy_page.run(
            "Exporting",
            work,
            self._show_result,
            lambda: self._pages.setCurrentWidget(self._form_page),
            lambda error: self._fail(error, search),
        )

    @property
    def _target(self) -> Path:
        return Path(self.folder.text().strip()).expanduser()

    def _build_form(self) -> QWidget:
        where = QHBoxLayout()
        where.addWidget(self.folder, 1)
        where.addWidget(
            button(
                "Choose…",
                lambda: ask_folder(self, "Export to", lambda paths: self.folder.setText(str(paths[0]))),
            )
        )
        self._form.addRow("What", self.kind)
        self._form.addRow("", self._explanation)
        self._form.addRow("Test cases", self.split)
        self._form.addRow("To", where)
        footer = QHBoxLayout()
        footer.addWidget(self._find_button)
        footer.addStretch()
        footer.addWidget(button("Cancel", self.reject))
        footer.addWidget(self.export_button)
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.addLayout(self._form)
        layout.addWidget(self.moved)
        layout.addStretch()
        layout.addLayout(footer)
        return page

    def _build_result(self) -> QWidget:
        footer = QHBoxLayout()
        footer.addStretch()
        footer.addWidget(
            button("Open the folder", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(self._target)))
        )
        footer.addWidget(button("Done", self.accept, primary=True))
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.addWidget(self.summary, alignment=Qt.AlignmentFlag.AlignVCenter)
        layout.addWidget(self._findings)
        layout.addLayout(footer)
        return page

    def _refresh(self) -> None:
        kind = self.kind.currentData()
        self._explanation.setText(_NNUNET_HINT if kind == _NNUNET else mask_format(kind).export_hint)
        self._form.setRowVisible(self.split, kind == _NNUNET)
        self.export_button.setEnabled(self._target.is_absolute())
        self.moved.clear()
        self._find_button.hide()

    def _fail(self, error: Exception, search: Sequence[Path]) -> None:
        if isinstance(error, SeriesMoved):
            self.moved.setText(str(error))
            self._find_button.show()
        else:
            show_output_failure(self, error, lambda: self.export(search, overwrite=True))

    def _show_result(self, result: ExportResult) -> None:
        self.summary.setText(f"{cases_text(len(result.written))} written to {self._target.name}.")
        self._findings.show_problems(result.problems)
        self._findings.setVisible(bool(result.problems))
        self._pages.setCurrentWidget(self._result_page)
