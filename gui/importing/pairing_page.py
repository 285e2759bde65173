"""The import dialog's page for checking what will be copied."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QFormLayout, QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from engine.core import UserError, counted
from engine.importing import (
    ImportProposal,
    PatientCodes,
    ProposedCase,
    format_label_names,
    match_patient_table,
    parse_label_names,
)
from engine.project import Project
from gui.common.file_choosers import ask_file
from gui.common.tasks import Task
from gui.common.widgets import button, text_label
from gui.importing.pairing import PairingModel, PairingTable


class PairingPage(QWidget):
    confirmed = Signal()
    abandoned = Signal()

    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project
        self.proposal = ImportProposal()
        self.patient_table: Path | None = None
        self._patients: dict[str, str] = {}
        self._known_ids: set[str] = set()
        self._codes = PatientCodes(project)
        self._model = PairingModel(self.proposal)
        self.summary = text_label(role="answer")
        self.table = PairingTable()
        self.label_names = QLineEdit(placeholderText="1=Anterior, 2=Posterior (optional)")
        self.patient_status = text_label(role="muted", wrap=True)
        self._reveal = QCheckBox("Show DICOM folder names")
        self._reveal.toggled.connect(lambda on: self._model.reveal_folders(on))
        self.error = text_label(role="error", wrap=True)
        self.import_button = button("Import", self._confirm, primary=True)
        self.import_button.setDefault(True)

        patients = QHBoxLayout()
        patients.addWidget(button("Choose table…", self._ask_table, "table-account"))
        patients.addWidget(self.patient_status, 1)
        form = QFormLayout()
        form.addRow("Label names", self.label_names)
        form.addRow("Patients", patients)
        footer = QHBoxLayout()
        footer.addWidget(self._reveal)
        footer.addWidget(self.error, 1)
        footer.addWidget(button("Cancel", self.abandoned.emit))
        footer.addWidget(self.import_button)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.addWidget(self.summary)
        hint = "Nothing is copied yet. Double-click a case, role or channel to change it."
        layout.addWidget(text_label(hint, "muted"))
        layout.addWidget(self.table, 1)
        layout.addLayout(form)
        layout.addLayout(footer)

    def show_proposal(self, proposal: ImportProposal, known_ids: set[str]) -> None:
        self.proposal, self._known_ids = proposal, known_ids
        self._model = PairingModel(proposal, self._patient_of, lambda case_id: case_id in known_ids)
        self._model.dataChanged.connect(self._summarise)
        self.table.show_pairing(self._model)
        self.label_names.setText(format_label_names(proposal.label_names))
        self.label_names.setCursorPosition(0)
        self._reveal.setVisible(any(entry.source.series_uid for entry in proposal.entries))
        self._summarise()

    def use_patient_table(self, path: Path) -> None:
        """Takes the cases' patients from a table, which is read in the background."""
        cases = list(self._model.cases.values())

        def matched(patients: dict[str, str]) -> None:
            self.patient_table, self._patients = path, patients
            self.error.clear()
            self._model.refresh()

        Task(self, lambda _: match_patient_table(path, cases, self._known_ids)[0], matched)

    def _ask_table(self) -> None:
        kinds = "Tables (*.csv *.tsv *.txt *.xlsx)"
        ask_file(self, "Table of cases and patients", kinds, lambda paths: self.use_patient_table(paths[0]))

    def _patient_of(self, case: ProposedCase) -> str:
        listed = self._patients.get(case.id)
        return self._codes.code(listed) if listed else self._codes.of_case(case)

    def _summarise(self) -> None:
        cases = self._model.cases.values()
        new = [case for case in cases if case.scans and case.id not in self._known_ids]
        known = sum(case.id in self._known_ids for case in cases)
        masked = sum(bool(case.masks) for case in new)
        rest = {
            "already in the project": known,
            "with a mask but no scan": len(cases) - len(new) - known,
            "unreadable": len(self.proposal.problems),
        }
        head = counted(len(new), "new case")
        head += f": {masked:,} with a mask, {len(new) - masked:,} without" if new else ""
        self.summary.setText("  ·  ".join([head, *(f"{n:,} {what}" for what, n in rest.items() if n)]))
        self.import_button.setEnabled(bool(new or known))
        unknown = sum(not (case.patient or case.id in self._patients) for case in new)
        self.patient_status.setText(
            (f"{self.patient_table.name}: " if self.patient_table else "")
            + (
                f"Not known for {unknown:,} of {len(new):,} cases, so each counts as its own patient. "
                "If some share one, choose a table with the columns case and patient."
                if unknown
                else "Every case has a patient."
            )
        )

    def _confirm(self) -> None:
        try:
            if self.label_names.text() != format_label_names(self.proposal.label_names):
                self.proposal.label_names = parse_label_names(self.label_names.text())
        except UserError as error:
            self.error.setText(str(error))
        else:
            self.confirmed.emit()
