"""The import dialog's page for checking what will be copied."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QFormLayout, QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from engine.core import UserError, counted
from engine.importing import (
    ImportProposal,
    PatientCodes,
    PatientTable,
    format_label_names,
    parse_label_names,
    patients_text,
    read_patient_table,
    use_patient_table,
)
from engine.project import Project
from gui.common.file_choosers import ask_file
from gui.common.tasks import Task
from gui.common.widgets import button, text_label
from gui.importing.mask_choices import NotDrawnChoices, ReadingChoice
from gui.importing.pairing import PairingModel, PairingTable
from gui.importing.questions import QuestionList

_MOST_NOTICES = 3


class PairingPage(QWidget):
    """Shows how the files were understood, asks what is in doubt, and lets the user correct the rest."""

    confirmed = Signal()
    abandoned = Signal()

    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project
        self.proposal = ImportProposal()
        self._known_ids: set[str] = set()
        self._model = PairingModel(self.proposal)
        self.summary = text_label(role="answer")
        self.questions = QuestionList()
        self.questions.answered.connect(self._mark_question)
        self.table = PairingTable()
        self.notices = text_label(role="warning", wrap=True)
        self.not_drawn = NotDrawnChoices()
        self.reading = ReadingChoice()
        self.update_masks = QCheckBox("Update masks: each one that has changed becomes a new version")
        self.update_masks.setToolTip("Edits made in the project since the masks were exported are kept.")
        self.more_columns = QCheckBox("Show readers and sites")
        self.more_columns.toggled.connect(self.table.show_readers_and_sites)
        self.label_names = QLineEdit(placeholderText="Optional, such as 1=Liver, 2=Tumour")
        self.patient_status = text_label(role="muted", wrap=True)
        self._reveal = QCheckBox("Show DICOM folder names")
        self._reveal.toggled.connect(lambda on: self._model.reveal_folders(on))
        self.error = text_label(role="error", wrap=True)
        self.import_button = button("Import", self._confirm, primary=True)
        self.import_button.setDefault(True)

        patients = QHBoxLayout()
        patients.addWidget(button("Choose table…", self._ask_table, "table-account"))
        patients.addWidget(self.patient_status, 1)
        self._form = form = QFormLayout()
        form.addRow("Patients", patients)
        form.addRow("Label names", self.label_names)
        form.addRow("Treat as not drawn", self.not_drawn)
        form.addRow("Cases already here", self.update_masks)
        form.addRow("Several readers", self.reading)
        form.setAlignment(self.reading, Qt.AlignmentFlag.AlignLeft)
        footer = QHBoxLayout()
        footer.addWidget(self.more_columns)
        footer.addWidget(self._reveal)
        footer.addWidget(self.error, 1)
        footer.addWidget(button("Cancel", self.abandoned.emit))
        footer.addWidget(self.import_button)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.addWidget(self.summary)
        hint = "Nothing is copied yet. Double-click a cell to correct it; an edit goes to all selected rows."
        layout.addWidget(text_label(hint, "muted"))
        layout.addWidget(self.questions)
        layout.addWidget(self.table, 1)
        layout.addWidget(self.notices)
        layout.addLayout(form)
        layout.addLayout(footer)

    def show_proposal(self, proposal: ImportProposal, known_ids: set[str]) -> None:
        self.proposal, self._known_ids = proposal, known_ids
        code_of = PatientCodes(self._project).of_patients(proposal)
        self._model = PairingModel(proposal, code_of, lambda case_id: case_id in known_ids)
        self._model.dataChanged.connect(self._summarise)
        self.table.show_pairing(self._model)
        self.label_names.setText(format_label_names(proposal.label_names))
        self.label_names.setCursorPosition(0)
        self._reveal.setVisible(any(entry.source.series_uid for entry in proposal.entries))
        self.not_drawn.load(proposal)
        self._show_findings()

    def use_patient_table(self, path: Path) -> None:
        """Takes the cases' patients and sites from a table, which is read in the background."""
        proposal = self.proposal

        def matched(table: PatientTable) -> None:
            use_patient_table(proposal, table)
            self.error.clear()
            self._show_findings()

        Task(self, lambda _: read_patient_table(path, proposal), matched)

    def _show_findings(self) -> None:
        """Shows what the proposal asks and warns of, and the columns that it fills."""
        proposal = self.proposal
        if any(entry.reader or entry.site for entry in proposal.entries):
            self.more_columns.setChecked(True)
        self.table.show_readers_and_sites(self.more_columns.isChecked())
        notices = [*proposal.problems, *proposal.cautions]
        lines = [f"{each.case or Path(each.path).name}: {each.text}" for each in notices[:_MOST_NOTICES]]
        if more := len(notices) - len(lines):
            lines.append(f"{more:,} more will be listed after the import.")
        self.notices.setText("\n".join(lines))
        self.notices.setVisible(bool(lines))
        self.questions.show_questions(proposal.questions)
        self._mark_question()

    def _mark_question(self) -> None:
        marked = {entry for question in self.questions.unanswered[:1] for entry in question.entries}
        self._model.mark(marked)
        if row := next((row for row, entry in enumerate(self.proposal.entries) if entry in marked), 0):
            self.table.scrollTo(self._model.index(row, 0))

    def _ask_table(self) -> None:
        kinds = "Tables (*.csv *.tsv *.txt *.xlsx *.json)"
        ask_file(self, "Table of cases and patients", kinds, lambda paths: self.use_patient_table(paths[0]))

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
        is_asking = bool(self.questions.unanswered)
        self.import_button.setEnabled(bool(new or known) and not is_asking)
        self.import_button.setToolTip("Answer the question first" if is_asking else "")
        self.patient_status.setText(patients_text(self.proposal, cases))
        self.reading.load(self.proposal, cases)
        has_masks = any(case.masks for case in cases)
        self._form.setRowVisible(self.reading, bool(self.reading.count()))
        self._form.setRowVisible(self.not_drawn, has_masks)
        self._form.setRowVisible(
            self.update_masks, any(case.masks and case.id in self._known_ids for case in cases)
        )

    def _confirm(self) -> None:
        try:
            if self.label_names.text() != format_label_names(self.proposal.label_names):
                self.proposal.label_names = parse_label_names(self.label_names.text())
        except UserError as error:
            self.error.setText(str(error))
        else:
            self.not_drawn.store(self.proposal)
            self.proposal.reading = self.reading.currentData() or ""
            self.proposal.update_masks = self.update_masks.isChecked()
            self.confirmed.emit()
